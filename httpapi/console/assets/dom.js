// The only way in which the console makes elements. Strings become text nodes, never markup.
import { unseenIn } from "./unseen.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined | ((event: Event) => unknown)>} [attributes]
 *   A function is a listener.
 * @param {...(Child | Child[])} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/**
 * Replaces an element's content.
 * @template {Element | DocumentFragment} Parent
 * @param {Parent} parent
 * @param {...(Child | Child[])} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat()) if (child) parent.append(child);
  return parent;
}

/** Beyond this many in one text, a character is spelled out without an element of its own. */
const maxMarks = 200;

/** @param {string} character */
export const codePoint = (character) =>
  `⟨U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}⟩`;

/**
 * Spells out the characters that show nothing or reorder their neighbours.
 * @param {string} text
 */
export const spelled = (text) => [...pieces(text, 0)].join("");

/**
 * Shows text that others wrote, with such characters marked.
 * @param {string} text
 */
export const visible = (text) => fill(new DocumentFragment(), [...pieces(text, maxMarks)]);

/**
 * @param {string} text
 * @param {number} marks How many characters may get an element.
 */
function* pieces(text, marks) {
  let plain = "";
  let end = 0;
  for (const { character, index } of unseenIn(text)) {
    plain += text.slice(end, index);
    end = index + character.length;
    if (marks-- > 0) {
      yield* [plain, h("span", { class: "unseen", title: "An invisible character" }, codePoint(character))];
      plain = "";
    } else {
      plain += codePoint(character);
    }
  }
  yield plain + text.slice(end);
}

/** @param {string} outline A path on a grid of 24. */
export function icon(outline) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", outline);
  return svg;
}
