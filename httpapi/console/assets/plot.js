// Small bar plots over time. Places are percentages, so a plot fits any width and its text keeps its size.
import { fill, h } from "./dom.js";

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {string} colour The class that gives it one.
 * @property {(number | undefined)[]} values One for each step.
 * @property {number | undefined} total For the whole period.
 * @property {boolean} [marks] Draws a line at each value in place of a bar.
 */

/**
 * @typedef {object} Unit
 * @property {(value: number) => string} format
 * @property {number} [base] Where the next larger unit begins, if not at a power of ten.
 */

/**
 * @typedef {object} Axis
 * @property {string[]} steps What each is called.
 * @property {(step: number) => string} tick A short name for a step's start.
 * @property {string} whole What all of them are called.
 */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {number} share */
const percent = (share) => `${100 * share}%`;

/**
 * The least round number that reaches a value, and whose half is round and whole too.
 * @param {number} value
 * @param {number} [base]
 */
function roundTop(value, base = 10) {
  const unit = base ** Math.floor(Math.log(Math.max(value, 1)) / Math.log(base));
  const power = unit * 10 ** Math.floor(Math.log10(Math.max(value / unit, 1)));
  return Math.max(2, power * ([1, 2, 4, 6, 8].find((factor) => factor * power >= value) ?? 10));
}

/**
 * The legend gives the totals, or the values of the step that the pointer or the arrow keys are at.
 * @param {string} title
 * @param {Axis} axis
 * @param {Unit} unit
 * @param {Series[]} series
 * @param {{stacked?: boolean, none: string}} options `none` is said where there is nothing to draw.
 */
export function plot(title, axis, unit, series, { stacked, none }) {
  const count = axis.steps.length;
  /** @param {number} step */
  const valuesAt = (step) => series.map(({ values }) => values[step] ?? 0);
  const highest = Math.max(...axis.steps.map((_, step) =>
    (stacked ? valuesAt(step).reduce((sum, value) => sum + value) : Math.max(...valuesAt(step)))));
  if (!highest) {
    return h("figure", { class: "plot" }, h("figcaption", {}, title), h("p", { class: "plot-none" }, none));
  }
  const top = roundTop(highest, unit.base);
  const cursor = svg("rect", { class: "plot-cursor", width: percent(1 / count), height: "100%" });
  const picture = svg("svg", { "aria-hidden": "true" }, cursor, ...grid(axis, unit, top),
    ...axis.steps.flatMap((_, step) => shapes(series, step, top, stacked)));
  const legend = h("div", { class: "plot-legend", "aria-hidden": "true" });
  const area = h("div", {
    class: "plot-area", role: "slider", tabindex: "0", "aria-label": `${title}, by time`,
    "aria-valuemin": "1", "aria-valuemax": String(count),
  }, picture);
  let chosen = count - 1;

  /** @param {number} [step] */
  function show(step) {
    if (step !== undefined) step = chosen = Math.max(0, Math.min(step, count - 1));
    const when = step === undefined ? axis.whole : axis.steps[step];
    const texts = series.map(({ values, total }) => (step === undefined ? total : values[step]))
      .map((value) => (value === undefined ? "–" : unit.format(value)));
    fill(legend, h("small", {}, when), series.map(({ name, colour }, at) =>
      h("span", { class: colour }, `${name} `, h("strong", {}, texts[at]))));
    cursor.setAttribute("x", percent(chosen / count));
    cursor.setAttribute("visibility", step === undefined ? "hidden" : "visible");
    area.ariaValueNow = String(chosen + 1);
    area.ariaValueText = `${when}: ${series.map(({ name }, at) => `${name} ${texts[at]}`).join(", ")}`;
  }

  /** @param {PointerEvent} event */
  function point({ clientX }) {
    const { left, width } = picture.getBoundingClientRect();
    show(Math.floor((count * (clientX - left)) / width));
  }
  area.addEventListener("pointermove", point);
  area.addEventListener("pointerdown", point);
  area.addEventListener("pointerleave", () => document.activeElement === area || show());
  area.addEventListener("focus", () => show(chosen));
  area.addEventListener("blur", () => show());
  area.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: count - 1 }[event.key];
    if (step === undefined || event.altKey) return;
    event.preventDefault();
    show(step);
  });
  show();
  return h("figure", { class: "plot" }, h("figcaption", {}, title), legend, area);
}

/**
 * @param {Axis} axis
 * @param {Unit} unit
 * @param {number} top
 */
function grid({ steps, tick }, { format }, top) {
  const every = Math.ceil(steps.length / 4);
  return [
    ...[0, 0.5, 1].flatMap((share) => {
      const y = percent(1 - share);
      const label = svg("text", { x: -6, y, dy: "0.35em", "text-anchor": "end" }, format(share * top));
      return [svg("line", { class: "plot-grid", x2: "100%", y1: y, y2: y }), label];
    }),
    ...steps.flatMap((_, step) => {
      const x = percent(step / steps.length);
      const mark = svg("line", { class: "plot-grid", x1: x, x2: x, y1: "100%", y2: "104%" });
      const label = svg("text", { x, y: "100%", dy: "1.6em", "text-anchor": "middle" }, tick(step));
      return step % every ? [] : [mark, label];
    }),
  ];
}

/**
 * @param {Series[]} series
 * @param {number} step
 * @param {number} top
 * @param {boolean} [stacked]
 */
function shapes(series, step, top, stacked) {
  const [gap, thinnest] = [0.12, 0.015];
  const count = series[0].values.length;
  const beside = stacked ? 1 : series.filter(({ marks }) => !marks).length;
  const width = (1 - 2 * gap) / beside / count;
  let below = 0;
  return series.flatMap(({ values, colour, marks }, at) => {
    const value = values[step];
    if (!value) return [];
    const x = (step + gap) / count + (stacked || marks ? 0 : at * width);
    // One failure among a million must still show.
    const height = Math.max(value / top, thinnest);
    const y = percent(1 - below - height);
    if (stacked) below += height;
    return marks
      ? svg("line", { class: `plot-mark ${colour}`, x1: percent(x), x2: percent(x + width * beside), y1: y, y2: y })
      : svg("rect", { class: `plot-bar ${colour}`, x: percent(x), y, width: percent(width), height: percent(height) });
  });
}
