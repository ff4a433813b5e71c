// The user's own accounts at the backends that are called in each user's name.
import { request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { time } from "./format.js";
import { leaveFor, stored } from "./session.js";
import {
  act, badge, button, card, confirmed, empty, field, heading, instead, link, loaded, notice, submitButton,
} from "./ui.js";

/** Holds {run}, the way back, while the browser is away at a backend's provider. */
const wayBack = stored("way-back");

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Account[]>}
 */
const listAccounts = async (signal) => (await request("GET", "credentials", { signal })).credentials ?? [];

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
  const back = () => run && h("a", { href: link("run", run) }, "Back to the run");
  return [heading("Accounts", lead), loaded(async () => {
    const accounts = await listAccounts(signal);
    // Anybody can write a link, so it only points at what the server lists.
    /** @param {string} parameter */
    const named = (parameter) => accounts.find(({ backend }) => backend === query.get(parameter));
    const [done, cancelled] = [named("connected"), named("cancelled")];
    const asked = named("connect") ?? named("failed");
    const news = h("div", { class: "stack" });
    /**
     * @param {"good" | "warn" | "plain"} tone
     * @param {string} text
     */
    const tell = (tone, text) => fill(news, notice(tone, h("span", {}, visible(text)), back()));

    if (done?.connected) tell("good", `${done.backend} is connected.`);
    else if (cancelled) tell("warn", `The sign-in to ${cancelled.backend} was cancelled or refused.`);
    else if (asked && !asked.header) tell("warn", `Connect ${asked.backend} below, then try the call again.`);
    else if (query.has("connect") && !asked) tell("warn", "The link names a backend that you cannot connect.");
    else if (run) tell("plain", "A run waits for an account.");

    /** @param {Account | undefined} account */
    const changed = (account) => {
      if (!run) fill(news);
      else if (account?.connected) tell("good", `Your secret for ${account.backend} is saved.`);
      else tell("plain", "A run waits for an account.");
      history.replaceState(null, "", link("accounts", run ? { back: "run", ...run } : {}));
    };
    const first = asked ?? cancelled;
    return [
      news,
      accounts.length === 0 &&
        h("div", { class: "card" }, empty("Nothing to connect", "No backend needs an account of yours.")),
      ...accounts.toSorted((a, b) => Number(b === first) - Number(a === first))
        .map((account) => (account.header ? headerCard(account) : accountCard(account, signal, changed))),
    ];
  })];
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
 * @param {AbortSignal} signal
 * @param {(now: Account | undefined) => void} changed
 * @returns {HTMLElement}
 */
function accountCard(account, signal, changed) {
  const { backend, kind, connected, fields = [], updated_at, refused_at, problem } = account;
  const name = encodeURIComponent(backend);
  /**
   * @param {string} method
   * @param {object} [body]
   */
  const change = (method, body) => act(element, async () => {
    await request(method, `credentials/${name}`, { body });
    const now = (await listAccounts(signal)).find((listed) => listed.backend === backend);
    const next = now ? accountCard(now, signal, changed) : h("div");
    element.replaceWith(next);
    changed(now);
    next.tabIndex = -1;
    next.focus();
  });

  const labels = fields.length > 0 ? fields : ["Secret"];
  const inputs = labels.map(() => h("input", { type: "password", required: labels.length === 1, autocomplete: "off" }));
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
