// A run in progress, as Run and Runs both show it.
import { request } from "./api.js";
import { h } from "./dom.js";
import { counted, duration } from "./format.js";
import { act, button, poll } from "./ui.js";

/**
 * Only its texts change, so that Stop stays where it is.
 * @param {(() => unknown) | false} stop
 */
export function progressCard(stop) {
  const [phase, figures, note] = [new Text("Running"), new Text(), new Text()];
  const element = h("div", { class: "card progress" },
    h("p", { class: "loading" }, h("strong", { role: "status" }, phase), h("small", {}, figures)),
    stop && button("Stop", stop, "small"),
    h("p", { class: "note" }, note),
  );
  return {
    element,
    /** @param {{phase: string, calls?: number, ms?: number, note?: string}} now */
    show(now) {
      if (phase.data !== now.phase) phase.data = now.phase;
      figures.data = now.calls === undefined ? "" : `${counted(now.calls, "call")}, ${duration(now.ms ?? 0)}`;
      note.data = now.note ?? "";
    },
  };
}

/**
 * Follows anybody's run in the audit trail.
 * @param {Pick<Run, "id" | "user" | "call_count" | "duration_ms">} run
 * @param {Visit} visit
 * @param {() => void} ended Called once, when it no longer runs.
 */
export function liveRun(run, { me, signal }, ended) {
  const path = `runs/${encodeURIComponent(run.id)}`;
  const over = new AbortController();
  let phase = "Running";
  const show = () => progress.show({ phase, calls: run.call_count, ms: run.duration_ms });
  const stop = () => act(element, async () => {
    await request("DELETE", path);
    phase = "Stopping";
    await refresh();
  });
  const progress = progressCard((run.user === me.user || me.admin) && stop);
  const { status, refresh } = poll(1, AbortSignal.any([signal, over.signal]), async () => {
    /** @type {Run} */
    const now = await request("GET", path, { signal });
    run = now;
    show();
    if (now.status === "running") return;
    over.abort();
    ended();
  });
  show();
  /** @type {HTMLElement} */
  const element = h("div", { class: "stack live" }, status, progress.element);
  return element;
}
