// How other views bring something to Run. It takes a click in the console: no link can open or start a script.
import { link } from "./ui.js";

/** @typedef {import("./drafts.js").Source} Source */

/** @type {{source?: Source, start?: boolean, resume?: string}[]} The Run view takes these as it is shown. */
export const wishes = [];

/** @param {(typeof wishes)[number]} wish */
function bring(wish) {
  wishes.push(wish);
  if (location.hash === link("run")) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = link("run");
}

/**
 * Opens a script as a new draft.
 * @param {Source} source
 */
export const openDraft = (source) => bring({ source });

/**
 * Opens a script as a new draft, and runs it.
 * @param {Source} source
 */
export const runDraft = (source) => bring({ source, start: true });

/**
 * Continues one of the user's paused runs, in the draft that has it or else in a new one.
 * @param {string} id
 * @param {Source} [source] Its true script and input, and never the audit trail's masked ones.
 */
export const continueRun = (id, source) => bring({ source, resume: id });
