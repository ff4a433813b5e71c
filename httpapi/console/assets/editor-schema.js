// Reads a tool's JSON Schema for completion. It comes from a backend, so it may hold anything, or refer to itself.

/** @typedef {Record<string, any>} Schema */
/** @typedef {string | number} Step A property's name, or a place in a list. */

const maxParts = 200;

/** @param {unknown} value */
const listOf = (value) => (Array.isArray(value) ? value : []);

/**
 * @param {any} object
 * @param {Step} key
 */
const own = (object, key) => (Object.hasOwn(object ?? {}, key) ? object[key] : undefined);

/**
 * Parses a schema. A number in it keeps the digits that it was written with.
 * @param {JSONText} json
 * @returns {Schema}
 */
export const parseSchema = (json) =>
  JSON.parse(json, (_, value, /** @type {{source?: string}} */ { source } = {}) =>
    (typeof value === "number" && source ? new Digits(source) : value));

class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/**
 * @param {Schema} root
 * @param {unknown[]} schemas
 * @param {string[]} [combinations]
 * @returns {Schema[]} The schemas, with all that they refer to or combine.
 */
function expand(root, schemas, combinations = ["allOf", "anyOf", "oneOf"]) {
  const parts = new Set(/** @type {any[]} */ (schemas));
  for (const part of parts) {
    if (parts.size > maxParts) break;
    if (typeof part?.$ref === "string" && part.$ref.startsWith("#")) {
      const steps = part.$ref.split("/").slice(1).map(decodeStep);
      parts.add(steps.reduce(own, root));
    }
    for (const keyword of combinations) for (const one of listOf(part?.[keyword])) parts.add(one);
  }
  return [...parts].filter((part) => part instanceof Object);
}

/** @param {string} step Of a JSON Pointer in a URL. */
function decodeStep(step) {
  const decoded = new URLSearchParams(`step=${step.replace(/[+&]/g, encodeURIComponent)}`).get("step") ?? "";
  return decoded.replaceAll("~1", "/").replaceAll("~0", "~");
}

/**
 * @param {Schema} root
 * @param {Step[]} path
 * @returns {unknown[]} The schemas that may describe the value there.
 */
function schemasAt(root, path) {
  return path.reduce((/** @type {unknown[]} */ schemas, step) => expand(root, schemas).map((part) =>
    (typeof step === "string"
      ? own(part.properties, step) ?? part.additionalProperties
      : listOf(part.prefixItems ?? part.items)[step] ?? part.items)), [root]);
}

/**
 * @param {Schema[]} parts
 * @returns {string[]} The values that they name, as JavaScript.
 */
function literals(parts) {
  const values = parts.flatMap((part) => ("const" in part ? [part.const] : listOf(part.enum)));
  return [...new Set(values.flatMap((value) => {
    if (value instanceof Digits) return value.text;
    return value instanceof Object ? [] : JSON.stringify(value);
  }))];
}

/**
 * @param {Schema} root
 * @param {Schema[]} parts
 * @returns {string[]} The members of their type.
 */
function typesOf(root, parts, nested = false) {
  const types = parts.flatMap((part) => {
    const named = literals([part]);
    if (named.length > 0) return named;
    const declared = [part.type ?? (part.properties && "object")].flat().filter((type) => typeof type === "string");
    return declared.map((type) => {
      const items = type === "array" && !nested ? typesOf(root, expand(root, [part.items]), true) : [];
      if (items.length === 0) return type;
      return items.length === 1 ? `${items[0]}[]` : `(${items.join(" | ")})[]`;
    });
  });
  return [...new Set(types)].toSorted((a, b) => Number(a === "null") - Number(b === "null"));
}

/**
 * @param {Schema} root
 * @param {Step[]} path To an object.
 */
export function fieldsAt(root, path) {
  const schemas = schemasAt(root, path);
  // What only one of several choices requires is not required.
  const required = new Set(expand(root, schemas, ["allOf"]).flatMap((part) => listOf(part.required)));
  const parts = expand(root, schemas);
  const choices = parts.filter((part) => part.properties);
  const names = new Set(choices.flatMap((part) => Object.keys(part.properties)));
  return Array.from(names, (name) => {
    const field = expand(root, choices.map((part) => own(part.properties, name)));
    return {
      name,
      required: required.has(name) || choices.every((part) => listOf(part.required).includes(name)),
      type: typesOf(root, field).join(" | ") || "any",
      description: field.map((part) => part.description).find((text) => typeof text === "string") ?? "",
    };
  });
}

/**
 * @param {Schema} root
 * @param {Step[]} path
 * @returns {string[]} The values that the schema names for that place, as JavaScript.
 */
export function valuesAt(root, path) {
  const parts = expand(root, schemasAt(root, path));
  const isBoolean = parts.some((part) => !part.enum && [part.type].flat().includes("boolean"));
  return [...new Set([...literals(parts), ...(isBoolean ? ["true", "false"] : [])])];
}
