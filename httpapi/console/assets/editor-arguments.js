// Completes the arguments of a tool call: the keys of an object at any depth, and the values that its schema names.
import { Refusal, request } from "./api.js";
import { ensureSyntaxTree, pickedCompletion } from "./codemirror.js";
import { spelled } from "./dom.js";
import { fieldsAt, parseSchema, valuesAt } from "./editor-schema.js";
import { memberAtEnd } from "./editor-tools.js";
import { unseenIn } from "./unseen.js";

/** @typedef {import("@lezer/common").SyntaxNode} Node */
/** @typedef {import("@codemirror/state").EditorState} State */
/** @typedef {import("@codemirror/autocomplete").Completion} Completion */

const identifier = /^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u;
const schemaLifetime = 30_000;
/** @type {Map<string, Promise<import("./editor-schema.js").Schema>>} */
const schemas = new Map();

/** @param {string} tool */
function schemaOf(tool) {
  let schema = schemas.get(tool);
  if (!schema) {
    schema = request("GET", `tools/${encodeURIComponent(tool)}`)
      .then(({ inputSchema }) => parseSchema(inputSchema))
      .catch((error) => {
        // Only a name that is no tool's is remembered, so that an outage costs no completion once it is over.
        if (!(error instanceof Refusal && error.status === 404)) schemas.delete(tool);
        return {};
      });
    schemas.set(tool, schema);
    setTimeout(() => schemas.delete(tool), schemaLifetime);
  }
  return schema;
}

/**
 * @param {State} state
 * @param {Node | null} node A name or a string.
 */
const nameOf = (state, node) => (node ? state.sliceDoc(node.from, node.to).replace(/^["']|["']$/g, "") : "");

/**
 * @param {Node} list An array, or the arguments of a call.
 * @param {number} at
 */
const placeIn = (list, at) => list.getChildren(",").filter((comma) => comma.to <= at).length;

/**
 * Climbs from a part of an object literal to the call whose first argument that is.
 * @param {State} state
 * @param {Node} inner An object, a property or an array.
 * @param {number} at
 */
function callAround(state, inner, at) {
  /** @type {import("./editor-schema.js").Step[]} */
  const path = [];
  for (let /** @type {Node | null} */ node = inner; node; node = node.parent) {
    if (node.name === "Property") path.unshift(nameOf(state, node.firstChild));
    else if (node.name === "ArrayExpression") path.unshift(placeIn(node, at));
    else if (node.name === "ArgList" && node.parent && placeIn(node, at) === 0) {
      const callee = state.sliceDoc(node.parent.from, node.from).replace(/\s*\[\s*["'](.*)["']\s*\]$/, ".$1");
      const tool = memberAtEnd(callee.trimEnd());
      return tool ? { tool, path } : undefined;
    } else if (node.name !== "ObjectExpression") break;
  }
  return undefined;
}

/**
 * Says whether a key or a value is due at the cursor, and where.
 * @param {State} state
 * @param {number} pos
 * @returns {{token?: Node, object?: Node, holder: Node} | undefined} token is what has been typed of it. For a key,
 * object is the holder.
 */
function slotAt(state, pos) {
  const tree = ensureSyntaxTree(state, pos + 1);
  if (!tree) return undefined;
  const here = tree.resolveInner(pos, -1);
  if (/^(PropertyDefinition|String|VariableName|Number|BooleanLiteral)$/.test(here.name) && here.parent) {
    const { parent } = here;
    const isAfterString = here.to === pos && /^(["']).*\1$/.test(state.sliceDoc(here.from, pos));
    if (isAfterString) return undefined;
    const object = parent.name === "Property" && here.from === parent.from && parent.parent;
    return object ? { token: here, object, holder: object } : { token: here, holder: parent };
  }
  if (here.name.includes("Comment")) return undefined;
  // Between tokens, the one before the cursor decides.
  let before = here;
  for (let at = pos; at > 0; at = before.from) {
    while (at > 0 && /\s/.test(state.sliceDoc(at - 1, at))) at--;
    before = tree.resolveInner(at, -1);
    if (!before.name.includes("Comment")) break;
  }
  const holder = before.parent;
  if (!holder || !["{", "[", ",", ":"].includes(before.name)) return undefined;
  return { holder, object: holder.name === "ObjectExpression" ? holder : undefined };
}

/** @param {string} literal A backend's, which must not put what cannot be seen into a script. */
function escaped(literal) {
  return Array.from(unseenIn(literal)).reduceRight((text, { character, index }) => {
    const escape = `\\u{${character.codePointAt(0)?.toString(16)}}`;
    return text.slice(0, index) + escape + text.slice(index + character.length);
  }, literal);
}

/** @param {string} name */
const keyOf = (name) => (identifier.test(escaped(name)) ? name : escaped(JSON.stringify(name)));

/**
 * @param {string} label
 * @param {string} code What replaces the token at the cursor.
 * @returns {Completion}
 */
const replacing = (label, code) => ({
  label: spelled(label),
  apply(view, completion, _, to) {
    const { token } = slotAt(view.state, to) ?? {};
    const [from, end] = token ? [token.from, token.to] : [to, to];
    const hasColon = /^\s*:/.test(view.state.sliceDoc(end, end + 20));
    const insert = hasColon ? code.replace(/: $/, "") : code;
    view.dispatch({
      changes: { from, to: end, insert }, selection: { anchor: from + insert.length },
      userEvent: "input.complete", annotations: pickedCompletion.of(completion), scrollIntoView: true,
    });
  },
});

/** @type {import("@codemirror/autocomplete").CompletionSource} */
export async function completeArguments({ state, pos, explicit }) {
  const slot = slotAt(state, pos);
  const call = slot && callAround(state, slot.holder, pos);
  if (!call) return null;
  const { token, object } = slot;
  // Enter after a brace or a comma is for a new line, so nothing may be on offer there.
  if (!token && !explicit && !/\S $/.test(state.sliceDoc(Math.max(0, pos - 2), pos))) return null;
  const schema = await schemaOf(call.tool);
  const isQuoted = token?.name === "String";
  const from = token ? token.from + Number(isQuoted) : pos;

  /** @type {Completion[]} */
  let options;
  if (object) {
    const given = object.getChildren("Property").filter((property) => property.from !== token?.from)
      .map((property) => nameOf(state, property.firstChild));
    options = fieldsAt(schema, call.path).filter(({ name }) => !given.includes(name)).map((field) => ({
      ...replacing(field.name, `${keyOf(field.name)}: `),
      type: "property", boost: field.required ? 99 : 50, info: spelled(field.description.slice(0, 600)),
      detail: spelled(`${field.required ? "required " : ""}${field.type.slice(0, 200)}`),
    }));
  } else {
    options = valuesAt(schema, call.path).filter((value) => !isQuoted || value.startsWith('"')).map((value) => ({
      ...replacing(value.startsWith('"') ? JSON.parse(value) : value, escaped(value)),
      type: "enum", boost: 50,
    }));
  }
  return { from, options, validFor: (text) => isQuoted ? !/["']/.test(text) : /^[\p{ID_Continue}$]*$/u.test(text) };
}
