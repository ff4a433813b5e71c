// One gesture does one thing. A guarded button rests for a moment after it was pressed, and after it has appeared or
// moved, since a click that arrives then was aimed at something else. A resting button is aria-disabled.

/** Longer than the gap within a double click. */
const restMs = 650;
/** How far the pointer may slip, in pixels, within a double click. */
const slip = 8;

/**
 * @typedef {object} State
 * @property {{x: number, y: number, pageY: number}} [place] Unset while the button is not shown.
 * @property {number} restsUntil
 * @property {boolean} [working]
 * @property {ReturnType<typeof setTimeout>} [timer]
 */

/** @type {WeakMap<Element, State>} */
const states = new WeakMap();
/** @type {{control: Element, time: number, at?: {x: number, y: number}} | undefined} */
let lastPress;
let keyRepeats = false;

/**
 * @param {Element} control
 * @param {State} state
 */
function show(control, state) {
  const left = state.restsUntil - performance.now();
  control.ariaDisabled = state.working || left > 0 ? "true" : null;
  control.classList.toggle("working", Boolean(state.working));
  clearTimeout(state.timer);
  if (left > 0) state.timer = setTimeout(() => show(control, state), left);
}

/**
 * @param {Element} control
 * @param {State} state
 */
function rest(control, state) {
  state.restsUntil = performance.now() + restMs;
  show(control, state);
}

/**
 * Notes where each button is.
 * @param {boolean} byPage False after scrolling and resizing, which are the user's own doing.
 */
function survey(byPage) {
  /** @type {[Element, State][]} */
  const displaced = [];
  for (const control of document.querySelectorAll("button")) {
    const state = states.get(control);
    if (!state) continue;
    const { x, y, width, height } = control.getBoundingClientRect();
    const before = state.place;
    state.place = control.checkVisibility() ? { x, y, pageY: y + scrollY } : undefined;
    const moved = before && (Math.abs(x - before.x) > width / 2 ||
      Math.min(Math.abs(y - before.y), Math.abs(y + scrollY - before.pageY)) > height / 2);
    if (state.place && (!before || (byPage && moved))) displaced.push([control, state]);
  }
  for (const [control, state] of displaced) rest(control, state);
}

new MutationObserver(() => survey(true))
  .observe(document.documentElement, { subtree: true, childList: true, attributeFilter: ["hidden", "open"] });
for (const type of ["scroll", "resize"]) addEventListener(type, () => survey(false), { capture: true, passive: true });

addEventListener("keydown", (event) => (keyRepeats = event.repeat), true);
for (const type of ["keyup", "blur"]) addEventListener(type, () => (keyRepeats = false));
// An edit starts a new gesture. An editor that makes the change itself sends no input event.
const editingKeys = new Set(["Backspace", "Delete"]);
const forgetPress = () => (lastPress = undefined);
for (const type of ["beforeinput", "input", "paste", "cut"]) addEventListener(type, forgetPress, true);
addEventListener("keydown", (event) => editingKeys.has(event.key) && forgetPress(), true);

// The rest of a double click reaches nothing, not even a link that has taken the button's place.
addEventListener("click", (event) => {
  if (!lastPress?.at || event.detail === 0 || event.timeStamp - lastPress.time >= restMs) return;
  if (Math.hypot(event.clientX - lastPress.at.x, event.clientY - lastPress.at.y) > slip) return;
  lastPress.time = event.timeStamp;
  event.preventDefault();
  event.stopPropagation();
}, true);

/**
 * Makes a button act once for each gesture. It also rests until a promise that the action returns has settled.
 * A shortcut gets the same guard by calling the button's click().
 * @param {HTMLButtonElement} control
 * @param {() => unknown} [action] A form's submit button needs none.
 */
export function guarded(control, action) {
  /** @type {State} */
  const state = { restsUntil: 0 };
  states.set(control, state);
  control.addEventListener("click", async (event) => {
    const byKey = event.detail === 0;
    if (byKey && lastPress?.control === control && event.timeStamp - lastPress.time < restMs) {
      lastPress.time = event.timeStamp;
      return event.preventDefault();
    }
    const stray = byKey ? keyRepeats : event.detail > 1 || event.timeStamp < state.restsUntil;
    if (stray || state.working) return event.preventDefault();

    lastPress = { control, time: event.timeStamp, at: byKey ? undefined : { x: event.clientX, y: event.clientY } };
    state.working = true;
    rest(control, state);
    try {
      await action?.();
    } finally {
      state.working = false;
      show(control, state);
    }
  });
  return control;
}
