// The script editor: a plain text area, which CodeMirror replaces once it has loaded. A server that was built without
// make has to download CodeMirror first, and cannot while it is offline.
import { fill, h } from "./dom.js";

export { scriptBlock, signatureBlock } from "./editor-blocks.js";

/** @typedef {{line: number, column: number}} Place Both count from 1, the column in characters. */

/**
 * What the text area and CodeMirror both do. Offsets count UTF-16 units.
 * @typedef {object} Surface
 * @property {() => string} read
 * @property {(text: string) => void} write Starts afresh, with nothing to undo.
 * @property {(offset?: number) => void} mark Shows an error's place until the next edit.
 * @property {(from: number, to?: number) => void} select Also takes the focus.
 */

/**
 * @param {string} text
 * @param {Place} place
 */
function offsetOf(text, { line, column }) {
  const lines = text.split("\n");
  const before = [...(lines[line - 1] ?? "")].slice(0, column - 1).join("");
  return Math.min([...lines.slice(0, line - 1), before].join("\n").length, text.length);
}

/** @param {() => void} changed Is called after each of the user's edits. */
export function createEditor(changed) {
  /** @type {Place | undefined} */
  let fault;
  const edited = () => {
    fault = undefined;
    changed();
  };
  const area = h("textarea", {
    "aria-label": "Script", spellcheck: "false", autocapitalize: "off", autocomplete: "off", "data-first": true,
    oninput: edited,
  });
  /** @type {Surface} */
  let surface = {
    read: () => area.value,
    write: (text) => (area.value = text),
    mark() {},
    select(from, to = from) {
      area.setSelectionRange(from, to);
      area.focus();
    },
  };
  const editor = {
    element: h("div", { class: "editor" }, area),
    get text() {
      return surface.read();
    },
    set text(text) {
      fault = undefined;
      surface.write(text);
    },
    /** @param {Place} [place] */
    mark(place) {
      fault = place;
      surface.mark(place && offsetOf(surface.read(), place));
    },
    /** @param {Place} place */
    goTo: (place) => surface.select(offsetOf(surface.read(), place)),
  };

  import("./editor-codemirror.js").then(({ mount }) => {
    const { value, selectionStart, selectionEnd } = area;
    const hadFocus = document.activeElement === area;
    surface = mount(fill(editor.element), value, edited);
    editor.element.toggleAttribute("data-first", true);
    editor.mark(fault);
    if (hadFocus) surface.select(selectionStart, selectionEnd);
  }, () => editor.element.append(h("small", {},
    "Completion and colours are off, since CodeMirror did not load. The server's log may say why.")));
  return editor;
}
