// Runs, calls and bytes over a period.
import { request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { bytes, compact, counted, duration, moment, number } from "./format.js";
import { plot } from "./plot.js";
import { redrawn } from "./runs-past.js";
import { card, empty, field, heading, link, poll, select } from "./ui.js";

/** @typedef {import("./plot.js").Axis} Axis */
/** @typedef {Record<string, number | undefined>} Figures */
/** @typedef {{total: Figures, steps: Figures[]}} Steps */
/**
 * @typedef {object} Overview
 * @property {string} since
 * @property {number} step_seconds
 * @property {string} [kept_since]
 * @property {Steps} runs
 * @property {(Steps & {name: string})[]} backends
 * @property {boolean} [more_backends]
 */

const periods = [["1h", "Last hour"], ["24h", "Last 24 hours"], ["7d", "Last 7 days"], ["30d", "Last 30 days"]];
const counts = { format: (/** @type {number} */ count) => (count < 100_000 ? number(count) : compact(count)) };
const hour = 3_600_000;

/** @param {Visit} visit */
export function overviewView({ me, query, signal }) {
  const period = select("period", periods, periods.find(([name]) => name === query.get("period"))?.[0] ?? "24h");
  const user = h("input", { type: "search", value: query.get("user") ?? "", placeholder: "Everybody" });
  const results = h("div", { class: "stack" });
  const seesOthers = me.auditor && me.auth;
  let shown = new AbortController();

  function choose() {
    const filters = { period: period.value, user: me.auditor ? user.value.trim() : "" };
    const asked = new URLSearchParams({ ...filters, utc_offset: String(-new Date().getTimezoneOffset()) });
    history.replaceState(null, "", link("overview", filters));
    shown.abort();
    shown = new AbortController();
    const wanted = AbortSignal.any([signal, shown.signal]);
    const content = redrawn();
    const { status } = poll(15, wanted, async () => {
      /** @type {Overview} */
      const overview = await request("GET", `overview?${asked}`, { signal: wanted });
      const stops = () => [...content.element.querySelectorAll(/** @type {"a"} */ ("a, .plot-area"))];
      const focused = stops().findIndex((stop) => stop === document.activeElement);
      content.show([overview.since, overview.runs, overview.backends], () => draw(overview, filters.user));
      stops()[focused]?.focus({ preventScroll: true });
    });
    fill(results, status, content.element);
  }
  choose();

  return [
    heading("Overview", `${me.auditor ? "All" : "Your"} runs and tool calls${seesOthers ? ", or one user's" : ""}.`),
    h("form", { class: "filters short", onchange: choose, onsubmit: (event) => event.preventDefault() },
      field("Period", period), seesOthers && field("User", user)),
    results,
  ];
}

/**
 * @param {Overview} overview
 * @returns {Axis}
 */
function axisOf({ since, step_seconds, runs }) {
  const length = step_seconds * 1000;
  /** @param {number} step */
  const start = (step) => new Date(Date.parse(since) + step * length);
  const day = /** @type {const} */ ({ month: "short", day: "numeric" });
  const clock = /** @type {const} */ ({ hour: "numeric", minute: "2-digit" });
  const isDaily = length === 24 * hour;
  const range = new Intl.DateTimeFormat(undefined, { ...day, ...clock });
  const ticks = new Intl.DateTimeFormat(undefined, length > hour ? day : clock);
  return {
    steps: runs.steps.map((_, step) => range.formatRange(start(step), start(step + 1))),
    // A day that began in another season's time may start an hour early.
    tick: (step) => ticks.format(start(step).getTime() + (isDaily ? hour : 0)),
    whole: `Since ${range.format(start(0))}`,
  };
}

/**
 * @param {Steps} from
 * @param {string} key
 * @param {string} name
 * @param {string} colour
 */
const series = ({ total, steps }, key, name, colour) =>
  ({ name, colour, total: total[key], values: steps.map((step) => step[key]) });

/** @type {(part: number, whole: number) => string} */
function share(part, whole) {
  const percent = (100 * part) / whole;
  if (percent > 0 && percent < 0.1) return "under 0.1%";
  return percent < 100 && percent > 99.9 ? "over 99.9%" : `${number(percent)}%`;
}

/**
 * @param {Overview} overview
 * @param {string} user
 */
function draw(overview, user) {
  const { runs, backends, since, kept_since, more_backends } = overview;
  const { ok = 0, failed = 0, held = 0, tool_bytes = 0, answer_bytes = 0 } = runs.total;
  const all = ok + failed + held;
  if (all === 0 && backends.length === 0) {
    return h("div", { class: "card" }, empty("No runs in this period", "A run counts once it has ended or paused."));
  }
  const axis = axisOf(overview);
  const keptOut = Math.max(0, tool_bytes - answer_bytes);
  const calls = backends.reduce((sum, { total }) => sum + (total.ok ?? 0) + (total.failed ?? 0), 0);
  /** @type {(count: number, status: string) => HTMLElement} */
  const runsLink = (count, status) => h("a", { href: link("runs", { status, user, since }) }, counts.format(count));
  /** @type {[string, import("./dom.js").Child, string][]} */
  const tiles = [
    ["Runs", runsLink(all, ""), "that ended or paused"],
    ["Failed", runsLink(failed, "error"), all ? `${share(failed, all)} of them` : ""],
    ["Tool calls", counts.format(calls), `to ${counted(backends.length, "backend")}`],
    ["Kept out of context", bytes(keptOut), tool_bytes ? `${share(keptOut, tool_bytes)} of tool results` : ""],
  ];
  return [
    h("dl", { class: "gauges" }, tiles.map(([name, value, note]) =>
      h("div", { class: "card" }, h("dt", {}, name), h("dd", {}, h("strong", {}, value), h("small", {}, note))))),
    kept_since && h("small", {}, `The audit trail keeps nothing from before ${moment(kept_since)}.`),
    h("div", { class: "columns plots" }, runsCard(runs, axis), contextCard(runs, axis)),
    ...backends.map((backend) => backendCard(backend, axis)),
    backends.length > 0 && h("small", {}, "Times are those of the calls that succeeded. The 95th percentile is ",
      "rounded up to 2, 5, 10, 20, 50 ms and so on, and left out above 30 s. A call that was refused counts as failed.",
      more_backends && " Only the backends with the most calls are shown and counted."),
  ];
}

/** @type {(runs: Steps, axis: Axis) => HTMLElement} */
const runsCard = (runs, axis) => card("Runs", null,
  plot("Runs by outcome", axis, counts, [
    series(runs, "failed", "Failed", "plot-failed"), series(runs, "held", "Held", "plot-held"),
    series(runs, "ok", "OK", "plot-first"),
  ], { stacked: true, none: "No run has ended." }),
  h("small", { class: "padded" }, "Failed runs include those that were stopped. Held ones paused for an approval, ",
    "and have not continued. A run that is still running does not count yet."));

/** @type {(runs: Steps, axis: Axis) => HTMLElement} */
const contextCard = (runs, axis) => card("Kept out of the model's context", null,
  plot("Bytes", axis, { format: bytes, base: 1024 }, [
    series(runs, "tool_bytes", "Received from tools", "plot-first"),
    series(runs, "answer_bytes", "Answered", "plot-second"),
  ], { none: "No script has received or answered anything." }),
  h("small", { class: "padded" }, "The tool results that scripts received, less the results, logs, errors and ",
    "attachments that they answered with. These are bytes, not tokens. The scripts' own text, the answers' fixed ",
    "fields and tools called without a script are not counted."));

/** @type {(backend: Overview["backends"][number], axis: Axis) => HTMLElement} */
function backendCard(backend, axis) {
  const { ok = 0, failed = 0 } = backend.total;
  return card(h("code", {}, visible(backend.name)),
    h("small", {}, `${counted(ok + failed, "call")}, ${failed ? share(failed, ok + failed) : "none"} failed`),
    h("div", { class: "columns" },
      plot(`Calls to ${backend.name}`, axis, counts, [
        series(backend, "failed", "Failed", "plot-failed"), series(backend, "ok", "OK", "plot-first"),
      ], { stacked: true, none: "No call has ended." }),
      plot(`Latency of ${backend.name}`, axis, { format: duration }, [
        series(backend, "mean_ms", "Mean", "plot-first"),
        { ...series(backend, "p95_within_ms", "95% within", "plot-second"), marks: true },
      ], { none: "No call has succeeded." })));
}
