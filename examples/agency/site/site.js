// Draws the page from data.json, and registers the three tools that act on the page itself.

/** @typedef {typeof import("./data.json", {with: {type: "json"}})} Data */

/** @type {Data} */
const { services, plans, glossary, contact } = await (await fetch("data.json")).json();

/**
 * @param {string} tag
 * @param {...(Node | string)} children
 */
function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const euros = new Intl.NumberFormat("en", { style: "currency", currency: "EUR", maximumFractionDigits: 0 }).format;

for (const { name, summary, from_eur, weeks } of services) {
  const terms = `From ${euros(from_eur)}, about ${weeks === 1 ? "a week" : `${weeks} weeks`}`;
  find("#services .cards").append(element("article", element("h3", name), element("p", summary), element("strong", terms)));
}
for (const { name, monthly_eur, response_hours, includes } of plans) {
  const list = element("ul", ...[`An answer within ${response_hours} hours`, ...includes].map((text) => element("li", text)));
  find("#plans .cards").append(element("article", element("h3", name), list, element("strong", `${euros(monthly_eur)} a month`)));
}
for (const { term, definition } of glossary) find("#glossary dl").append(element("div", element("dt", term), element("dd", definition)));

const dialog = /** @type {HTMLDialogElement} */ (find("dialog"));
find("dialog p").append(`Write to ${contact.email}. We answer ${contact.hours}.`);
find("#open-dialog").addEventListener("click", () => dialog.showModal());

const form = /** @type {HTMLFormElement} */ (find("#contact form"));
for (const { name, label, type, required, options = [] } of contact.fields) {
  const control = element(type === "select" || type === "textarea" ? type : "input", ...options.map((text) => new Option(text)));
  if (control instanceof HTMLInputElement) control.type = type;
  control.setAttribute("name", name);
  control.setAttribute("toolparamdescription", label);
  control.toggleAttribute("required", required);
  find("#contact button").before(element("label", label, control));
}
// Without toolautosubmit, an agent can fill the form in but only a person can send it.
form.setAttribute("tooldescription", "Fill in the contact form. The visitor reads it and sends it.");
form.setAttribute("toolname", "prefill_contact_form");

const outcome = find("#contact [role=status]");
const content = () => JSON.stringify([...new FormData(form)]);
/** @type {string | undefined} What was sent, until another message is begun. */
let sent;
const beginMessage = () => {
  sent = undefined;
  outcome.textContent = "";
};
form.addEventListener("input", beginMessage);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  sent = content();
  const thanks = "Thank you. This is an example, so nothing was sent.";
  outcome.textContent = thanks;
  if (Reflect.get(event, "agentInvoked")) Reflect.get(event, "respondWith").call(event, Promise.resolve(thanks));
});

/** @type {EventTarget & {registerTool(tool: object): unknown} | undefined} */
const tools = Reflect.get(document, "modelContext");
// An agent may fill in the same text again, which causes no input event. Browsers differ in where they tell of it.
for (const target of [window, tools]) {
  target?.addEventListener("toolactivated", (event) => {
    if (Reflect.get(event, "toolName") === form.getAttribute("toolname")) beginMessage();
  });
}
const noArguments = { type: "object", properties: {}, additionalProperties: false };
tools?.registerTool({
  name: "get_contact_form_fields",
  description: "List the contact form's fields with their current values, and say whether these have been sent.",
  inputSchema: noArguments,
  annotations: { readOnlyHint: true },
  execute() {
    const values = new FormData(form);
    const fields = contact.fields.map((field) => ({ ...field, value: values.get(field.name) }));
    return { fields, submitted: sent === content() };
  },
});
tools?.registerTool({
  name: "open_contact_dialog",
  description: "Open the dialog that shows how to reach the agency.",
  inputSchema: noArguments,
  execute() {
    dialog.showModal();
    return { open: dialog.open, email: contact.email, hours: contact.hours };
  },
});
