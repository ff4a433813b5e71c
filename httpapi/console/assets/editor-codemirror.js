// CodeMirror, as the console sets it up.
import {
  acceptCompletion, autocompletion, bracketMatching, closeBrackets, closeBracketsKeymap, defaultKeymap, drawSelection,
  EditorState, EditorView, history, historyKeymap, indentOnInput, javascript, keymap, lineNumbers, search, searchKeymap,
  tooltips,
} from "./codemirror.js";
import { completeArguments } from "./editor-arguments.js";
import { faultMark, setFault, unseenMarks } from "./editor-marks.js";
import { theme } from "./editor-theme.js";
import { completeGlobals, completeTools } from "./editor-tools.js";

const typescript = javascript({ typescript: true });

/**
 * When text replaces a selection, Chromium tries to keep its colours in style attributes, which violates the
 * Content-Security-Policy. So the browser is never left to do that.
 */
const typeOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    // CodeMirror may not have heard of the latest selection yet. Only Chromium's shadow roots have this method.
    const selection = /** @type {Partial<Document>} */ (view.root).getSelection?.();
    const range = selection?.rangeCount ? selection.getRangeAt(0) : undefined;
    if (inputType !== "insertText" || !data || !range || range.collapsed) return false;
    const from = view.posAtDOM(range.startContainer, range.startOffset);
    const to = view.posAtDOM(range.endContainer, range.endOffset);
    view.dispatch({ selection: { anchor: from, head: to } });
    const { state } = view;
    const edit = () => state.update(state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    if (!state.facet(EditorView.inputHandler).some((handle) => handle(view, from, to, data, edit))) {
      view.dispatch(edit());
    }
    return true;
  },
  compositionstart(_, view) {
    if (!view.state.selection.main.empty) view.dispatch(view.state.replaceSelection(""), { userEvent: "input.type" });
  },
});

let lastKey = "";

/**
 * Enter starts a new line after a space or a whole word, although completions are on offer. An observer hears of the
 * key before any keymap.
 */
const enterStartsLine = EditorView.domEventObservers({
  keydown(event, view) {
    const { key, shiftKey, ctrlKey, altKey, metaKey, isComposing } = event;
    const afterSpace = lastKey === " ";
    lastKey = ctrlKey ? "" : key;
    if (key !== "Enter" || shiftKey || ctrlKey || altKey || metaKey || isComposing) return;
    const { doc, selection } = view.state;
    // Setting the selection closes the list.
    if (afterSpace) view.dispatch({ selection });
    else if (acceptCompletion(view) && !view.state.doc.eq(doc)) event.preventDefault();
  },
});

const extensions = [
  typescript,
  [completeGlobals, completeTools, completeArguments]
    .map((autocomplete) => typescript.language.data.of({ autocomplete })),
  // Once a key is taken, its values are offered.
  autocompletion({ icons: false, activateOnCompletion: ({ type }) => type === "property" }),
  // Tab takes a completion, and otherwise leaves the editor. Mod-Enter is the page's, which runs the script.
  keymap.of([
    { key: "Tab", run: acceptCompletion },
    ...closeBracketsKeymap, ...defaultKeymap.filter(({ key }) => key !== "Mod-Enter"),
    ...historyKeymap, ...searchKeymap,
  ]),
  history(), search({ top: true }), closeBrackets(), bracketMatching(), indentOnInput(),
  lineNumbers(), drawSelection(), EditorView.lineWrapping, EditorState.tabSize.of(2),
  // Lists may reach beyond a small editor, but not beyond the window.
  tooltips({ position: "fixed" }),
  EditorView.contentAttributes.of({ "aria-label": "Script" }),
  typeOverSelection, enterStartsLine, theme, faultMark, unseenMarks,
];

/**
 * The editor lives in a shadow root. There CodeMirror constructs its style sheet, and elsewhere it would add a style
 * element, which the Content-Security-Policy forbids.
 * @param {HTMLElement} host
 * @param {string} text
 * @param {() => void} changed
 * @returns {import("./editor.js").Surface}
 */
export function mount(host, text, changed) {
  const root = host.attachShadow({ mode: "open" });
  const listener = EditorView.updateListener.of(({ docChanged }) => {
    if (!docChanged) return;
    changed();
    // The page tells gestures apart by this event, which the browser omits for the edits that CodeMirror makes itself.
    host.dispatchEvent(new Event("input", { bubbles: true }));
  });
  const stateOf = (/** @type {string} */ doc) => EditorState.create({ doc, extensions: [extensions, listener] });
  const view = new EditorView({ state: stateOf(text), root, parent: root });
  // The page knows only the host.
  host.focus = () => view.focus();
  return {
    read: () => view.state.doc.toString(),
    write: (doc) => view.setState(stateOf(doc)),
    mark: (offset) => view.dispatch({ effects: setFault.of(offset ?? null) }),
    select(anchor, head = anchor) {
      view.dispatch({ selection: { anchor, head }, scrollIntoView: true });
      view.focus();
    },
  };
}
