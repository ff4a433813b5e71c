// Each backend's health, and for an admin the changes to its tools that are held.
import { news, request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { counted } from "./format.js";
import { heldChanges } from "./held.js";
import { badge, card, empty, heading, link, notice, poll } from "./ui.js";

/** @param {Visit} visit */
export function backendsView({ me, signal }) {
  const list = h("div", { class: "stack" });
  let shown = "";
  const health = poll(5, signal, async () => {
    /** @type {{backends: Backend[]}} */
    const { backends } = await request("GET", "backends?probe=true", { signal }).catch((error) => {
      // No backend is known to be ready any more.
      for (const state of list.querySelectorAll(".badge")) state.replaceWith(badge("unknown"));
      shown = "";
      throw error;
    });
    // Drawing it again would close what is open, and drop the focus.
    if (shown === JSON.stringify(backends)) return;
    shown = JSON.stringify(backends);
    const troubledFirst = backends.toSorted((a, b) => Number(a.state === "ready") - Number(b.state === "ready"));
    const none = empty("No backends", "None is configured, or your roles give you none of their tools.");
    fill(list, backends.length > 0 ? troubledFirst.map(backendCard) : h("div", { class: "card" }, none));
  });
  return [
    heading("Backends", "Where the tools come from. This list keeps itself up to date."),
    me.admin && heldSection(signal, health.refresh),
    h("div", { class: "stack" }, health.status, list),
  ];
}

/**
 * It is polled on its own, since it needs the store, and the backends' health must show without that.
 * @param {AbortSignal} signal
 * @param {() => unknown} changed
 */
function heldSection(signal, changed) {
  const { elements, update } = heldChanges(signal);
  const { status, refresh } = poll(5, signal, () =>
    update().catch((cause) => Promise.reject(new Error(`Held changes cannot be listed: ${cause.message}`, { cause }))));
  news.addEventListener("reviews", () => refresh().then(changed), { signal });
  return h("div", { class: "stack held" }, status, elements);
}

/** @param {Backend} backend */
function backendCard({ name, transport, state, tools, error, warnings = [] }) {
  const size = tools > 0
    ? h("a", { href: link("search", { backend: name }) }, counted(tools, "tool"))
    : h("small", {}, "no tools");
  return card([visible(name), badge(state)], [h("small", {}, transport), size],
    ["failed", "unreachable"].includes(state) &&
      notice("bad", h("p", {}, visible(error ?? "An admin can see the cause."))),
    state === "auth_required" && notice("warn", h("span", {}, "This backend needs your account."),
      h("a", { href: link("accounts", { connect: name }) }, "Connect it")),
    warnings.length > 0 && h("details", { class: "part" },
      h("summary", {}, counted(warnings.length, "warning")),
      h("ul", {}, warnings.map((warning) => h("li", {}, visible(warning)))),
    ),
  );
}
