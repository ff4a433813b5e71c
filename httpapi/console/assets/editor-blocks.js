// Code that is only read. It needs no CodeMirror, so an approver sees a script whole, whatever the server could fetch.
import { h, spelled, visible } from "./dom.js";

const keywords = "async await break case catch class const continue do else finally for function if in let new of " +
  "return switch throw try typeof var while yield";
const syntax = new RegExp(
  [
    /(?<comment>\/\/.*|\/\*[^]*?(?:\*\/|$))/,
    /(?<string>"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|`(?:[^`\\]|\\[^])*`?)/,
    new RegExp(String.raw`(?<keyword>(?<![.\w$])(?:${keywords.replaceAll(" ", "|")})\b)`),
    /(?<literal>\b(?:\d[\w.]*|true|false|null|undefined)\b)/,
    /(?<key>\btoolmesh\.[\w$]+)/,
    /[\w$]+|[^]/,
  ].map((part) => part.source).join("|"),
  "gu",
);
/** A longer text would take too many elements. */
const maxColoured = 30_000;

/** @param {string} text */
function numberedLines(text) {
  const lines = [h("div")];
  for (const match of text.matchAll(text.length > maxColoured ? /[^\n]+|\n/g : syntax)) {
    const kind = Object.entries(match.groups ?? {}).find(([, found]) => found)?.[0];
    for (const piece of match[0].split(/(\n)/)) {
      if (piece === "\n") lines.push(h("div"));
      else lines[lines.length - 1].append(kind ? h("span", { class: kind }, piece) : piece);
    }
  }
  return lines;
}

/** @param {string} script Somebody's, to be read. */
export const scriptBlock = (script) => h("div", { class: "lines" }, numberedLines(spelled(script).trimEnd()));

/** @param {string} text Discovery's, whose comments are dimmed and whose functions' names stand out. */
export const signatureBlock = (text) =>
  h("pre", { tabindex: "0" }, text.split(/(\/\*\*[^]*?\*\/|(?<!\S)\/\/.*|(?<=^function )\w+)/m).map((part, at) =>
    at % 2 === 0 ? visible(part) : h("span", { class: part.startsWith("/") ? "comment" : "key" }, visible(part))));
