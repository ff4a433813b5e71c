// What the editor draws over a script: the place of an error, and characters that cannot be seen.
import { Decoration, EditorView, StateEffect, StateField, ViewPlugin, WidgetType } from "./codemirror.js";
import { codePoint, h } from "./dom.js";
import { unseenIn } from "./unseen.js";

/** @type {import("@codemirror/state").StateEffectType<number | null>} */
export const setFault = StateEffect.define();

export const faultMark = StateField.define({
  create: () => Decoration.none,
  update(marks, { effects, docChanged, state }) {
    const at = effects.findLast((effect) => effect.is(setFault))?.value;
    if (at === undefined && !docChanged) return marks;
    if (typeof at !== "number") return Decoration.none;
    const line = state.doc.lineAt(at);
    const word = /^(?:[\p{ID_Continue}$.]+|.)/u.exec(line.text.slice(at - line.from))?.[0];
    return Decoration.set([
      Decoration.line({ class: "fault" }).range(line.from),
      ...(word ? [Decoration.mark({ tagName: "mark" }).range(at, at + word.length)] : []),
    ]);
  },
  provide: (field) => EditorView.decorations.from(field),
});

class Unseen extends WidgetType {
  /** @param {string} character */
  constructor(character) {
    super();
    this.character = character;
  }

  /** @param {Unseen} other */
  eq(other) {
    return other.character === this.character;
  }

  toDOM() {
    return h("span", { class: "unseen", title: "An invisible character" }, codePoint(this.character));
  }

  ignoreEvent() {
    return false;
  }
}

/** @param {EditorView} view */
function findUnseen({ visibleRanges, state }) {
  return Decoration.set(visibleRanges.flatMap(({ from, to }) =>
    Array.from(unseenIn(state.sliceDoc(from, to)), ({ character, index }) =>
      Decoration.replace({ widget: new Unseen(character) }).range(from + index, from + index + character.length))));
}

export const unseenMarks = ViewPlugin.define((view) => ({
  marks: findUnseen(view),
  update({ docChanged, viewportChanged }) {
    if (docChanged || viewportChanged) this.marks = findUnseen(view);
  },
}), { decorations: ({ marks }) => marks });
