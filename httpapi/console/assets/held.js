// What waits for an admin: held changes to tools and to files, and a configuration that is not in force.
import { news, request } from "./api.js";
import { fill, h, visible } from "./dom.js";
import { counted, time } from "./format.js";
import { act, badge, button, card, copyButton, notice } from "./ui.js";

/**
 * @param {AbortSignal} signal
 * @returns {Promise<{reviews: HeldDefinitions[], configuration: Configuration}>}
 */
async function fetchHeld(signal) {
  const [{ reviews }, configuration] = await Promise.all(
    ["reviews", "configuration"].map((path) => request("GET", path, { signal })));
  return { reviews, configuration };
}

/** @param {AbortSignal} signal */
export async function countHeld(signal) {
  const { reviews, configuration: { held, rejected } } = await fetchHeld(signal);
  return reviews.reduce((sum, { changes }) => sum + changes.length, held.length + (rejected ? 1 : 0));
}

/** @param {AbortSignal} signal */
export function heldChanges(signal) {
  const notes = h("div", { class: "stack" });
  const list = h("div", { class: "stack" });
  /** @type {Map<string, ReturnType<typeof reviewCard>>} */
  const cards = new Map();
  let noted = "";

  async function update() {
    const { reviews, configuration } = await fetchHeld(signal);
    if (noted !== JSON.stringify(configuration)) fill(notes, configurationNotes(configuration));
    noted = JSON.stringify(configuration);
    for (const [backend, { element }] of cards) {
      if (reviews.some((review) => review.backend === backend)) continue;
      element.remove();
      cards.delete(backend);
    }
    for (const review of reviews) {
      const shown = cards.get(review.backend) ?? reviewCard(review);
      if (!cards.has(review.backend)) list.append(shown.element);
      cards.set(review.backend, shown);
      shown.compare(review);
    }
  }
  return { elements: [notes, list], update };
}

/** @param {Configuration} configuration */
function configurationNotes({ rejected, rejected_at, needs_restart, held, review_command }) {
  return [
    rejected && card("The configuration was rejected", rejected_at && h("small", {}, time(rejected_at)),
      notice("bad", "The earlier one is still in force. Correct the file, and it is read again."),
      h("pre", { tabindex: "0" }, visible(rejected)),
    ),
    needs_restart.length > 0 &&
      notice("warn", `A restart is needed for the change to ${needs_restart.join(", ")} in the configuration.`),
    held.length > 0 && card(["Changed files", badge("held")], h("small", {}, counted(held.length, "file")),
      h("div", { class: "part" },
        h("p", {}, "These changed while a script's write was out, so the changes are not in use."),
        h("ul", {}, held.map(({ path, backend }) =>
          h("li", {}, h("code", {}, visible(path)), backend && visible(` (backend ${backend})`)))),
      ),
      h("div", { class: "part actions" },
        h("span", {}, "Read and accept them on the server: ", h("code", {}, visible(review_command))),
        copyButton(() => review_command),
      ),
    ),
  ];
}

/**
 * The changes are never swapped unasked, so that what is accepted is what was read.
 * @param {HeldDefinitions} first
 */
function reviewCard(first) {
  const element = h("div");
  const footer = h("div", { class: "part stack" });
  let shown = first;
  let latest = first;

  const accept = () => act(footer, async () => {
    await request("POST", "reviews", { body: { backend: shown.backend, id: shown.id } })
      .finally(() => news.dispatchEvent(new Event("reviews")));
    fill(footer, notice("good", "Accepted."));
  });

  function draw() {
    shown = latest;
    const { backend, changes } = shown;
    fill(element, card(["Held changes of ", visible(backend)], h("small", {}, counted(changes.length, "change")),
      changes.map(({ tool, summary, diff }) => h("div", { class: "part" },
        h("p", {}, tool ? h("code", {}, visible(tool)) : "The server's instructions", ": ", visible(summary)),
        diff && h("pre", { tabindex: "0" }, visible(diff)),
      )),
      fill(footer, h("div", {}, button("Accept these changes", accept))),
    ));
  }

  /** @param {HeldDefinitions} review */
  function compare(review) {
    if (review.id === latest.id) return;
    latest = review;
    fill(footer, notice("warn", h("span", {}, "Other changes are held now."), button("Show them", draw, "small")));
  }

  draw();
  return { element, compare };
}
