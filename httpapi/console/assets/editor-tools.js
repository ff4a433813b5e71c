// Completes toolmesh and the names after it. The server picks those, since a catalog may have tens of thousands.
import { request } from "./api.js";
import { syntaxTree } from "./codemirror.js";
import { spelled } from "./dom.js";

const member = /(?<![\p{ID_Continue}$.])toolmesh\s*\??\.\s*([\p{ID_Continue}$.]*)$/u;
/** No name is so long. */
const lookBack = 200;

/**
 * @param {string} code
 * @returns {string | undefined} The member of toolmesh that it ends in, such as csv.parse.
 */
export const memberAtEnd = (code) => member.exec(code.slice(-lookBack))?.[1];

/** @type {import("@codemirror/autocomplete").CompletionSource} */
export function completeGlobals({ state, pos }) {
  const { name, from } = syntaxTree(state).resolveInner(pos, -1);
  if (name !== "VariableName") return null;
  return { from, options: [{ label: "toolmesh" }, { label: "input" }], validFor: /^\w*$/ };
}

/** @type {import("@codemirror/autocomplete").CompletionSource} */
export async function completeTools(context) {
  const { state, pos } = context;
  const typed = memberAtEnd(state.sliceDoc(Math.max(0, pos - lookBack), pos));
  if (typed === undefined || /String|Comment|RegExp/.test(syntaxTree(state).resolveInner(pos, -1).name)) return null;
  /** @type {{tools: {name: string, description: string, access: string}[], more: boolean} | undefined} */
  const found = await request("GET", `tools?${new URLSearchParams({ match: typed })}`).catch(() => undefined);
  if (!found) return null;
  return {
    from: pos - typed.length,
    options: found.tools.map(({ name, access, description }) =>
      ({ label: name, detail: spelled(access), info: spelled(description) })),
    // A list that is whole is narrowed here.
    validFor: (text) => !found.more && text.startsWith(typed) && /^[\p{ID_Continue}$.]*$/u.test(text),
  };
}
