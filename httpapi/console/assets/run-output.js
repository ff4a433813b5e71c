// The column beside a draft, which shows that draft's run and no other.
import { Refusal } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { isSame } from "./drafts.js";
import { scriptBlock } from "./editor.js";
import { accountLink, answerParts } from "./run-answer.js";
import { stageOf } from "./run-follow.js";
import { progressCard } from "./run-live.js";
import { openDraft } from "./run-open.js";
import { pausedPanel } from "./run-paused.js";
import { badge, button, empty, failure, link, loading, messageOf, notice } from "./ui.js";

/**
 * @typedef {ReturnType<typeof import("./run-follow.js").createFollower>} Follower
 * @typedef {import("./run-follow.js").RunRecord} RunRecord
 * @typedef {import("./dom.js").Child} Child
 */

/**
 * A part that is drawn again only when its key changes, so that no button or typed text is replaced for nothing.
 * @param {string} kind
 * @param {AbortSignal} signedIn
 */
function part(kind, signedIn) {
  const element = h("div", { class: `stack ${kind}` });
  let shown = new AbortController();
  /** @type {unknown} */
  let lastKey = element;
  return {
    element,
    /**
     * @param {unknown} key
     * @param {(signal: AbortSignal) => Child | Child[]} draw The signal ends when its content is replaced.
     */
    show(key, draw) {
      if (key === lastKey) return;
      lastKey = key;
      shown.abort();
      shown = new AbortController();
      if (element.contains(document.activeElement)) element.parentElement?.focus({ preventScroll: true });
      fill(element, draw(AbortSignal.any([signedIn, shown.signal])));
    },
  };
}

/**
 * @param {Follower} run
 * @param {import("./drafts.js").Draft} draft
 * @param {ReturnType<typeof import("./editor.js").createEditor>} editor
 * @param {{me: Me, signal: AbortSignal}} session
 */
export function createOutput(run, draft, editor, { me, signal }) {
  const { state } = run;
  const [origin, trouble, body, connection] = ["", "", "output", ""].map((kind) => part(kind, signal));
  const progress = progressCard(run.stop);
  const announcement = h("span", { class: "unshown", role: "status" });
  const element = h("div", { class: "stack run", tabindex: "-1" },
    origin.element, trouble.element, body.element, connection.element, announcement);

  /** @param {AbortSignal} shown */
  function drawBody(shown) {
    const { record, answer, active, problem } = state;
    const { line, column = 1 } = (!active && record?.script === draft.script && answer?.error) || {};
    const place = line ? { line, column } : undefined;
    editor.mark(place);
    if (!record || (record.status === "refused" && !problem)) {
      return h("div", { class: "card" }, empty("Nothing has run yet", "The result, logs and calls appear here."));
    }
    const label = record.id && h("a", { href: link(`runs/${record.id}`) }, h("small", {}, record.id));
    if (active) {
      return [progress.element, answer?.progress?.waits_for_credential && notice("warn",
        h("span", {}, `The run waits for your sign-in at ${answer.progress.waits_for_credential}.`),
        button("Continue", run.resume, "small"))];
    }
    if (!answer) return !problem && record.id && loading();
    const stopped = state.stopping && answer.error?.code === "cancelled";
    const limits = record.background || record.script === undefined ? undefined : me.limits;
    const toFault = place && button(`Line ${line}, column ${column}`, () => editor.goTo(place), "small");
    const isPaused = answer.status === "approval_required";
    return [
      h("div", { class: "actions" }, badge(isPaused ? "paused" : answer.status), label),
      stopped && notice("warn", "Stopped. Nothing is rolled back: the timeline shows what was done."),
      ...answerParts(stopped ? { ...answer, error: undefined } : answer,
        { limits, toFault, held: isPaused && pausedPanel(answer, run, shown) }),
    ];
  }

  function draw() {
    const { record, answer, active, stopping, lost, problem } = state;
    const differs = record && record.status !== "refused" && !isSame(record, draft);
    origin.show(JSON.stringify([differs, record?.id, record?.leftPaused]), () =>
      [differs && otherScript(record), record?.leftPaused && leftPaused(record.leftPaused)]);

    trouble.show(problem, () => Boolean(problem) && record && problemNotice(problem, record, run));

    const key = active
      ? ["active", answer?.progress?.waits_for_credential]
      : [record?.id, stageOf(answer), answer?.warnings, !answer && Boolean(problem)];
    body.show(JSON.stringify(key), drawBody);
    connection.show(lost, () => lost && notice("warn", h("span", {},
      `${lost} Trying again. A run that has started goes on, and nothing is sent twice.`)));

    const { calls, sleeps_until } = answer?.progress ?? {};
    progress.show({
      phase: stopping ? "Stopping" : lost ? "Reconnecting" : record?.id ? "Running" : "Starting",
      calls, ms: answer?.usage.duration_ms,
      note: [sleeps_until && `Sleeps until ${new Date(sleeps_until).toLocaleTimeString()}.`,
        ...(answer?.warnings ?? [])].filter(Boolean).join(" "),
    });
    const said = !active && answer ? `Run ended: ${answer.status.replaceAll("_", " ")}` : "";
    if (said === announcement.textContent) return;
    fill(announcement, said);
    if (said && !differs && matchMedia("(max-width: 70rem)").matches) element.scrollIntoView({ block: "nearest" });
  }

  return { element, draw };
}

/** @param {RunRecord} record */
function otherScript({ id, script, input, tools }) {
  if (script === undefined) return id && notice("plain", "This run's script is not available.");
  return h("details", { class: "card ran" },
    h("summary", { class: "part" }, "The draft has changed since this run. See what ran."),
    scriptBlock(script),
    input?.trim() && h("pre", { tabindex: "0" }, visible(input)),
    h("div", { class: "part" }, button("Open as a new draft", () => openDraft({ script, input, tools }), "small")));
}

/** @param {string} id */
const leftPaused = (id) => notice("plain",
  h("span", {}, "This draft's ", h("a", { href: link(`runs/${id}`) }, "run before"), " was left paused."));

/**
 * @param {unknown} problem
 * @param {RunRecord} record
 * @param {Follower} run
 */
function problemNotice(problem, { id, status, start }, run) {
  const message = messageOf(problem);
  if (status === "starting") {
    return failure(`${message} The script may have started, so look under Runs before you run it anew.`,
      h("a", { href: link("runs") }, "Runs"), start && button("Find or start it", run.retry, "small"));
  }
  if (!id) return failure(`Nothing ran: ${message}`);
  if (!(problem instanceof Refusal)) return failure("The request to continue got no answer. The run is paused.");
  if (problem.code === "auth_required") {
    // What comes before the advice is for programs.
    const advice = visible(message.replace(/^.*again with an account\. /, ""));
    const text = h("div", {}, "The run is still paused, and needs an account.", h("p", {}, h("small", {}, advice)));
    return notice("warn", text, accountLink(message, id));
  }
  if (problem.status !== 404) return failure(problem, !run.state.answer && button("Try again", run.find, "small"));
  return notice("plain", h("span", {}, "This run's answer is no longer kept."),
    h("a", { href: link(`runs/${id}`) }, "See its record"));
}
