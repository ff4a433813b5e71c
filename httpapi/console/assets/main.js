// Starts the console: signs in, draws the frame, and shows the view that the address names.
import { accessView } from "./access.js";
import { accountsView } from "./accounts.js";
import { news, Refusal, request } from "./api.js";
import { approvalsView, pendingApprovals } from "./approvals.js";
import { backendsView } from "./backends.js";
import { clientsView } from "./clients.js";
import { fill, h, icon, visible } from "./dom.js";
import { hasDrafts } from "./drafts.js";
import { time, userName } from "./format.js";
import { countHeld } from "./held.js";
import { overviewView } from "./overview.js";
import { runView } from "./run.js";
import { runsView } from "./runs.js";
import { scriptsView } from "./scripts.js";
import { searchView } from "./search.js";
import { finishSignIn, root, signOut, tokens } from "./session.js";
import { signInView } from "./signin.js";
import { button, empty, failure, heading, loading, messageOf, poll } from "./ui.js";
import { offerDiscovery } from "./webmcp.js";

const allViews = [
  { path: "search", title: "Search", view: searchView, outline: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l4.5 4.5" },
  { path: "run", title: "Run", view: runView, outline: "M7 4.5v15L19 12z" },
  { path: "scripts", title: "Scripts", view: scriptsView, outline: "M6 3.5h12v17l-6-4.5l-6 4.5z" },
  { path: "runs", title: "Runs", view: runsView, outline: "M3.5 12a8.5 8.5 0 1 0 17 0a8.5 8.5 0 1 0-17 0M12 7v5l3 2" },
  { path: "overview", title: "Overview", view: overviewView, outline: "M4 20h16M7 16v-5M12 16V5M17 16V9" },
  { path: "approvals", title: "Approvals", view: approvalsView, outline: "M12 3l7.5 3v6c0 4-3 7.5-7.5 9c-4.5-1.5-7.5-5-7.5-9V6zM9 12l2 2l4-4" },
  { path: "backends", title: "Backends", view: backendsView, outline: "M4 4.5h16v6H4zM4 13.5h16v6H4zM7.5 7.5h1M7.5 16.5h1" },
  { path: "accounts", title: "Accounts", view: accountsView, outline: "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M5 20c1-6.5 13-6.5 14 0" },
  { path: "connect", title: "Connect", view: clientsView, outline: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4" },
  { path: "access", title: "Access", view: accessView, outline: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3M12 14.5v2" },
];

const brand = () =>
  h("div", { class: "brand" }, h("img", { src: new URL("console/logo.svg", root).href, alt: "" }), "Sandmesh");

/** @param {...import("./dom.js").Child} content */
function showAlone(...content) {
  fill(document.body, h("main", { class: "alone stack" }, brand(), content));
  document.querySelector(/** @type {"input"} */ ("button.primary, input"))?.focus();
}

/**
 * @param {Settings} settings
 * @param {unknown} [problem]
 */
function showSignIn(settings, problem) {
  tokens.clear();
  document.title = "Sign in · Sandmesh";
  showAlone(signInView(settings, problem));
}

/**
 * A number in the navigation. It is a question mark while it is not known.
 * @param {string} topic The news after which it is counted again.
 * @param {AbortSignal} signal
 * @param {() => Promise<string | number>} count
 */
function counter(topic, signal, count) {
  const element = h("span", { class: "count" });
  const { refresh } = poll(10, signal, async () => {
    const now = await count().catch(() => "?");
    fill(element, String(now || ""));
    element.title = now === "?" ? "The server cannot tell how many wait" : `${now} waiting`;
  });
  news.addEventListener(topic, refresh, { signal });
  return element;
}

/** Keeps "just now" and "in 5 minutes" true on a page that stays open. */
function updateTimes() {
  for (const shown of document.querySelectorAll("time")) {
    const { textContent } = time(shown.dateTime);
    if (shown.textContent !== textContent) shown.textContent = textContent;
  }
}

/** @param {AbortSignal} signal */
async function countApprovals(signal) {
  const { approvals, more } = await pendingApprovals({ signal });
  return more ? `${approvals.length}+` : approvals.length;
}

/**
 * @param {Settings} settings
 * @param {Me} me
 */
function showConsole(settings, me) {
  const session = new AbortController();
  const { signal } = session;
  const views = allViews.filter(({ view }) => view !== accessView || settings.oidc?.broker);
  /** @type {Record<string, HTMLElement | false>} */
  const counts = {
    approvals: counter("approvals", signal, () => countApprovals(signal)),
    backends: me.admin && counter("reviews", signal, () => countHeld(signal)),
  };
  const links = views.map(({ path, title, outline }) =>
    h("a", { href: `#/${path}` }, icon(outline), h("span", {}, title), counts[path]));
  const leave = () => {
    if (hasDrafts(me) && !confirm("Signing out erases your drafts under Run. Sign out?")) return;
    session.abort();
    showAlone(loading("Signing out"));
    return signOut();
  };
  const main = h("main", { class: "stack" });
  const focusTitle = () => main.querySelector("h1")?.focus();
  const who = h("div", { class: "who" },
    h("strong", { title: me.email }, visible(me.name || userName(me.user))),
    h("small", {}, visible(settings.auth ? `Roles: ${me.roles.join(", ") || "none"}` : "No sign-in needed")),
    h("small", {}, `Version ${settings.version}`),
    settings.auth && button("Sign out", leave, "small"),
  );
  fill(document.body, h("div", { class: "frame" },
    button("Skip to content", focusTitle, "skip"),
    h("aside", {}, brand(), h("nav", { "aria-label": "Views" }, links), who),
    main,
  ));

  let visit = new AbortController();
  const route = () => {
    visit.abort();
    visit = new AbortController();
    const [, path, id, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)/s.exec(location.hash) ?? [];
    const at = views.findIndex((view) => view.path === (path || "search"));
    for (const [place, link] of links.entries()) link.ariaCurrent = place === at ? "page" : null;
    document.title = `${views[at]?.title ?? "Not found"} · Sandmesh`;
    const left = AbortSignal.any([signal, visit.signal]);
    fill(main, views[at]?.view({ me, settings, id, query: new URLSearchParams(query), signal: left })
      ?? [heading("Not found", ""), empty("There is no such view", "Choose one in the navigation.")]);
    scrollTo(0, 0);
    focusTitle();
    // On a phone, a keyboard would cover the view.
    if (matchMedia("(pointer: fine)").matches) main.querySelector(/** @type {"input"} */ ("[data-first]"))?.focus();
  };
  addEventListener("hashchange", route, { signal });
  route();

  poll(20, signal, async () => updateTimes());
  news.addEventListener("signedout", () => {
    session.abort();
    showSignIn(settings, "Your session has ended. Sign in again to go on where you were.");
  }, { signal });
  offerDiscovery(signal);
}

async function start() {
  showAlone(loading());
  /** @type {Settings} */
  const settings = await request("GET", "console/config.json", { token: "" });
  try {
    await finishSignIn(settings.oidc);
  } catch (error) {
    return showSignIn(settings, error);
  }
  if (settings.auth && !tokens.get()) return showSignIn(settings);
  try {
    showConsole(settings, await request("GET", "me"));
  } catch (error) {
    if (!(settings.auth && error instanceof Refusal && [401, 403].includes(error.status))) throw error;
    showSignIn(settings, `Sign in again: ${messageOf(error)}`);
  }
}

start().catch((error) => showAlone(
  failure(error),
  button("Try again", () => location.reload(), "primary"),
  tokens.get() && button("Sign out", signOut),
));
