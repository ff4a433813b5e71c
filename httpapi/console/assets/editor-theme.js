// The editor's looks. The page's style sheets do not reach into its shadow root, but their colours do, light and dark.
import { EditorView, HighlightStyle, syntaxHighlighting, tags } from "./codemirror.js";

/**
 * @param {string} colour
 * @param {number} percent
 */
const tint = (colour, percent) => `color-mix(in srgb, var(--${colour}) ${percent}%, transparent)`;
const control = {
  border: "1px solid var(--edge)", borderRadius: "0.3rem", background: "var(--card)", color: "inherit", font: "inherit",
};

const frame = EditorView.theme({
  "&": { minWidth: "0", background: "var(--well)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "var(--mono)", fontVariantLigatures: "none" },
  ".cm-content": { padding: "0.7rem 0" },
  ".cm-line": { padding: "0 0.875rem 0 0.5rem" },
  ".cm-gutters": { border: "none", background: "var(--well)", color: "var(--soft)" },
  ".cm-lineNumbers .cm-gutterElement": { minWidth: "2.5rem" },
  ".cm-cursor": { borderLeftColor: "var(--ink)" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": {
    background: tint("blue", 25), forcedColorAdjust: "none",
  },
  "&.cm-focused .cm-matchingBracket": { background: tint("soft", 25) },
  ".fault": { background: tint("bad", 12), boxShadow: "inset 3px 0 var(--bad)" },
  mark: { background: "none", color: "inherit", textDecoration: "underline wavy var(--bad)" },
  ".unseen": { borderRadius: "0.2rem", background: "var(--bad)", color: "var(--card)", whiteSpace: "nowrap" },

  ".cm-panels": { borderColor: "var(--line)", background: "var(--card)", color: "inherit" },
  ".cm-textfield, .cm-button, .cm-button:active": control,
  ".cm-panel button[name=close]": { color: "inherit" },
  ".cm-searchMatch": { background: tint("warn", 25) },
  ".cm-searchMatch-selected": { background: tint("accent", 45) },

  ".cm-tooltip": { ...control, boxShadow: "0 4px 14px #0003" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": {
    maxWidth: "min(30rem, 94vw)", maxHeight: "14rem", font: "var(--mono)",
    "& > li": { padding: "0.1rem 0.5rem", lineHeight: "1.6" },
    "& > li[aria-selected]": { background: tint("accent", 18), color: "inherit", outline: "1px solid transparent" },
  },
  ".cm-completionMatchedText": { color: "var(--accent)", fontWeight: "650", textDecoration: "none" },
  ".cm-completionDetail": { marginLeft: "1em", color: "var(--soft)", fontStyle: "normal" },
  ".cm-tooltip.cm-completionInfo": { padding: "0.4rem 0.6rem", fontSize: "0.8125rem" },
});

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--violet)" },
  { tag: [tags.string, tags.regexp], color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--accent)" },
  { tag: [tags.function(tags.propertyName), tags.function(tags.variableName), tags.typeName], color: "var(--blue)" },
  { tag: tags.comment, color: "var(--soft)" },
]);

export const theme = [frame, syntaxHighlighting(colours)];
