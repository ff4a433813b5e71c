// One draft on the screen: its editor, input and options, and its run. Each has an editor of its own, so that undoing
// never brings in another's text.
import { fill, h, visible } from "./dom.js";
import { isSame } from "./drafts.js";
import { createEditor } from "./editor.js";
import { createFollower } from "./run-follow.js";
import { createOutput } from "./run-output.js";
import { saveForm } from "./run-save.js";
import { button, card, failure, messageOf, notice } from "./ui.js";

/**
 * Says what is wrong with an input, if anything.
 * @param {string} text
 */
export function inputFault(text) {
  try {
    if (text.trim()) JSON.parse(text);
    return "";
  } catch (error) {
    return `Nothing ran, since the input is not JSON: ${messageOf(error)}`;
  }
}

/**
 * @param {string | undefined} text
 * @param {() => void} oninput
 */
export const inputArea = (text, oninput) => h("textarea", {
  "aria-label": "Input as JSON", rows: "4", spellcheck: "false", placeholder: '{"name": "value"}', oninput,
}, text);

/**
 * @param {import("./drafts.js").Draft} draft
 * @param {ReturnType<typeof import("./drafts.js").loadDrafts>} drafts
 * @param {{me: Me, signal: AbortSignal}} session
 * @param {() => void} runChanged
 */
export function createPane(draft, drafts, session, runChanged) {
  const fault = h("div", { class: "stack" });
  const question = h("div", { class: "stack" });
  const unkept = notice("warn", "The browser has no room to keep this draft. Copy it before you reload.");
  /** @type {HTMLElement | undefined} */
  const limit = draft.tools && notice("plain",
    h("span", {}, visible(`This draft is limited to these tools: ${draft.tools.join(", ") || "none"}.`)),
    button("Lift the limit", () => (delete draft.tools, limit?.remove(), edited()), "small"));

  /** Its user may take Run for Continue. */
  function isPaused() {
    const { record, active } = run.state;
    return !active && record?.status === "approval_required" && isSame(record, draft);
  }

  function edited() {
    Object.assign(draft, { script: editor.text, input: input.value });
    drafts.save(draft);
    fill(fault);
    fill(question);
    draw();
  }

  function draw() {
    const busy = Boolean(run.state.active);
    if (busy && !start.disabled && document.activeElement === start) output.element.focus({ preventScroll: true });
    start.disabled = busy;
    saving.setBusy(busy);
    if (!isPaused()) fill(question);
    unkept.hidden = !drafts.unkept.has(draft);
    output.draw();
  }

  /** @param {object} [save] */
  function launch(save) {
    const wrong = inputFault(input.value);
    fill(fault, wrong && failure(wrong));
    const go = () => run.start(draft, { include_results: draft.includeResults, background: draft.background, save });
    if (wrong) inputPart.open = true;
    else if (!isPaused()) go();
    else {
      fill(question, notice("warn",
        h("span", {}, "This script's run is paused. A new run would repeat the calls that it has made."),
        button("Start a new run", go, "small danger")));
      question.scrollIntoView({ block: "nearest" });
    }
  }

  /**
   * @param {"includeResults" | "background"} name
   * @param {string} label
   */
  function option(name, label) {
    const box = h("input", { type: "checkbox", checked: draft[name] });
    box.addEventListener("change", () => ((draft[name] = box.checked), edited()));
    return h("label", { class: "check" }, box, label);
  }

  const editor = createEditor(edited);
  editor.text = draft.script;
  const input = inputArea(draft.input, edited);
  const inputPart = h("details", { class: "part", open: Boolean(draft.input) }, h("summary", {}, "Input"), input);
  const shortcut = h("kbd", { "aria-hidden": "true" }, /Mac|iP/.test(navigator.platform) ? "⌘ Enter" : "Ctrl Enter");
  const start = button(["Run", shortcut], () => launch(), "primary small");
  start.ariaKeyShortcuts = "Control+Enter Meta+Enter";
  const saving = saveForm(draft, edited, launch);
  const run = createFollower(drafts.runOf(draft), session.signal, () => (draw(), runChanged()));
  const output = createOutput(run, draft, editor, session);
  const element = h("div", { class: "columns pane" },
    card("Script", start, unkept, limit, fault, question, editor.element, inputPart,
      h("div", { class: "part actions" },
        option("includeResults", "Include each call's result"), option("background", "In the background")),
      saving.element),
    output.element,
  );
  draw();
  return { element, run, launch, start, focus: () => editor.goTo({ line: 1, column: 1 }) };
}
