// The clients that act as a user, and for an admin the users themselves.
import { request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { time } from "./format.js";
import { act, button, confirmed, empty, field, heading, instead, link, loaded, notice, table } from "./ui.js";

/** @param {Visit} visit */
export function accessView({ me, query, signal }) {
  const other = me.admin && query.get("user");
  if (other) {
    const back = h("a", { href: link("access") }, "Back to Access");
    return [heading(`Clients of ${other}`, "These can act as this user.", back), clientList(other, signal)];
  }
  return [
    heading("Access", "The clients that you have allowed to act as you. One that you revoke must ask you again."),
    clientList(me.user, signal),
    me.admin && userList(me, signal),
  ];
}

/**
 * Shows a list, and loads it again after each change that is tried through it: one may fail because the list is old.
 * @typedef {(method: string, path: string) => Promise<void>} Change
 * @param {(change: Change) => Promise<import("./dom.js").Child[]>} draw
 */
function changeable(draw) {
  const slot = h("div", { class: "stack", tabindex: "-1" });
  /** @type {Change} */
  const change = (method, path) =>
    act(slot, () => request(method, path).finally(() => reload().focus({ preventScroll: true })));
  const reload = () => fill(slot, loaded(() => draw(change)));
  return { slot: reload(), reload };
}

/** @param {string} resource */
function reach(resource) {
  if (resource === "") return "Everything";
  return resource === "/mcp" ? "Tools" : `The connector ${resource.split("/")[2]}`;
}

/**
 * @param {string} user
 * @param {AbortSignal} signal
 */
function clientList(user, signal) {
  const owner = new URLSearchParams({ user });
  return changeable(async (change) => {
    /** @type {{clients: Client[]}} */
    const { clients } = await request("GET", `clients?${owner}`, { signal });
    if (clients.length === 0) return [h("div", { class: "card" }, empty("No clients", "None has been allowed."))];
    return [table(["Client", "Access goes to", "May use", "Allowed", "Refreshed", "Action"], clients.map((client) => [
      [
        h("strong", {}, visible(client.name)), " ",
        client.current && h("span", { class: "badge good" }, "this tab"),
        client.publisher && h("small", {}, `from ${client.publisher}`),
      ],
      h("code", {}, client.destination), reach(client.resource), time(client.created_at), time(client.refreshed_at),
      confirmed("Revoke", "Revoke its access", () => change("DELETE", `clients/${client.id}?${owner}`)),
    ]))];
  }).slot;
}

/**
 * @param {Me} me
 * @param {AbortSignal} signal
 */
function userList(me, signal) {
  const search = h("input", { type: "search", placeholder: "Name, address or user" });
  const { slot, reload } = changeable(async (change) => {
    const query = search.value.trim();
    /** @type {{users: User[], more: boolean}} */
    const { users, more } = await request("GET", `users?${new URLSearchParams({ query })}`, { signal });
    /** @param {string} user */
    const path = (user) => `users/${encodeURIComponent(user)}/cut-off`;
    /** @param {string} user */
    const cutOff = (user) => confirmed("Cut off", "Cut this user off", () => change("PUT", path(user)));
    if (users.length === 0) {
      const advice = "A user who has only a key is not listed. You can still cut them off by their exact user name.";
      const byName = query && h("div", { class: "empty" }, cutOff(query));
      return [h("div", { class: "card" }, empty("Nobody found", query && advice), byName)];
    }
    const columns = ["Person", "User", "State", "Action"];
    return [
      table(columns, users.map(({ user, name, email, refreshed_at, cut_off_at, cut_off_by }) => [
        [h("strong", {}, visible(name ?? email ?? user)), " ", name && email && h("small", {}, visible(email))],
        h("a", { href: link("access", { user }), title: "Their clients" }, visible(user)),
        cut_off_at
          ? [h("span", { class: "badge bad" }, "cut off"), " ", time(cut_off_at), " by ", visible(cut_off_by ?? "")]
          : ["Refreshed ", time(refreshed_at ?? "")],
        cut_off_at
          ? button("Restore", () => change("DELETE", path(user)), "small")
          : user === me.user ? h("small", {}, "You") : cutOff(user),
      ])),
      more && notice("warn", "There are more. Search to find them."),
    ];
  });
  return h("section", { class: "stack users" },
    h("header", { class: "heading" }, h("div", {},
      h("h2", {}, "Users"),
      h("p", {}, "Cutting a user off revokes their clients, and refuses their keys and sign-ins until restored."),
    )),
    h("form", { class: "filters short", role: "search", onsubmit: instead(reload) },
      field("Find a user", search), h("button", {}, "Search")),
    slot,
  );
}
