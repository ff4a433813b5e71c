// Numbers, times and names as people read them.
import { h } from "./dom.js";

export const number = new Intl.NumberFormat("en", { maximumFractionDigits: 1 }).format;
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
/** For billions, since "1B" could be taken for bytes. */
export const spoken = new Intl.NumberFormat("en", { notation: "compact", compactDisplay: "long", maximumFractionDigits: 1 }).format;
const relative = new Intl.RelativeTimeFormat("en");

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${number(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${number(ms)} ms`;
  if (ms < 1_000_000) return `${number(ms / 1000)} s`;
  return ms < 7_200_000 ? `${number(ms / 60_000)} min` : `${number(ms / 3_600_000)} h`;
}

/** @param {string} instant */
export const moment = (instant) =>
  new Date(instant).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string} instant */
export function time(instant) {
  const date = new Date(instant);
  const minutes = Math.round((date.getTime() - Date.now()) / 60_000);
  let text = moment(instant);
  if (minutes === 0) text = date.getTime() > Date.now() + 5000 ? "in under a minute" : "just now";
  else if (Math.abs(minutes) < 60) text = relative.format(minutes, "minute");
  else if (Math.abs(minutes) <= 36 * 60) text = relative.format(Math.round(minutes / 60), "hour");
  return h("time", { datetime: instant, title: date.toLocaleString() }, text);
}

/** @param {string | undefined} user */
export const userName = (user) => user || "Local user";

/** @param {string | undefined} why The server's sentence, which names each rule that held a call. */
export const whyHeld = (why) =>
  why?.replace(/(?<=^|\. )rule /g, "Rule ") ?? "The caller's roles require approval for this tool.";
