// Making a tool of a draft.
import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { act, button, field, instead, notice, submitButton } from "./ui.js";

/**
 * @param {import("./drafts.js").Draft} draft
 * @param {() => void} changed
 * @param {(save: {name: string, description: string}) => void} run
 */
export function saveForm(draft, changed, run) {
  const name = h("input", {
    required: true, maxlength: "58", pattern: "[A-Za-z0-9][A-Za-z0-9_]*", title: "Letters, digits and underscores",
    placeholder: "open_bugs", autocomplete: "off", spellcheck: "false", value: draft.save?.name,
  });
  const description = h("input", {
    required: true, placeholder: "What it does, in the words that a search would use", autocomplete: "off",
    value: draft.save?.description,
  });
  const wanted = () => ({ name: name.value, description: description.value });
  const question = h("div", { class: "stack" });
  const go = () => {
    fill(question);
    run(wanted());
  };

  async function submit() {
    /** @type {{scripts: SavedScript[]}} */
    const { scripts } = await request("GET", "scripts");
    const taken = scripts.find((script) => [script.name, script.tool].includes(name.value));
    if (!taken) return go();
    fill(question, notice("warn", h("span", {}, `You have a script named ${taken.name} already.`),
      button("Run and replace it", go, "small danger")));
  }

  const fields = h("fieldset", { class: "filters" },
    field("Description", description), field("Name", name), submitButton("Run and save"));
  /** @type {HTMLElement} */
  const form = h("form", {
    class: "stack",
    onsubmit: instead(() => act(form, submit)),
    oninput: () => {
      draft.save = wanted();
      fill(question);
      changed();
    },
  },
    h("small", {}, "Saving runs the script again, writes included. If it succeeds, it becomes your tool, ",
      "and its input shows what the arguments are."),
    fields, question,
  );
  return {
    element: h("details", { class: "part save", open: Boolean(draft.save) }, h("summary", {}, "Save as a tool"), form),
    /** @param {boolean} busy */
    setBusy(busy) {
      fields.disabled = busy;
      if (busy) fill(question);
    },
  };
}
