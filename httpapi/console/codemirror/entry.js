// What the console uses of CodeMirror. The bundle leaves out the rest.
export {
  acceptCompletion, autocompletion, closeBrackets, closeBracketsKeymap, pickedCompletion,
} from "@codemirror/autocomplete";
export { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
export { javascript } from "@codemirror/lang-javascript";
export {
  bracketMatching, ensureSyntaxTree, HighlightStyle, indentOnInput, syntaxHighlighting, syntaxTree,
} from "@codemirror/language";
export { search, searchKeymap } from "@codemirror/search";
export { EditorState, StateEffect, StateField } from "@codemirror/state";
export {
  Decoration, drawSelection, EditorView, keymap, lineNumbers, tooltips, ViewPlugin, WidgetType,
} from "@codemirror/view";
export { tags } from "@lezer/highlight";
