// Tools' JSON stays text from the wire to the screen. JSON.parse would round long integers, reorder
// numeric keys and drop repeated ones, and an approver must see what will be sent.
import { h, spelled, visible } from "./dom.js";

const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;
const rawKeys = new Set(
  ["result", "arguments", "input", "inputSchema", "outputSchema", "error_details"].map((key) => `"${key}"`),
);
/** @type {Record<string, number | undefined>} */
const nesting = { "{": 1, "[": 1, "}": -1, "]": -1 };
const maxColoured = 20_000;
const maxIndent = 32;

/**
 * Parses an answer, and leaves the values of rawKeys as text.
 * @param {string} text
 */
export function parse(text) {
  let [quoted, copied, previous, start, depth] = ["", 0, "", -1, 0];
  for (const { 0: token, index } of text.matchAll(tokens)) {
    if (start < 0) {
      if (token === ":" && rawKeys.has(previous)) start = index + 1;
    } else if ((depth += nesting[token] ?? 0) === 0) {
      const end = index + token.length;
      quoted += text.slice(copied, start) + JSON.stringify(text.slice(start, end).trim());
      [copied, start] = [end, -1];
    }
    previous = token;
  }
  return JSON.parse(quoted + text.slice(copied));
}

/**
 * Yields the pieces of indented JSON, each with its class if it has one.
 * @param {JSONText} json
 * @returns {Generator<[text: string, kind?: string]>}
 */
function* pieces(json) {
  const all = json.match(tokens) ?? [];
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, maxIndent))}`;
  for (const [at, token] of all.entries()) {
    depth += nesting[token] ?? 0;
    if (nesting[token] === 1) yield [nesting[all[at + 1]] === -1 ? token : token + newLine()];
    else if (nesting[token] === -1) yield [nesting[all[at - 1]] === 1 ? token : newLine() + token];
    else if (token === ",") yield [token + newLine()];
    else if (token === ":") yield [": "];
    // Needless escapes would hide what a string says.
    else if (token.startsWith('"')) yield [JSON.stringify(JSON.parse(token)), all[at + 1] === ":" ? "key" : "string"];
    else yield [token, "literal"];
  }
}

/** @param {JSONText} json */
export const indented = (json) => Array.from(pieces(json), ([text]) => text).join("");

/** @param {JSONText} json */
export function jsonBlock(json) {
  const all = [...pieces(json)];
  if (all.length > maxColoured) return h("pre", { tabindex: "0" }, spelled(indented(json)));
  return h("pre", { class: "json", tabindex: "0" },
    all.map(([text, kind]) => (kind ? h("span", { class: kind }, visible(text)) : text)));
}
