// Form tools. The files of this folder are joined into one function, which runs before a document's own scripts.
/* oxlint-disable no-unused-vars -- shim.js uses what this file declares. */

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */
/** @typedef {Record<string, unknown>} Args */

// A control called "elements" or "getAttribute" hides the form's own member.
const attribute = (/** @type {Element} */ element, /** @type {string} */ name) => Element.prototype.getAttribute.call(element, name);

const toolForms = (/** @type {Document | ShadowRoot} */ root = document) => /** @type {HTMLFormElement[]} */ ([...root.querySelectorAll("form[toolname]")]);

/**
 * Also looks into open shadow roots, whose forms the browser's own WebMCP lists.
 * @param {string} name
 * @param {Document | ShadowRoot} root
 * @returns {HTMLFormElement | undefined}
 */
function formNamed(name, root = document) {
  let found = toolForms(root).find((form) => attribute(form, "toolname") === name);
  for (const { shadowRoot } of found ? [] : root.querySelectorAll("*")) {
    if (shadowRoot instanceof ShadowRoot) found ??= formNamed(name, shadowRoot);
  }
  return found;
}

/** Groups the controls that a person could fill in by their name. @param {HTMLFormElement} form */
function fieldsOf(form) {
  /** @type {Map<string, Control[]>} */
  const fields = new Map();
  for (const control of /** @type {Iterable<Control>} */ (Reflect.get(HTMLFormElement.prototype, "elements", form))) {
    const fillable = control.matches("input, select, textarea") && !control.matches(":disabled, [readonly]");
    if (fillable && control.name && !/^(hidden|file|submit|reset|button|image)$/.test(control.type)) {
      fields.set(control.name, [...(fields.get(control.name) ?? []), control]);
    }
  }
  return fields;
}

/** Returns what can be ticked or chosen in a field: nothing, if it takes text. @param {Control[]} field */
function choicesOf(field) {
  if (field[0] instanceof HTMLSelectElement) return [...field[0].options];
  return /** @type {HTMLInputElement[]} */ (field.filter((control) => /^(checkbox|radio)$/.test(control.type)));
}

/** @param {HTMLOptionElement | HTMLInputElement} choice */
const stateOf = (choice) => (choice instanceof HTMLOptionElement ? "selected" : "checked");

/** @param {Control[]} field */
function read(field) {
  const choices = choicesOf(field);
  if (choices.length === 0) return field[0].value;
  return choices.filter((choice) => Reflect.get(choice, stateOf(choice))).map((choice) => choice.value);
}

/** Sets a field as typing would, so that frameworks notice. @param {Control[]} field @param {unknown} value */
function write(field, value) {
  const choices = choicesOf(field);
  const wanted = [value].flat().map(String);
  if (choices.length === 0) Reflect.set(Object.getPrototypeOf(field[0]), "value", String(value), field[0]);
  for (const choice of choices) {
    const on = (value === true && choice.matches("[type=checkbox]")) || wanted.includes(choice.value);
    Reflect.set(Object.getPrototypeOf(choice), stateOf(choice), on, choice);
  }
  for (const control of field) {
    for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
  }
}

/** What each field held before a call first set it, by tool and field. @type {Map<string, Map<string, unknown>>} */
const overwritten = new Map();

/** Undoes what earlier calls put into the fields that this one leaves out. @param {string} tool @param {Args} args */
function prepareForm(tool, args) {
  const form = formNamed(tool);
  const before = overwritten.get(tool) ?? new Map();
  overwritten.set(tool, before);
  for (const [name, field] of form ? fieldsOf(form) : []) {
    if (Object.hasOwn(args, name)) {
      if (!before.has(name)) before.set(name, read(field));
      // DevTools cannot carry such a name.
      if (/\P{ASCII}/u.test(name)) write(field, args[name]);
    } else if (before.has(name)) {
      write(field, before.get(name));
      before.delete(name);
    }
  }
}

/** @param {Control[]} field */
function fieldSchema(field) {
  const [first] = field;
  const description = attribute(first, "toolparamdescription") ?? first.labels?.[0]?.textContent?.trim();
  const anyOf = choicesOf(field).map((one) => ({ const: one.value, title: "label" in one ? one.label : one.labels?.[0]?.textContent }));
  const choice = { type: "string", anyOf, enum: [...new Set(anyOf.map((one) => one.const))] };
  if (first.type === "checkbox" && field.length === 1) return { type: "boolean", description };
  if (first.type === "checkbox" || first.type === "select-multiple") return { type: "array", items: choice, description };
  if (choice.enum.length > 0 || first.type === "select-one") return { ...choice, description };
  if (!/^(number|range)$/.test(first.type)) return { type: "string", description };
  const bound = (/** @type {string} */ name) => (attribute(first, name) ? Number(attribute(first, name)) : undefined);
  return { type: "number", minimum: bound("min"), maximum: bound("max"), description };
}

/** Describes a form as the DevTools protocol does. @param {HTMLFormElement} form */
function describeForm(form) {
  const fields = [...fieldsOf(form)];
  return {
    name: attribute(form, "toolname"),
    description: attribute(form, "tooldescription"),
    isForm: true,
    annotations: { autosubmit: attribute(form, "toolautosubmit") !== null },
    inputSchema: {
      type: "object",
      properties: Object.fromEntries(fields.map(([name, field]) => [name, fieldSchema(field)])),
      required: fields.filter(([, field]) => field.some((control) => control.required)).map(([name]) => name),
      additionalProperties: false,
    },
  };
}

/** @param {string} tool @param {Args} args */
function fillForm(tool, args) {
  for (const [name, field] of fieldsOf(/** @type {HTMLFormElement} */ (formNamed(tool)))) {
    if (Object.hasOwn(args, name)) write(field, args[name]);
  }
  dispatchEvent(Object.assign(new Event("toolactivated"), { toolName: tool }));
}

/** Fills a form, and submits it only if it says so itself. @param {HTMLFormElement} form @param {Args} args */
function runForm(form, args) {
  fillForm(attribute(form, "toolname") ?? "", args);
  if (attribute(form, "toolautosubmit") === null) return undefined;

  const invalid = [...fieldsOf(form).values()].flat().find((control) => !control.validity.valid);
  if (invalid && attribute(form, "novalidate") === null) throw new Error(`${invalid.name}: ${invalid.validationMessage}`);
  /** @type {unknown} */
  let answer = { submitted: true };
  const respondWith = (/** @type {unknown} */ value) => void (answer = value);
  const mark = (/** @type {Event} */ event) => Object.defineProperties(event, { agentInvoked: { value: true }, respondWith: { value: respondWith } });
  addEventListener("submit", mark, true);
  HTMLFormElement.prototype.requestSubmit.call(form);
  removeEventListener("submit", mark, true);
  return answer;
}
