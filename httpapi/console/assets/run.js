// The Run view: the user's drafts, one of them shown. It outlives its visits, so that runs are followed meanwhile.
import { news } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { isSame, loadDrafts } from "./drafts.js";
import { isUnfinished } from "./run-follow.js";
import { wishes } from "./run-open.js";
import { createPane } from "./run-pane.js";
import { badge, button, heading } from "./ui.js";

/** @typedef {import("./drafts.js").Draft} Draft */

/** Presses of the shortcut that are closer together, with no typing between them, are one gesture. */
const repeatMs = 650;

/** @type {ReturnType<typeof createWorkbench> | undefined} */
let workbench;

/** @param {Visit} visit */
export function runView({ me, query }) {
  workbench ??= createWorkbench(me);
  workbench.showRun(query.get("run"));
  for (const wish of wishes.splice(0)) workbench.grant(wish);
  const lead = ["A script in the sandbox, as ", h("code", {}, "execute_code"), " runs it."];
  return [heading("Run", lead), workbench.element];
}

/** @param {Me} me */
function createWorkbench(me) {
  const session = new AbortController();
  const { signal } = session;
  const drafts = loadDrafts(me);
  /** @type {Map<Draft, ReturnType<typeof createPane>>} */
  const panes = new Map();
  /** @type {WeakMap<Draft, HTMLElement>} */
  const tabs = new WeakMap();
  const strip = h("div", { class: "tabs", role: "group", "aria-label": "Drafts" });
  const slot = h("div");

  /**
   * @param {Draft} draft
   * @returns {import("./run-follow.js").RunRecord | undefined}
   */
  const recordOf = (draft) => panes.get(draft)?.run.state.record ?? drafts.runOf(draft).get() ?? undefined;

  /** @param {Draft} draft */
  function paneOf(draft) {
    let pane = panes.get(draft);
    if (!pane) {
      pane = createPane(draft, drafts, { me, signal }, () => drawTab(draft));
      panes.set(draft, pane);
      pane.run.find();
    }
    return pane;
  }

  /** @param {Draft} draft */
  function drawTab(draft) {
    const tab = tabs.get(draft) ?? h("button", { type: "button", onclick: () => (drafts.select(draft), draw()) });
    tabs.set(draft, tab);
    tab.ariaCurrent = draft === drafts.current() ? "true" : null;
    const { active, record } = panes.get(draft)?.run.state ?? {};
    const status = active ? "running" : record?.status === "approval_required" ? "paused" : "";
    if (tab.dataset.status === status) return tab;
    tab.dataset.status = status;
    return fill(tab, h("span", {}, visible(draft.title ?? `Draft ${draft.id}`)), status && badge(status));
  }

  function draw() {
    const pane = paneOf(drafts.current());
    const all = drafts.open.map(drawTab);
    if (all.length !== strip.children.length || all.some((tab, at) => tab !== strip.children[at])) fill(strip, all);
    if (slot.firstChild !== pane.element) fill(slot, pane.element);
    reopen.disabled = drafts.closed.length === 0;
  }

  /** @param {string | null | undefined} id */
  function showRun(id) {
    const draft = id && drafts.open.find((other) => recordOf(other)?.id === id);
    if (draft) drafts.select(draft);
    draw();
    return draft;
  }

  /** @param {(typeof wishes)[number]} wish */
  function grant({ source, start, resume }) {
    if (resume && !showRun(resume)) {
      const { run } = paneOf(drafts.bring({ script: "", title: "Continued run", ...source }));
      run.adopt({ id: resume, status: "approval_required", ...source });
    } else if (!resume && source) {
      // A draft that is just the same will do, unless its run is in the way.
      const twin = drafts.open.find((draft) => isSame(draft, source) && draft.title === source.title &&
        (start ? !isUnfinished(recordOf(draft)?.status) : !recordOf(draft)));
      drafts.select(twin ?? drafts.bring(source));
    }
    draw();
    const pane = paneOf(drafts.current());
    // The run may have paused since this tab last heard of it. If it does run, the server only waits for it.
    if (resume) pane.run.resume();
    if (start) pane.launch();
  }

  function addBlank() {
    const pane = paneOf(drafts.add({ script: "" }));
    draw();
    pane.focus();
  }

  function closeCurrent() {
    paneOf(drafts.current()).run.close();
    drafts.close(drafts.current());
    draw();
  }

  function reopenLast() {
    drafts.reopen();
    panes.get(drafts.current())?.run.find();
    draw();
  }

  const reopen = button("Reopen", reopenLast, "small");
  reopen.title = "Brings back the draft that was closed last";
  const element = h("div", { class: "stack" },
    h("div", { class: "drafts" }, strip, h("div", { class: "actions" },
      button("New draft", addBlank, "small"),
      button("Close draft", closeCurrent, "small"),
      reopen)),
    slot,
  );
  for (const draft of drafts.open) if (isUnfinished(recordOf(draft)?.status)) paneOf(draft);

  let last = { time: -Infinity, script: "", input: "" };
  addEventListener("keydown", (event) => {
    if (!element.isConnected || event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    // In a field of one line, such as an approval's reason, the key is meant for that field's own button.
    const [target] = event.composedPath();
    if (target instanceof HTMLInputElement && target.type === "text") return;
    // The editor would take it for a new line.
    event.preventDefault();
    event.stopPropagation();
    const { script, input = "" } = drafts.current();
    const again = event.timeStamp - last.time < repeatMs && script === last.script && input === last.input;
    last = { time: event.timeStamp, script, input };
    if (!event.repeat && !again) paneOf(drafts.current()).start.click();
  }, { signal, capture: true });
  addEventListener("beforeunload", (event) => drafts.unkept.size > 0 && event.preventDefault(), { signal });
  news.addEventListener("signedout", () => {
    session.abort();
    workbench = undefined;
  }, { signal });
  return { element, showRun, grant };
}
