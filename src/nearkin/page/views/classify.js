import { remember } from "../address.js";
import { ask, pause, region } from "../api.js";
import { choice, h, state } from "../dom.js";
import { drawLabel } from "../draw/classify.js";
import { textOrFile } from "./compare.js";

export function classifyView({ collection, query, left }) {
  const names = collection.fields.filter((own) => own.values.length > 1 || /^label$/i.test(own.name)).map((own) => own.name);
  const result = region(left, "Learning from the examples");
  const entry = textOrFile(collection.images ? "Image" : "Text", query.get("text") ?? "", classify);
  const wanted = collection.images ? "Drop an image" : collection.vectors ? "Paste a vector's numbers" : "Paste a text";
  if (collection.images) Object.assign(entry.box, { readOnly: true, placeholder: wanted });
  let label = query.get("label") ?? names.find((name) => /^label$/i.test(name)) ?? names[0];

  function classify() {
    result.show(async (signal) => {
      await pause(200, signal);
      remember({ text: entry.box.value, label });
      if (!entry.filled()) {
        const from = label ? `the column ${label}` : "the subfolders that the documents lie in";
        return state(`${wanted} to label it`, h("p", `The labels are learned from ${from}.`));
      }
      const value = await entry.value();
      const typed = () => (collection.vectors ? value.trim().split(/[\s,]+/).map(Number) : value);
      const body = { new: typeof value === "string" ? [typed()] : value, label, explain: true };
      const view = await ask("views/classify", body, signal);
      return drawLabel(view.rows[0], view.cards);
    });
  }

  function choose(name) {
    label = name;
    classify();
  }
  // Files among tables and feeds have their paths too, and may lie in subfolders.
  if (!label && !collection.fields.some((own) => own.name === "path")) {
    return state("There are no labels", h("p", "Classify learns from a column of labels, or from subfolders."));
  }
  classify();
  return [
    h("div.controls", h("h1", "Classify"), label && choice("Labels from", names, label, choose)),
    entry.element,
    result,
  ];
}
