// The catalog as a model sees it, and one tool in full.
import { request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { signatureBlock } from "./editor.js";
import { bytes, counted, number } from "./format.js";
import { jsonBlock } from "./json.js";
import { openDraft } from "./run-open.js";
import { starterScript } from "./starter.js";
import {
  badge, button, card, copyButton, empty, failure, field, heading, instead, link, loaded, loading, select,
} from "./ui.js";

const maxListed = 250;
const details = [
  ["", "Automatic"], ["full", "Signatures"], ["summary", "Summaries"], ["names", "Names"], ["overview", "Overview"],
];

/** @param {Visit} visit */
export function searchView(visit) {
  if (visit.id) return toolView(visit);
  const { me, query, signal } = visit;
  const chosen = query.get("backend");
  const backends = select("backend", [["", "All"], ...(chosen ? [[chosen]] : [])], chosen);
  request("GET", "backends", { signal }).then(
    (answer) => answer.backends.forEach((/** @type {Backend} */ { name }) =>
      name === chosen || backends.append(new Option(name, name))),
    () => {}, // The search below shows the same failure.
  );
  const results = h("div", { class: "stack results" }, loading());
  let [latest, typing] = [new AbortController(), 0];

  /** @param {number[]} offsets Those of the pages up to the wanted one, since pages differ in length. */
  async function search(offsets = [0]) {
    clearTimeout(typing);
    latest.abort();
    if (signal.aborted) return;
    const own = AbortSignal.any([signal, (latest = new AbortController()).signal]);
    const fields = Object.fromEntries(
      [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value));
    history.replaceState(null, "", link("search", fields));
    const offset = offsets.at(-1) ?? 0;
    results.ariaBusy = "true";
    try {
      /** @type {Discovery} */
      const found = await request("POST", "discover", { body: { ...fields, offset }, signal: own });
      const next = offset + found.shown;
      const size = h("small", {}, `${found.detail}, ${bytes(new Blob([found.text]).size)}`);
      const paging = [
        offset > 0 && button("Previous", () => search(offsets.slice(0, -1)), "small"),
        !found.backends && found.shown > 0 && next < found.matched &&
          button("Next", () => search([...offsets, next]), "small"),
      ];
      const wasInside = results.contains(document.activeElement);
      fill(results, h("div", { class: "columns narrow-first" },
        card(h("span", { role: "status" }, `${number(found.matched)} of ${counted(found.total, "tool")}`),
          paging, matches(found, me)),
        card("What a model sees", [size, copyButton(() => found.text)], signatureBlock(found.text)),
      ));
      if (wasInside) results.querySelector("a")?.focus();
    } catch (error) {
      if (!own.aborted) fill(results, failure(error, button("Try again", () => search(offsets), "small")));
    }
    if (!own.aborted) results.ariaBusy = null;
  }

  const form = h("form", {
    class: "filters", role: "search",
    onsubmit: instead(() => search()),
    oninput: () => (clearTimeout(typing), (typing = setTimeout(() => search(), 250))),
  },
    field("Query", h("input", {
      type: "search", name: "query", value: query.get("query") ?? "", placeholder: "What should the tool do?",
      autocomplete: "off", "data-first": true,
    })),
    field("Pattern", h("input", {
      name: "pattern", value: query.get("pattern") ?? "", placeholder: "^list_|issue",
      autocomplete: "off", spellcheck: "false",
    })),
    field("Backend", backends),
    field("Detail", select("detail", details, query.get("detail"))),
    h("button", { class: "primary" }, "Search"),
  );
  search();
  const lead = ["The catalog, as ", h("code", {}, "discover_tools"), " gives it to a model with your rights."];
  return [heading("Search", lead), form, results];
}

/**
 * @param {Discovery} found
 * @param {Me} me
 */
function matches({ tools, backends, total }, me) {
  if (backends?.length) {
    return h("ul", { class: "list" }, backends.map(({ name, tools: count }) =>
      h("li", {}, h("a", { href: link("search", { backend: name }) },
        h("code", {}, visible(name)), h("small", {}, counted(count, "tool"))))));
  }
  if (!tools?.length) {
    if (total > 0) return empty("No tool matches", "Try other words, or fewer filters.");
    return empty("No tools", "See ", h("a", { href: link("backends") }, "Backends"), " for what is loading or has failed.",
      me.auth && " If none is, ask the operator for a role that allows tools.");
  }
  return h("ul", { class: "list" },
    tools.slice(0, maxListed).map(({ name, access, description }) =>
      h("li", {}, h("a", { href: link(`search/${name}`) },
        h("code", {}, name), badge(access), h("p", {}, visible(description))))),
    tools.length > maxListed &&
      h("li", {}, empty(`${number(tools.length - maxListed)} more`, "Narrow the search to list them here.")),
  );
}

/** @param {Visit} visit */
function toolView({ id, signal }) {
  return [heading(id, h("a", { href: link("search") }, "All tools")), loaded(async () => {
    /** @type {ToolDetails} */
    const tool = await request("GET", `tools/${encodeURIComponent(id)}`, { signal });
    const start = () => openDraft({ script: starterScript(tool), title: tool.name });
    const prose = [tool.description || "This tool has no description.", tool.notes].filter(Boolean).join("\n\n");
    return [
      card([visible(`${tool.backend}/${tool.tool}`), badge(tool.access)],
        button("Start a script", start, "primary small"),
        h("p", { class: "prose" }, visible(prose))),
      card("Signature", copyButton(() => tool.signature), signatureBlock(tool.signature)),
      h("div", { class: "columns" },
        card("Input schema", null, jsonBlock(tool.inputSchema)),
        card("Output schema", null, tool.outputSchema
          ? jsonBlock(tool.outputSchema)
          : empty("None declared", "Run the tool to see what it returns.")),
      ),
    ];
  })];
}
