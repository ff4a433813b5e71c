// One run's page in the audit trail.
import { Refusal, request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { scriptBlock } from "./editor.js";
import { bytes, time, userName, whyHeld } from "./format.js";
import { jsonBlock } from "./json.js";
import { errorNotice, gauges, timeline } from "./report.js";
import { outputOf } from "./run-answer.js";
import { liveRun } from "./run-live.js";
import { continueRun, openDraft } from "./run-open.js";
import { badge, button, card, heading, link, loaded, notice, poll, toneOf } from "./ui.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {Call & {started_at: string, code?: string, approval?: string, why?: string}} PastCall */
/** @typedef {{time: string, user: string, action: string, subject: string, reason?: string}} Decision */
/**
 * @typedef {Omit<Run, "calls"> & {
 *   state: string, resumable?: boolean, summary?: string, tools?: string[], tool_bytes?: number,
 *   answer_bytes?: number, calls?: PastCall[], decisions?: Decision[]
 * }} PastRun
 */
/** @typedef {{code: string, input?: JSONText, tools?: string[]}} Original */

/** In characters. A longer result is offered as a file. */
const longestResult = 100_000;
/** @type {Record<string, string | undefined>} */
const pauses = {
  approval_required: "The run is paused until a person has decided. The held call has not been sent.",
  approved: "The held call is approved, and is sent when the run continues.",
  denied: "The held call was denied, and was not sent.",
  withdrawn: "The held call was withdrawn, and was not sent.",
  expired: "The approval expired before the run continued, so the held call was not sent.",
  interrupted: "The run continued, and was then cut off. The timeline shows what was sent.",
};
const refusals = ["denied", "withdrawn", "expired"];
/** @type {Record<string, string | undefined>} */
const outcomes = { approve: "approved", deny: "denied", withdraw: "withdrawn" };

/** @param {PastRun} run */
export const stateBadge = ({ state, code }) => badge(code === "cancelled" ? "cancelled" : state);

/**
 * A part of the page that is drawn again only when what it depends on has changed.
 * @param {HTMLElement} [element]
 */
export function redrawn(element = h("div", { class: "stack redrawn" })) {
  /** @type {string | undefined} */
  let drawn;
  return {
    element,
    /**
     * @param {unknown} basis
     * @param {() => Child | Child[]} draw
     */
    show(basis, draw) {
      const now = JSON.stringify([basis]);
      if (now !== drawn) fill(element, draw());
      drawn = now;
    },
  };
}

/** @param {Visit} visit */
export function pastRunView(visit) {
  const { id, me, signal } = visit;
  const path = `runs/${encodeURIComponent(id)}`;
  const [facts, state, result, holds, usage, calls, script] = Array.from({ length: 7 }, () => redrawn());
  const ended = new AbortController();
  /** @type {Original | Refusal | undefined} */
  let original;

  const { status, refresh } = poll(2, AbortSignal.any([signal, ended.signal]), async () => {
    /** @type {PastRun} */
    const run = await request("GET", path, { signal });
    const isOwn = run.user === me.user;
    const isOver = run.status === "ok" || run.status === "error";
    facts.show([run.state, run.code], () => factsOf(run));
    state.show([run.status, run.state, run.code, run.resumable, run.decisions?.length], () => {
      if (run.status === "running") return liveRun(run, visit, refresh);
      if (run.code) return errorNotice({ code: run.code, message: run.message });
      return pauseNotice(run, isOwn && (() => continueRun(id, sourceOf(original))));
    });
    result.show(isOver, () => isOwn && isOver && keptOutput(run, signal));
    holds.show([run.calls?.filter(wasHeld), run.decisions], () => holdsOf(run));
    usage.show([run.status, run.fuel, run.call_count], () =>
      run.status !== "running" && [gauges(run, run.call_count), bytesOf(run)]);
    calls.show([run.calls, run.state, run.decisions], () => timeline(timed(run), run.duration_ms));
    // Until the server has said which it is, the script is neither offered nor declared lost.
    const showScript = () => script.show([run.script, Boolean(original)], () => scriptCard(run, original));
    showScript();
    if (isOwn && run.script) original ??= await request("GET", `${path}/script`, { signal }).catch(expect(409));
    showScript();
    if (isOver) ended.abort();
  });
  const parts = [facts, state, result, holds, usage, calls, script].map((part) => part.element);
  return [heading(id, h("a", { href: link("runs") }, "All runs")), h("div", { class: "stack" }, status, parts)];
}

/** @type {(status: number) => (error: unknown) => Refusal} Returns such a refusal, and throws any other error. */
const expect = (status) => (error) => {
  if (error instanceof Refusal && error.status === status) return error;
  throw error;
};

/**
 * A run that outlived its request has its whole answer stored. Some others have their result kept.
 * @param {PastRun} run
 * @param {AbortSignal} signal
 */
const keptOutput = ({ id, status }, signal) => loaded(async () => {
  const path = `runs/${encodeURIComponent(id)}`;
  const answer = await request("GET", `${path}/answer`, { signal }).catch(expect(404));
  if (!(answer instanceof Refusal)) return outputOf(answer);
  if (status !== "ok") return null;
  const text = await request("GET", `${path}/result`, { signal, raw: true, seconds: 60 }).catch(expect(404));
  if (text instanceof Refusal) {
    return h("small", {}, "This run's result is not kept. Results of runs that wrote something are kept for a while.");
  }
  const truncated = text.length > longestResult;
  const result = truncated ? JSON.stringify(`${text.slice(0, longestResult)}\n…`) : text;
  return outputOf(/** @type {Answer} */ ({ id, result, truncated }));
});

/** @param {Original | Refusal | undefined} original */
const sourceOf = (original) => (original && !(original instanceof Refusal)
  ? { script: original.code, input: original.input, tools: original.tools } : undefined);

/** @param {PastRun} run */
function factsOf(run) {
  const from = [run.address, run.key_id && `key ${run.key_id}`, run.client && `client ${run.client}`].filter(Boolean);
  return h("div", { class: "actions" }, stateBadge(run),
    h("small", {}, h("bdi", {}, visible(userName(run.user))), ", ", time(run.started_at),
      from.length > 0 && visible(`. From ${from.join(", ")}`)));
}

/**
 * @param {PastRun} run
 * @param {(() => void) | false} resume
 */
function pauseNotice(run, resume) {
  const { id, state, resumable, calls = [] } = run;
  const isMixed = state === "approved" &&
    calls.some((call) => call.status === "approval_required" && refusals.includes(stateOf(call, run)));
  const text = isMixed ? "Only some held calls are approved. Those are sent when the run continues." : pauses[state];
  if (!text) return null;
  const isRefused = refusals.includes(state);
  const advice = isRefused && resumable && resume ? " If you continue, the script gets that as an error." : "";
  return notice(/** @type {"plain"} */ (toneOf(state)), h("span", {}, text, advice), h("span", { class: "actions" },
    state === "approval_required" && h("a", { href: link("approvals", { run: id }) }, "Approvals"),
    resumable && resume && button("Continue", resume, isRefused ? "small" : "primary small")));
}

/** @param {PastCall} call */
const wasHeld = (call) => Boolean(call.approval);

/** @type {(decision: Decision, call: PastCall) => boolean} */
const concerns = ({ subject }, { approval }) => subject.includes(`(${approval})`);

/**
 * The trail has a held call as it was when the run paused.
 * @param {PastCall} call
 * @param {PastRun} run
 */
function stateOf(call, { state, decisions = [] }) {
  if (call.status !== "approval_required") return call.status;
  const own = outcomes[decisions.find((decision) => concerns(decision, call))?.action ?? ""];
  return own && !(own === "approved" && state === "expired") ? own : pauses[state] ? state : call.status;
}

/** @param {PastRun} run */
function holdsOf({ calls = [], decisions = [] }) {
  const held = calls.filter(wasHeld);
  /** @type {(decision: Decision) => HTMLElement} */
  const line = ({ action, user, time: at, subject, reason }) => h("p", {}, badge(outcomes[action] ?? action), " by ",
    h("bdi", {}, visible(userName(user))), ", ", time(at),
    subject.includes(" for the rest of the run") && ", for the rest of the run", reason && visible(`: ${reason}`));
  const items = [
    ...held.map((call) => h("div", { class: "padded" }, h("code", {}, visible(call.tool)),
      h("p", {}, visible(whyHeld(call.why))),
      decisions.filter((decision) => concerns(decision, call)).map(line))),
    ...decisions.filter((decision) => !held.some((call) => concerns(decision, call)))
      .map((decision) => h("div", { class: "padded" }, h("code", {}, visible(decision.subject)), line(decision))),
  ];
  return items.length > 0 && card("Held calls", null, items);
}

/** @param {PastRun} run */
const bytesOf = ({ tool_bytes, answer_bytes = 0 }) => (tool_bytes
  ? h("small", {}, `The script received ${bytes(tool_bytes)} from tools, and answered with ${bytes(answer_bytes)}.`)
  : null);

/** @param {PastRun} run */
const timed = (run) => (run.calls ?? []).map((call) => ({
  ...call,
  status: stateOf(call, run),
  start_ms: Math.max(0, Date.parse(call.started_at) - Date.parse(run.started_at)),
  error: call.code ? { code: call.code } : undefined,
}));

/**
 * The trail's text is only ever shown. The editor gets the original.
 * @param {PastRun} run
 * @param {Original | Refusal} [original]
 */
function scriptCard({ script }, original) {
  if (!script) return null;
  const source = sourceOf(original);
  const notes = [
    original instanceof Refusal && `${original.message[0].toUpperCase()}${original.message.slice(1)}.`,
    source && source.script !== script && "Secrets are masked here. The editor gets the script as you sent it.",
    source?.tools && `The run was limited to these tools: ${source.tools.join(", ") || "none"}.`,
  ];
  return card("Script", source && button("Open in the editor", () => openDraft(source), "small"),
    notes.map((note) => note && h("p", { class: "padded" }, visible(note))),
    scriptBlock(script),
    source?.input && h("details", { class: "part" }, h("summary", {}, "Input"),
      jsonBlock(source.input)));
}
