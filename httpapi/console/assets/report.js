// The parts of a run's report that a fresh run and a past one share.
import { h, visible } from "./dom.js";
import { signatureBlock } from "./editor.js";
import { bytes, compact, counted, duration, number, spoken } from "./format.js";
import { jsonBlock } from "./json.js";
import { badge, card, notice, toneOf } from "./ui.js";

/**
 * @param {Usage} usage
 * @param {number} calls
 * @param {Me["limits"]} [limits] Unknown for a past run, which may have had others.
 */
export function gauges(usage, calls, limits) {
  if (!usage.fuel && !usage.memory_bytes && !calls) return null; // The script never started.
  /** @type {[string, number, number | undefined, (value: number) => string][]} */
  const all = [
    ["Fuel", usage.fuel, limits?.fuel, (fuel) => (fuel < 1e9 ? compact(fuel) : spoken(fuel))],
    ["Memory", usage.memory_bytes, limits?.memory_bytes, bytes],
    ["Time", usage.duration_ms, limits?.timeout_ms, duration],
    ["Calls", calls, limits?.calls, number],
  ];
  return h("dl", { class: "gauges" }, all.map(([name, used, limit, format]) => {
    const gauge = h("dd", { title: number(used) }, h("strong", {}, format(used)));
    if (limit) {
      const meter = h("div", {
        class: "track", role: "meter", "aria-label": name,
        "aria-valuenow": String(Math.min(used, limit)), "aria-valuemax": String(limit),
      });
      meter.append(bar(0, used / limit, used / limit < 0.9 ? "good" : "bad"));
      gauge.append(h("small", {}, `of ${format(limit)}`), meter);
    }
    return h("div", { class: "card" }, h("dt", {}, name), gauge);
  }));
}

/**
 * @param {number} start As a share of the track, like the length.
 * @param {number} length
 * @param {string} tone
 */
function bar(start, length, tone) {
  const element = h("span", { class: `bar ${tone}` });
  element.style.setProperty("--start", `${100 * start}%`);
  element.style.setProperty("--length", `${100 * Math.min(length, 1)}%`);
  return element;
}

/**
 * @param {Call[]} calls
 * @param {number} runMs
 */
export function timeline(calls, runMs) {
  if (calls.length === 0) return null;
  const span = calls.reduce((latest, call) => Math.max(latest, (call.start_ms ?? 0) + call.duration_ms), runMs || 1);
  const axis = h("div", { class: "axis", "aria-hidden": "true" },
    h("span", {}, h("small", {}, "0"), h("small", {}, duration(span))));
  return card("Timeline", h("small", {}, counted(calls.length, "call")),
    h("div", { class: "timeline" }, axis, calls.map((call) => callRow(call, span))));
}

/**
 * @param {Call} call
 * @param {number} span The timeline's length.
 */
function callRow(call, span) {
  const { tool, via, status, start_ms = 0, duration_ms, result_bytes, count, error, arguments: args, result } = call;
  const course = `started at ${duration(start_ms)}, took ${duration(duration_ms)} and gave ${bytes(result_bytes)}`;
  return h("details", {},
    h("summary", {},
      h("code", { title: tool }, via && "↳ ", count ? `${count} × ` : "", visible(tool)),
      h("span", { class: "track" }, bar(start_ms / span, duration_ms / span, toneOf(status))),
      status === "ok" ? h("small", {}, duration(duration_ms)) : badge(status),
    ),
    h("div", { class: "stack" },
      h("small", {}, visible(`${tool}${via ? `, called by ${via},` : ""} ${course}.`)),
      count ? h("small", {}, `It stands for ${count} calls that were refused alike.`) : null,
      error && errorNotice(error),
      args && h("div", {}, h("h3", {}, "Arguments"), jsonBlock(args)),
      result && h("div", {}, h("h3", {}, "Result"), jsonBlock(result)),
    ),
  );
}

/**
 * A message's further lines are mostly a tool's signature, and are shown as code.
 * @param {{code: string, message?: string}} error
 * @param {import("./dom.js").Child} [action]
 */
export function errorNotice({ code, message = "" }, action) {
  const [first, ...rest] = message.trimEnd().split("\n");
  return notice("bad", h("div", {}, h("code", {}, visible(code)), first && h("p", {}, visible(first))),
    action, rest.length > 0 && signatureBlock(rest.join("\n")));
}

/** @param {Attachment} attachment */
export function attachmentView({ id, mime_type, data }) {
  // Any other type is only saved: opened from this origin, it could run a script.
  if (/^image\/(png|jpeg|gif|webp|avif)$/.test(mime_type)) {
    return h("figure", {}, h("img", { src: `data:${mime_type};base64,${data}`, alt: `Attachment ${id}` }),
      h("figcaption", {}, h("small", {}, id)));
  }
  return h("a", { href: `data:application/octet-stream;base64,${data}`, download: id },
    visible(`Save ${id} (${mime_type})`));
}
