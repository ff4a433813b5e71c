// What a run's answer holds.
import { request } from "./api.js";
import { h, visible } from "./dom.js";
import { counted, number } from "./format.js";
import { indented, jsonBlock } from "./json.js";
import { attachmentView, errorNotice, gauges, timeline } from "./report.js";
import { openDraft } from "./run-open.js";
import { act, badge, button, card, copyButton, link, notice } from "./ui.js";

/**
 * @param {Answer} answer
 * @param {object} context
 * @param {Me["limits"]} [context.limits] Unknown for a background run.
 * @param {import("./dom.js").Child} [context.toFault] Leads to the error's place in the script.
 * @param {import("./dom.js").Child} [context.held] Shows the held calls, and what has become of them.
 */
export function answerParts(answer, { limits, toFault, held }) {
  const { error, error_details, saved, warnings, usage, omitted_calls: omitted = [] } = answer;
  // A paused run's answer does not tell whether its calls still wait for a decision.
  const calls = (answer.calls ?? [])
    .map((call) => (call.status === "approval_required" ? { ...call, status: "held" } : call));
  const failures = [{ code: error?.tool_code, message: error?.message }, ...calls.map((call) => call.error)];
  const unconnected = failures.find((failed) => failed?.code === "auth_required");
  return [
    error && errorNotice(error, toFault),
    unconnected && notice("warn", h("span", {}, "A call needs an account."), accountLink(unconnected.message ?? "")),
    error_details && card("Error details", copyButton(() => indented(error_details)), jsonBlock(error_details)),
    saved && notice("good",
      h("span", {}, "Saved as the tool ", h("a", { href: link(`scripts/${saved}`) }, saved), ".")),
    ...(warnings ?? []).map((warning) => notice("warn", h("span", {}, visible(warning)))),
    held,
    gauges(usage, omitted.reduce((sum, { count }) => sum + count, calls.length), limits),
    ...outputOf(answer),
    timeline(calls, usage.duration_ms),
    omitted.length > 0 && omittedCard(omitted),
  ];
}

/**
 * What the script itself gave, which the audit trail lacks.
 * @param {Answer} answer
 */
export const outputOf = ({ id, result, truncated, attachments, logs }) => [
  result && resultCard(result, truncated && wholeResult(id)),
  attachments && card("Attachments", null, h("div", { class: "padded stack" }, attachments.map(attachmentView))),
  logs?.length ? card("Logs", null, h("ol", { class: "logs", tabindex: "0" }, logs.map(({ level, text }) =>
    h("li", { "data-level": level }, h("small", {}, level), h("span", {}, visible(text)))))) : null,
];

/**
 * Leads to Accounts, which leads back.
 * @param {string} advice The server's, which names the backend where it can.
 * @param {string} [run]
 */
export function accountLink(advice, run) {
  const [, connect = ""] = /(?:\/connect\/|\bBackend (?=\S+ is waiting))([^\s,]*[^\s,.])/.exec(advice) ?? [];
  const named = new URLSearchParams(`name=${connect}`).get("name") ?? "";
  const href = link("accounts", { connect: named, ...(run ? { run } : { back: "run" }) });
  return h("a", { href }, "Connect an account");
}

/**
 * A text of several lines is shown as that text, since its JSON would be hard to read.
 * @param {JSONText} result
 * @param {HTMLElement | false} [rest] The way to the rest of one that is shortened.
 */
function resultCard(result, rest) {
  const title = ["Result", rest && badge("shortened")];
  const text = result.startsWith('"') ? String(JSON.parse(result)) : "";
  if (!text.includes("\n")) return card(title, copyButton(() => indented(result)), rest, jsonBlock(result));
  const block = h("pre", { tabindex: "0" }, visible(text));
  return card(title, [h("small", {}, "text"), copyButton(() => text)], rest, block);
}

/** @param {string} id */
function wholeResult(id) {
  const download = () => act(element, async () => {
    const text = await request("GET", `runs/${encodeURIComponent(id)}/result`, { raw: true, seconds: 120 });
    const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
    h("a", { href, download: `${id}.json` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  const script = `const all = await toolmesh.result(${JSON.stringify(id)});\nreturn all; // Or a part of it.\n`;
  /** @type {HTMLElement} */
  const element = h("div", { class: "part actions" },
    button("Download the whole result", download, "small"),
    button("Read it in a script", () => openDraft({ script, title: "Whole result" }), "small"));
  return element;
}

/** @param {CallCount[]} omitted */
function omittedCard(omitted) {
  const total = omitted.reduce((sum, { count }) => sum + count, 0);
  return card(`${counted(total, "call")} not listed`, h("small", {}, "None changed anything"),
    omitted.map(({ tool, via, status, code, count }) => h("div", { class: "part actions" },
      h("code", {}, visible(`${number(count)} × ${tool === "*" ? "other tools" : tool}`)),
      badge(status),
      h("small", {}, visible([code, via && `called by ${via}`].filter(Boolean).join(", "))))));
}
