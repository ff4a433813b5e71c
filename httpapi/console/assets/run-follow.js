// Starts a run and follows it to its end, over lost connections and reloads. A script is only ever sent again under
// its Idempotency-Key, for which the server gives the first run.
import { news, Refusal, request } from "./api.js";
import { keep } from "./drafts.js";
import { messageOf } from "./ui.js";

/**
 * @typedef {object} RunRecord What outlasts a reload.
 * @property {string} [script] As it ran. It is unknown for some runs that were started elsewhere.
 * @property {JSONText} [input]
 * @property {string[]} [tools]
 * @property {string} status That of its last answer. Without one it is starting, refused or gone.
 * @property {string} [id]
 * @property {{key: string, options: object, until: number}} [start] Set while no answer has come. The script may be
 * sent until then.
 * @property {boolean} [background]
 * @property {string} [leftPaused] The id of the draft's run before this one.
 *
 * @typedef {object} RunState
 * @property {RunRecord} [record]
 * @property {Answer} [answer]
 * @property {boolean} [active] The run is starting or running, as far as is known.
 * @property {boolean} [stopping]
 * @property {string} [lost] Why the last request failed, while it is being tried again.
 * @property {unknown} [problem] Why the user's last wish was not met.
 */

/** After this long nobody expects their click to start a script, so it is not sent again unasked. */
const resendMs = 5 * 60_000;
/** The time between looks at a run grows from the first to the last. */
const [firstLookMs, slowestLookMs] = [40, 1000];
const pausedLookMs = 3000;

/** @param {string} [status] */
export const isUnfinished = (status = "") => ["starting", "running", "approval_required"].includes(status);

/**
 * Is the same for two answers while the run has not moved on.
 * @param {Answer} [answer]
 */
export const stageOf = (answer) =>
  answer && [answer.status, answer.progress?.waits_for_credential, answer.approvals?.map(({ id }) => id)].join();

/** @param {unknown} error */
const mayPass = (error) => !(error instanceof Refusal) || [401, 408, 429].includes(error.status) || error.status >= 500;

/** Unlike randomUUID, this needs no https. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * The input is sent as it was typed, with every digit.
 * @param {RunRecord} record
 */
function bodyOf({ script, input, tools, start }) {
  const fields = JSON.stringify({ code: script, tools, ...start?.options });
  return input?.trim() ? `${fields.slice(0, -1)},"input":${input}}` : fields;
}

/**
 * Follows one run at a time.
 * @param {ReturnType<typeof import("./session.js").stored>} entry Where the record is kept.
 * @param {AbortSignal} signedIn
 * @param {() => void} changed
 */
export function createFollower(entry, signedIn, changed) {
  /** @type {RunState} */
  const state = { record: entry.get() ?? undefined };
  let task = new AbortController();
  let isClosed = false;

  /** @param {Partial<RunState>} changes */
  function update(changes) {
    Object.assign(state, changes);
    const { record } = state;
    if (changes.record && record && !keep(entry, record)) keep(entry, { id: record.id, status: record.status });
    changed();
  }

  /**
   * Ends the work under way, whose answers then count for nothing.
   * @param {Partial<RunState>} changes
   * @param {(signal: AbortSignal) => Promise<unknown>} work
   */
  function begin(changes, work) {
    task.abort();
    task = new AbortController();
    const signal = AbortSignal.any([signedIn, task.signal]);
    update({ lost: undefined, problem: undefined, stopping: false, ...changes });
    work(signal).catch((problem) => {
      if (signal.aborted) return;
      const isGone = problem instanceof Refusal && problem.status === 404 && state.record?.id;
      const record = state.record && { ...state.record, ...(isGone && { status: "gone" }) };
      update({ problem, record, answer: undefined, active: false, lost: undefined });
    });
  }

  /**
   * @param {number} ms
   * @param {AbortSignal} signal
   */
  async function pause(ms, signal) {
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? Math.max(ms, pausedLookMs) : ms));
    signal.throwIfAborted();
  }

  /**
   * @param {Answer} answer
   * @param {unknown} [problem]
   */
  function learn(answer, problem) {
    const { id, status } = answer;
    const isNews = state.record?.id !== id || state.record.status !== status;
    const record = { ...state.record, id, status, start: undefined };
    update({ answer, problem, active: status === "running", lost: undefined, ...(isNews && { record }) });
    if (isNews && status !== "running") news.dispatchEvent(new Event("approvals"));
  }

  /**
   * @param {RunRecord} record
   * @param {boolean} maybeSent
   * @param {AbortSignal} signal
   */
  async function send(record, maybeSent, signal) {
    const headers = { "Idempotency-Key": record.start?.key ?? "", Prefer: "respond-async" };
    while (Date.now() < (state.record?.start?.until ?? 0)) {
      try {
        learn(await request("POST", "execute", { body: bodyOf(record), headers, signal }));
        return watch(signal);
      } catch (error) {
        // This holds also if the refusal has ended the session.
        if (error instanceof Refusal && error.status !== 500 && !maybeSent) {
          update({ record: { ...record, status: "refused", start: undefined } });
          throw error;
        }
        if (signal.aborted || !mayPass(error)) throw error;
        maybeSent = true;
        update({ lost: messageOf(error) });
      }
      await pause(slowestLookMs, signal);
    }
    throw new Error("The server has not answered.");
  }

  /** @param {number} until The time up to which a script that has had no answer is sent again, also after a reload. */
  function sendUntil(until) {
    const { record } = state;
    if (record?.start) update({ record: { ...record, start: { ...record.start, until } } });
  }

  /**
   * Looks at the run until it has ended. That never carries a paused run on.
   * @param {AbortSignal} signal
   * @param {(answer: Answer) => unknown} [problemWith]
   */
  async function watch(signal, problemWith) {
    const path = `runs/${encodeURIComponent(state.record?.id ?? "")}`;
    let cancelled = false;
    for (let wait = firstLookMs; ; wait = Math.min(wait * 1.5, slowestLookMs)) {
      try {
        /** @type {boolean} */
        const cancel = Boolean(state.stopping) && !cancelled;
        const answer = await request(cancel ? "DELETE" : "GET", cancel ? path : `${path}/answer`, { signal });
        learn(answer, problemWith?.(answer));
        cancelled ||= cancel;
        if (!isUnfinished(state.record?.status) || (isClosed && !state.active)) return;
      } catch (error) {
        if (signal.aborted || !mayPass(error)) throw error;
        update({ lost: messageOf(error) });
        wait = slowestLookMs;
      }
      await pause(state.active ? wait : pausedLookMs, signal);
    }
  }

  /**
   * Continues a paused run. The request waits a while, since only its answer tells why the run cannot go on.
   * @param {string | undefined} stage Where the run stands, if that is known.
   * @param {AbortSignal} signal
   */
  async function carryOn(stage, signal) {
    const id = state.record?.id ?? "";
    const options = { body: { resume: id }, headers: { Prefer: "respond-async, wait=20" }, seconds: 40, signal };
    const answered = new AbortController();
    const meanwhile = AbortSignal.any([signal, answered.signal]);
    const showProgress = async () => {
      for (;;) {
        await pause(slowestLookMs, meanwhile);
        const answer = await request("GET", `runs/${encodeURIComponent(id)}/answer`, { signal: meanwhile });
        if (answer.status === "running") learn(answer);
      }
    };
    showProgress().catch(() => {}); // What follows reports a failure that lasts.
    const problem = await request("POST", "execute", options).then(() => undefined, (error) => error);
    answered.abort();
    // A request that got no answer may have arrived all the same, so its failure counts only while the run stands.
    await watch(signal, (answer) => {
      if (answer.status === "approval_required") stage ??= stageOf(answer);
      return stageOf(answer) === stage ? problem : undefined;
    });
  }

  /** Takes the record's run up where it is. */
  function find() {
    const { record } = state;
    isClosed = false;
    if (record?.id) begin({ active: record.status === "running" }, watch);
    else if (record?.start) begin({ active: true }, (signal) => send(record, true, signal));
    else if (record?.status === "starting") update({ problem: "The browser had no room to remember the last run." });
  }

  return {
    state,
    find,

    /**
     * @param {import("./drafts.js").Source} source
     * @param {{background?: boolean} & Record<string, unknown>} options Further fields of the request.
     */
    start({ script, input, tools }, options) {
      if (state.active) return;
      const { id, status, leftPaused: earlier } = state.record ?? {};
      const leftPaused = status === "approval_required" ? id : status === "refused" ? earlier : undefined;
      const start = { key: newKey(), options, until: Date.now() + resendMs };
      const record = { script, input, tools, status: "starting", start, leftPaused, background: options.background };
      begin({ record, answer: undefined, active: true }, (signal) => send(record, false, signal));
    },

    /** Asks again for a run that has had no answer. */
    retry() {
      sendUntil(Date.now() + resendMs);
      find();
    },

    /** @param {RunRecord} record That of a run which was started elsewhere. */
    adopt: (record) => update({ record }),

    resume() {
      const stage = stageOf(state.answer);
      begin({ active: true, answer: undefined }, (signal) => carryOn(stage, signal));
    },

    stop() {
      sendUntil(0);
      // A run that has no name yet is stopped as soon as it has one.
      if (state.record?.id) begin({ active: true, stopping: true }, watch);
      else update({ stopping: true });
    },

    /** Until the next find, nothing starts unseen, and a paused run is not looked at. */
    close() {
      isClosed = true;
      sendUntil(0);
    },
  };
}
