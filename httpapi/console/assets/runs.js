// The list of runs, from the audit trail.
import { request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { duration, moment, number, time, userName } from "./format.js";
import { pastRunView, redrawn, stateBadge } from "./runs-past.js";
import { act, button, empty, field, heading, instead, link, poll, select, table } from "./ui.js";

/** @typedef {import("./runs-past.js").PastRun} PastRun */
/** @typedef {{runs: PastRun[], next_cursor?: string, searched_to?: string}} Page */

const states = [
  ["", "Any"], ["ok", "OK"], ["error", "Error"], ["running", "Running"], ["approval_required", "Approval required"],
  ["approved", "Approved"], ["denied", "Denied"], ["withdrawn", "Withdrawn"], ["expired", "Expired"],
  ["interrupted", "Interrupted"],
];
const shownTools = 3;
/** The server searches a part of the trail for each request. So many are tried while nothing is found. */
const mostParts = 5;

/** @param {Visit} visit */
export function runsView(visit) {
  if (visit.id) return pastRunView(visit);
  const { me, query } = visit;
  /** @type {(name: string, placeholder: string) => HTMLInputElement} */
  const input = (name, placeholder) =>
    h("input", { type: "search", value: query.get(name) ?? "", placeholder, autocomplete: "off", spellcheck: "false" });
  const texts = {
    text: input("text", "Script, arguments or error"), tool: input("tool", "Its whole name"),
    status: select("status", states, query.get("status")), user: input("user", "Anybody"),
  };
  const times = { since: timeInput(query.get("since")), until: timeInput(query.get("until")) };
  const results = h("div", { class: "stack" });
  let shown = new AbortController();
  let address = "";

  /** @param {string} [cursor] */
  function search(cursor = "") {
    const filters = Object.fromEntries([
      ...Object.entries(texts).map(([name, { value }]) => [name, value.trim()]),
      ...Object.entries(times).map(([name, { value }]) => [name, value && new Date(value).toISOString()]),
    ].filter(([, value]) => value));
    if (!me.auditor) delete filters.user;
    // A field also reports a change when it loses the focus, which must not take a link from under the pointer.
    if (address === link("runs", { ...filters, cursor })) return;
    history.replaceState(null, "", (address = link("runs", { ...filters, cursor })));
    shown.abort();
    shown = new AbortController();
    fill(results, runList(filters, cursor, { ...visit, signal: AbortSignal.any([visit.signal, shown.signal]) }));
  }
  search(query.get("cursor") ?? "");

  const form = h("form", { class: "filters", role: "search" },
    field("Text", texts.text), field("Tool", texts.tool), field("Status", texts.status),
    me.auditor && me.auth && field("User", texts.user),
    h("div", { class: "filters run-times" },
      field("From", times.since), field("To", times.until), h("button", {}, "Search")));
  form.addEventListener("change", () => search());
  form.addEventListener("submit", instead(() => {
    address = ""; // The same search, asked for again, looks for newer runs.
    search();
  }));
  return [heading("Runs", me.auditor ? "Everybody's runs, newest first." : "Your runs, newest first."), form, results];
}

/** @param {string | null} instant The field shows it in local time. */
function timeInput(instant) {
  const date = new Date(instant ?? NaN);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return h("input", { type: "datetime-local", max: "9999-12-31T23:59", value: local.toJSON()?.slice(0, 16) });
}

/**
 * @param {Record<string, string>} filters
 * @param {string} cursor
 * @param {AbortSignal} signal
 * @returns {Promise<Page>}
 */
async function fetchPage({ status, ...filters }, cursor, signal) {
  for (let part = 1; ; part++) {
    const query = new URLSearchParams({ ...filters, ...(status && { state: status }), ...(cursor && { cursor }) });
    /** @type {Page} */
    const page = await request("GET", `runs?${query}`, { signal });
    if (page.runs.length > 0 || !page.next_cursor || part === mostParts) return page;
    cursor = page.next_cursor;
  }
}

/**
 * One page, which keeps itself up to date. Rows stay in place, and with them the focus and a selection.
 * @param {Record<string, string>} filters
 * @param {string} cursor
 * @param {Visit} visit
 */
function runList(filters, cursor, { me, signal }) {
  const columns = ["Run", "Status", ...(me.auditor && me.auth ? ["User"] : []), "Started", "Time", "Calls"];
  const list = table(columns, []);
  const [body, note, pages] = [list.tBodies[0], redrawn(), redrawn()];
  const problems = h("div", { class: "run-problems" });
  /** @type {Map<string, ReturnType<typeof runRow>>} */
  let rows = new Map();
  list.classList.add("runs");
  list.hidden = true;

  /** @param {PastRun} run */
  function stopButton({ id, user }) {
    const control = button("Stop", async () => {
      const part = h("div");
      fill(problems, part);
      await act(part, () => request("DELETE", `runs/${encodeURIComponent(id)}`));
      await refresh();
    }, "small");
    return (user === me.user || me.admin) && control;
  }

  const { status, refresh } = poll(filters.text ? 15 : 2, signal, async () => {
    const { runs, next_cursor, searched_to } = await fetchPage(filters, cursor, signal);
    const earlier = rows;
    rows = new Map(runs.map(({ id }) => [id, earlier.get(id) ?? runRow(columns, stopButton)]));
    for (const [id, row] of earlier) if (!rows.has(id)) row.element.remove();
    for (const [at, row] of [...rows.values()].entries()) {
      row.show(runs[at]);
      if (body.rows[at] !== row.element) body.insertBefore(row.element, body.rows[at] ?? null);
    }
    list.hidden = runs.length === 0;
    const isFiltered = Object.keys(filters).length > 0;
    note.show([list.hidden, searched_to], () => {
      const reach = searched_to && `Runs from before ${moment(searched_to)} have not been searched yet.`;
      if (!list.hidden) return reach && h("small", {}, reach);
      return h("div", { class: "card" }, reach ? empty("None so far", reach)
        : empty("No runs", isFiltered ? "None matches these filters."
          : "Runs from the console, MCP clients and REST appear here.",
        filters.tool && " Tool takes a whole name as scripts write it, and Text finds a part of one."));
    });
    pages.show([next_cursor, searched_to], () => h("div", { class: "actions" },
      cursor && h("a", { href: link("runs", filters) }, "Newest runs"),
      next_cursor && h("a", { href: link("runs", { ...filters, cursor: next_cursor }) },
        searched_to ? "Search older runs" : "Older runs"),
      isFiltered && h("a", { href: link("runs") }, "Clear the filters")));
  });
  return [status, problems, list, note.element, pages.element];
}

/**
 * @param {string[]} columns
 * @param {(run: PastRun) => HTMLElement | false} stopButton
 */
function runRow(columns, stopButton) {
  const cells = Object.fromEntries(columns.map((name) => [name, redrawn(h("td", { "data-column": name }))]));
  return {
    element: h("tr", {}, Object.values(cells).map((cell) => cell.element)),
    /** @param {PastRun} run */
    show(run) {
      const { id, summary, tools = [], state, code, count } = run;
      const more = tools.length > shownTools ? " and more" : "";
      cells.Run.show([summary, tools], () => [
        h("a", { href: link(`runs/${id}`), title: id }, visible(summary || (tools[0] ? `Call of ${tools[0]}` : id))),
        summary && tools.length > 0 && h("small", {}, visible(tools.slice(0, shownTools).join(", ") + more)),
      ]);
      cells.Status.show([state, code, count], () => h("div", { class: "actions" },
        stateBadge(run), state === "running" && stopButton(run),
        code && code !== "cancelled" && h("small", {}, visible(code), count ? `, ${number(count)} times` : "")));
      cells.User?.show(run.user, () => h("bdi", {}, visible(userName(run.user))));
      const started = time(run.started_at);
      cells.Started.show(started.textContent, () => started);
      cells.Time.show(run.duration_ms, () => duration(run.duration_ms));
      cells.Calls.show(run.call_count, () => number(run.call_count));
    },
  };
}
