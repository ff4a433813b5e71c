// The scripts that the user has saved as tools.
import { Refusal, request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { keep } from "./drafts.js";
import { scriptBlock, signatureBlock } from "./editor.js";
import { counted } from "./format.js";
import { openDraft, runDraft } from "./run-open.js";
import { inputArea, inputFault } from "./run-pane.js";
import { stored } from "./session.js";
import { starterInput } from "./starter.js";
import {
  act, badge, button, card, confirmed, copyButton, empty, failure, heading, link, loaded, notice,
} from "./ui.js";

/** @param {Visit} visit */
export function scriptsView(visit) {
  if (!visit.id) {
    const lead = "Your saved scripts. Each is a tool that you and your agents can call.";
    return [heading("Scripts", lead), loaded(() => list(visit))];
  }
  return [heading(visit.id, h("a", { href: link("scripts") }, "All scripts")), loaded(() => script(visit))];
}

/** @param {Visit} visit */
async function list({ signal }) {
  /** @type {{scripts: SavedScript[]}} */
  const { scripts } = await request("GET", "scripts", { signal });
  if (scripts.length === 0) {
    return h("div", { class: "card" }, empty("No saved scripts",
      "Write one under ", h("a", { href: link("run") }, "Run"), ", and choose “Save as a tool”."));
  }
  return card(counted(scripts.length, "script"), null, h("ul", { class: "list" }, scripts.map(({ tool, description }) =>
    h("li", {}, h("a", { href: link(`scripts/${tool}`) }, h("code", {}, tool), h("p", {}, visible(description)))))));
}

/** @param {Visit} visit */
async function script({ id, me, signal }) {
  /** @type {Required<SavedScript>} */
  const { name, tool, description, code } = await request("GET", `scripts/${encodeURIComponent(id)}`, { signal });
  /** @type {ToolDetails | undefined} */
  const details = await request("GET", `tools/${tool}`, { signal })
    .catch((error) => (error instanceof Refusal && error.status === 404 ? undefined : Promise.reject(error)));

  const typed = stored(`input:${tool}:${me.user}`);
  const fault = h("div", { class: "stack" });
  const input = inputArea(typed.get()?.text ?? (details && starterInput(details)), () => {
    keep(typed, { text: input.value });
    fill(fault);
  });
  const run = () => {
    const wrong = inputFault(input.value);
    if (wrong) fill(fault, failure(wrong));
    else runDraft({ script: `return await toolmesh.${tool}(input ?? {});\n`, input: input.value, title: tool });
  };
  const open = () => openDraft({ script: code, input: input.value, title: name, save: { name, description } });
  const remove = () => act(about, async () => {
    await request("DELETE", `tools/${tool}`);
    fill(page, notice("plain", h("span", { tabindex: "-1" }, `${tool} is deleted.`),
      button("Keep its source as a draft", open, "small")));
    page.querySelector("span")?.focus();
  });

  /** @type {HTMLElement} */
  const about = card(["Tool", details && badge(details.access)], confirmed("Delete", "Delete the script", remove),
    h("p", { class: "prose" }, visible(description)),
    details ? signatureBlock(details.signature) : notice("warn", "Your roles do not let you call it at present."));
  const page = h("div", { class: "stack pane" }, about, h("div", { class: "columns" },
    card("Source", [copyButton(() => code), button("Open in the editor", open, "small")], scriptBlock(code)),
    details && card("Input", button("Run", run, "primary small"), h("div", { class: "part" }, input), fault),
  ));
  return page;
}
