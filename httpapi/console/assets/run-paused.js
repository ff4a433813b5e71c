// A paused run's held calls, and the ways on.
import { request } from "./api.js";
import { approvalCard, pendingApprovals } from "./approvals.js";
import { h } from "./dom.js";
import { button, confirmed, poll } from "./ui.js";

/**
 * Asks for the approvals, since those in the answer may be abridged. The run goes on by itself once all have been
 * decided here. A decision from elsewhere is only shown.
 * @param {Answer} answer
 * @param {{resume: () => void, stop: () => void}} run
 * @param {AbortSignal} signal
 */
export function pausedPanel({ id: run, approvals: asked = [] }, { resume, stop }, signal) {
  /** @type {Map<string, {status: string, close: () => Promise<string>}>} */
  const held = new Map();
  const summary = new Text("The run is paused until its calls are approved or denied.");
  const banner = h("div", { class: "notice warn" },
    h("span", { role: "status" }, summary),
    h("span", { class: "actions" }, confirmed("Stop", "Stop the run", stop), button("Continue", goOn, "small")));
  const cards = h("div", { class: "stack" });
  const statuses = () => [...held.values()].map(({ status }) => status);
  const isSettled = () => held.size === asked.length && !statuses().includes("pending");

  /** @param {Approval} approval */
  function add(approval) {
    const { element, close } = approvalCard({ ...approval, script: undefined, input: undefined }, (status) => {
      call.status = status;
      if (isSettled()) resume();
    });
    const call = { status: approval.status, close };
    held.set(approval.id, call);
    cards.append(element);
  }

  async function look() {
    if (isSettled() || (held.size > 0 && !cards.isConnected)) return;
    const { approvals: pending } = await pendingApprovals({ run, pages: Infinity, signal });
    for (const { id } of asked) {
      const known = held.get(id);
      const waiting = pending.find((approval) => approval.id === id);
      if (!known) add(waiting ?? (await request("GET", `approvals/${encodeURIComponent(id)}`, { signal })));
      else if (!waiting && known.status === "pending") {
        const status = await known.close();
        if (status !== "pending") known.status = status;
      }
    }
    if (isSettled()) summarise();
  }

  function summarise() {
    const counts = [...Map.groupBy(statuses(), String)].map(([status, { length }]) => `${length} ${status}`);
    const approved = statuses().every((status) => status === "approved");
    summary.data = `No call is waiting any more: ${counts.join(", ")}.` +
      (approved ? "" : " A call that was not approved is not sent, and fails in the script.");
    banner.className = `notice ${approved ? "good" : "bad"}`;
  }

  async function goOn() {
    await polling.refresh();
    if (signal.aborted) return;
    if (held.size === 0 || statuses().some((status) => status !== "pending")) resume();
    else summary.data = "No call has been decided yet, so the run stays paused.";
  }

  const polling = poll(2, signal, look);
  return h("div", { class: "stack" }, banner, polling.status, cards);
}
