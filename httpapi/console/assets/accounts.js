// The user's own accounts at the backends that are called in each user's name.
import { request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { time } from "./format.js";
import { leaveFor, stored } from "./session.js";
import {
  act, badge, button, card, confirmed, empty, field, heading, instead, link, notice, poll, submitButton,
} from "./ui.js";

/** Holds {run}, the way back, while the browser is away at a backend's provider. */
const wayBack = stored("way-back");

/**
 * @param {URLSearchParams} query
 * @returns {{run: string} | null} The run that sent the user here. Its id is empty if it has not begun.
 */
function runBehind(query) {
  const run = query.get("run") ?? "";
  if (run || query.get("back") === "run") wayBack.set({ run });
  else if (!["connected", "cancelled", "failed"].some((outcome) => query.has(outcome))) wayBack.clear();
  return wayBack.get();
}

/** @param {Visit} visit */
export function accountsView({ query, signal }) {
  const lead = "The accounts with which backends are called. What you store here is sealed, and never shown again.";
  const run = runBehind(query);
  const news = h("div", { class: "stack" });
  const list = h("div", { class: "stack" });
  const none = h("div", { class: "card", hidden: true },
    empty("Nothing to connect", "No backend needs an account of yours."));
  /** @type {Map<string, {element: HTMLElement, drawn: string}>} */
  const cards = new Map();
  let isGreeted = false;

  /**
   * @param {"good" | "warn" | "plain"} tone
   * @param {string} text
   */
  const tell = (tone, text) => fill(news,
    notice(tone, h("span", {}, visible(text)), run && h("a", { href: link("run", run) }, "Back to the run")));

  /**
   * Says what the link is about, and returns the account that belongs on top.
   * @param {Account[]} accounts
   */
  function greet(accounts) {
    // Anybody can write a link, so it only points at what the server lists.
    /** @param {string} parameter */
    const named = (parameter) => accounts.find(({ backend }) => backend === query.get(parameter));
    const [done, cancelled] = [named("connected"), named("cancelled")];
    const asked = named("connect") ?? named("failed");
    if (done?.connected) tell("good", `${done.backend} is connected.`);
    else if (cancelled) tell("warn", `The sign-in to ${cancelled.backend} was cancelled or refused.`);
    else if (asked && !asked.header) tell("warn", `Connect ${asked.backend} below, then try the call again.`);
    else if (query.has("connect") && !asked) {
      tell("warn", "The link names a backend that you cannot connect. If all users share its account, ask an admin.");
    } else if (run) tell("plain", "A run waits for an account.");
    isGreeted = true;
    return asked ?? cancelled;
  }

  /** @param {Account} account */
  function changed({ backend, connected }) {
    if (!run) fill(news);
    else if (connected) tell("good", `Your account for ${backend} is saved.`);
    else tell("plain", "A run waits for an account.");
    history.replaceState(null, "", link("accounts", run ? { back: "run", ...run } : {}));
  }

  /** @param {Account} account */
  function draw(account) {
    const old = cards.get(account.backend);
    const drawn = JSON.stringify(account);
    // A secret that is being typed is not taken away.
    if (old && (old.drawn === drawn || [...old.element.querySelectorAll("input")].some(({ value }) => value))) return;
    const element = account.header ? headerCard(account) : accountCard(account, refresh);
    cards.set(account.backend, { element, drawn });
    if (!old) return list.append(element);
    const hadFocus = old.element.contains(document.activeElement);
    old.element.replaceWith(element);
    element.tabIndex = -1;
    if (hadFocus) element.focus({ preventScroll: true });
    changed(account);
  }

  // An agent's call may be refused, or another tab may change an account, at any time.
  const { status, refresh } = poll(5, signal, async () => {
    /** @type {Account[]} */
    const accounts = (await request("GET", "credentials", { signal })).credentials ?? [];
    const first = isGreeted ? undefined : greet(accounts);
    for (const [backend, { element }] of cards) {
      if (accounts.some((account) => account.backend === backend)) continue;
      element.remove();
      cards.delete(backend);
    }
    accounts.toSorted((a, b) => Number(b === first) - Number(a === first)).forEach(draw);
    none.hidden = accounts.length > 0;
  });
  return [heading("Accounts", lead), status, news, none, list];
}

/** @param {Account} account */
const headerCard = ({ backend, header = "" }) => card([visible(backend), badge("not_stored")], null,
  h("p", { class: "part" }, "Nothing is stored for this backend, so the console cannot call it. Have your client send ",
    "your secret with each request, in the header ", h("code", {}, visible(header)), ". ",
    h("a", { href: link("connect") }, "Connect a client")),
);

/**
 * A secret is only known to be saved: the backend sees it first with a call.
 * @param {Account} account
 */
function stateOf({ kind, connected, refused_at }) {
  if (refused_at) return "refused";
  if (!connected) return "not_connected";
  return kind === "secret" ? "saved" : "connected";
}

/**
 * @param {Account} account
 * @param {() => Promise<void>} refresh
 * @returns {HTMLElement}
 */
function accountCard(account, refresh) {
  const { backend, kind, connected, fields = [], updated_at, refused_at, problem } = account;
  const name = encodeURIComponent(backend);
  /**
   * @param {string} method
   * @param {object} [body]
   */
  const change = (method, body) => act(element, async () => {
    await request(method, `credentials/${name}`, { body });
    form.reset();
    await refresh();
  });

  const labels = fields.length > 0 ? fields : ["Secret"];
  // With "off", a password manager would still fill in the key with which the user signs in here.
  const inputs = labels.map(() =>
    h("input", { type: "password", required: labels.length === 1, autocomplete: "new-password" }));
  const save = () => change("PUT", fields.length > 0
    ? { values: Object.fromEntries(fields.map((key, at) => [key, inputs[at].value])) }
    : { secret: inputs[0].value });
  const signIn = () => act(element, async () => leaveFor((await request("POST", `connect/${name}`)).url));
  const isStored = connected || Boolean(problem);
  const emphasis = connected ? undefined : "primary";
  const removal = isStored && confirmed("Disconnect", "Remove the credential", () => change("DELETE"), "");

  const form = h("form", { class: "filters short", "aria-label": backend, onsubmit: instead(save) },
    labels.map((label, at) => field(label, inputs[at])),
    submitButton(isStored ? "Replace" : "Save", kind === "secret" ? emphasis : undefined),
    kind === "secret" && removal,
  );
  /** @type {HTMLElement} */
  const element = card([visible(backend), badge(stateOf(account))],
    isStored && updated_at && h("small", {}, "Updated ", time(updated_at)),
    problem && notice("warn", h("span", {}, visible(problem.replace(/^./, (first) => first.toUpperCase())),
      refused_at && " ", refused_at && time(refused_at),
      kind === "oauth" ? ". Connect again." : ". Replace it below.")),
    kind === "oauth" ? [
      h("div", { class: "part actions" },
        button(isStored ? "Connect again" : `Connect ${backend}`, signIn, emphasis), removal),
      fields.length > 0 && h("details", { class: "part" }, h("summary", {}, "Use a token instead"), form),
    ] : h("div", { class: "part" }, form),
  );
  return element;
}
