// The parts that views share.
import { fill, h, visible } from "./dom.js";
import { guarded } from "./gesture.js";

/** @typedef {import("./dom.js").Child} Child */

/** A turn of polling that takes longer is reported. */
const slowMs = 4000;

/**
 * @param {string} path
 * @param {Record<string, string>} [query] Empty values are left out.
 */
export function link(path, query = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${path}${search && `?${search}`}`;
}

/**
 * @param {string} title
 * @param {Child | Child[]} lead
 * @param {...Child} actions
 */
export const heading = (title, lead, ...actions) =>
  h("header", { class: "heading" },
    h("div", {}, h("h1", { tabindex: "-1" }, visible(title)), h("p", {}, lead)),
    h("div", { class: "actions" }, actions),
  );

/**
 * @param {Child | Child[]} title
 * @param {Child | Child[]} aside
 * @param {...(Child | Child[])} content
 */
export const card = (title, aside, ...content) =>
  h("section", { class: "card" },
    h("header", {}, h("h2", {}, title), h("div", { class: "actions" }, aside)), ...content);

/**
 * @param {string} title
 * @param {...Child} advice
 */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));

/**
 * @param {"good" | "warn" | "bad" | "plain"} tone
 * @param {...Child} content
 */
export const notice = (tone, ...content) =>
  h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, content);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {unknown} error
 * @param {...Child} actions
 */
export function failure(error, ...actions) {
  const sentence = messageOf(error).replace(/^\p{Ll}(?=\p{Ll}* )/u, (first) => first.toUpperCase());
  return notice("bad", h("span", {}, visible(sentence)), ...actions);
}

/** @param {string} [text] */
export const loading = (text = "Loading") => h("p", { class: "loading", role: "status" }, text);

const tones = /** @type {const} */ ([
  ["good", ["ok", "ready", "read", "connected", "approved"]],
  ["warn", ["write", "loading", "running", "sent", "auth_required", "approval_required", "outcome_unknown", "shortened",
    "pending", "expired", "held"]],
  ["bad", ["error", "failed", "dangerous", "denied", "refused", "unreachable"]],
]);

/** @param {string} word A status, a state or an access class. */
export const toneOf = (word) => tones.find(([, words]) => words.some((known) => known === word))?.[0] ?? "plain";

/** @param {string} word */
export const badge = (word) => h("span", { class: `badge ${toneOf(word)}` }, visible(word.replaceAll("_", " ")));

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/**
 * @param {string} name
 * @param {string[][]} options Each is a value and, if that differs, its label.
 * @param {string | null} chosen
 */
export const select = (name, options, chosen) =>
  h("select", { name }, options.map(([value, label = value]) =>
    h("option", { value, selected: value === chosen }, label)));

/**
 * A button that acts once for each gesture, and not again before a promise that the action returns has settled.
 * @param {Child | Child[]} label
 * @param {() => unknown} action
 * @param {string} [kind]
 */
export const button = (label, action, kind) => guarded(h("button", { type: "button", class: kind }, label), action);

/**
 * The same for a form that changes something. It guards the Enter key in the form's fields too.
 * @param {string} label
 * @param {string} [kind]
 */
export const submitButton = (label, kind) => guarded(h("button", { class: kind }, label));

/**
 * A form's listener that does the action in place of leaving the page.
 * @param {() => unknown} action
 * @returns {(event: Event) => void}
 */
export const instead = (action) => (event) => {
  event.preventDefault();
  action();
};

/**
 * A button that asks once more.
 * @param {string} label
 * @param {string} confirmation
 * @param {() => unknown} action
 * @param {string} [size]
 */
export function confirmed(label, confirmation, action, size = "small") {
  const slot = h("span", { class: "actions" });
  const focus = () => slot.querySelector("button")?.focus();
  const ask = () => {
    fill(slot, button("Cancel", () => (offer(), focus()), size), button(confirmation, action, `${size} danger`));
    focus();
  };
  const offer = () => fill(slot, button(label, ask, `${size} danger`));
  return offer();
}

/** @param {() => string} text */
export function copyButton(text) {
  const control = button("Copy", async () => {
    try {
      await navigator.clipboard.writeText(text());
      fill(control, "Copied");
    } catch {
      fill(control, "Select the text to copy it");
    }
    setTimeout(() => fill(control, "Copy"), 2000);
  }, "small");
  control.ariaLive = "polite";
  return control;
}

/**
 * At phone width each row becomes a block, whose cells show their column's name.
 * @param {string[]} columns
 * @param {(Child | Child[])[][]} rows
 */
export const table = (columns, rows) =>
  h("table", { class: "card" },
    h("thead", {}, h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, rows.map((cells) =>
      h("tr", {}, cells.map((cell, at) => h("td", { "data-column": columns[at] }, cell))))),
  );

/**
 * Returns an element that shows what load gives, or else its failure and a way to try again.
 * @param {() => Promise<Child | Child[]>} load
 */
export function loaded(load) {
  const slot = h("div", { class: "stack" });
  const attempt = () => {
    fill(slot, loading());
    load().then(
      (content) => fill(slot, content),
      (error) => fill(slot, failure(error), h("div", {}, button("Try again", attempt))),
    );
  };
  attempt();
  return slot;
}

/**
 * Does one thing at a time for a part of the page, and shows its failure there. Disabling the
 * buttons instead would drop the keyboard's focus.
 * @param {HTMLElement} part
 * @param {() => Promise<unknown>} work
 */
export async function act(part, work) {
  if (part.ariaBusy === "true") return;
  part.ariaBusy = "true";
  part.querySelector(":scope > .notice.bad")?.remove();
  await work().catch((error) => part.append(failure(error)));
  part.ariaBusy = "false";
}

/**
 * Does work now, and again every few seconds while the tab is in view, until the signal ends. Turns never overlap.
 *
 * Put `status` before what the work draws, in the same parent. It shows that the first turn is loading. While turns
 * fail or hang it says why and since when, and its later siblings are dimmed, or hidden if they say "nothing here".
 * `refresh` takes a turn at once, and never rejects.
 * @param {number} seconds
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} work
 */
export function poll(seconds, signal, work) {
  const status = h("div", { class: "poll" }, loading());
  /** @type {Date | undefined} */
  let updated;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  let turns = Promise.resolve();
  let isQueued = false;
  let shown = "";

  /** @param {string} problem */
  function report(problem) {
    const age = updated && problem && `What is shown is from ${updated.toLocaleTimeString()}, and may be out of date.`;
    const text = [problem, age].filter(Boolean).join(" ");
    if (text && text === shown) return;
    shown = text;
    status.hidden = !text;
    status.classList.toggle("stale", Boolean(text));
    fill(status, text && failure(text, button("Try again", refresh, "small")));
  }

  async function turn() {
    isQueued = false;
    clearTimeout(timer);
    if (signal.aborted) return;
    const slow = setTimeout(() => shown || report("The server is slow to answer."), slowMs);
    try {
      await work();
      updated = new Date();
      report("");
    } catch (error) {
      if (!signal.aborted) report(messageOf(error).replace(/(?<![.!?])$/, "."));
    }
    clearTimeout(slow);
    timer = setTimeout(refreshIfSeen, seconds * 1000);
  }

  function refresh() {
    if (!isQueued) turns = turns.then(turn);
    isQueued = true;
    return turns;
  }

  const refreshIfSeen = () => document.hidden || refresh();
  document.addEventListener("visibilitychange", refreshIfSeen, { signal });
  refresh();
  return { status, refresh };
}
