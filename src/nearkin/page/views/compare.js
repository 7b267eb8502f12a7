import { remember } from "../address.js";
import { ask, encoded, notices, pause, region } from "../api.js";
import { choice, h, state } from "../dom.js";
import { drawCompare } from "../draw/compare.js";
import { accepting, chooser } from "../files.js";

const WAYS = ["topic", "wording", "spelling", "counts"];

/** A box for a text, which may hold a file instead. */
export function textOrFile(name, text, onchange) {
  const box = h("textarea", { dir: "auto", rows: 6, "aria-label": name, oninput: () => take([]) }, text);
  let file;
  function take([dropped]) {
    file = dropped;
    if (file) box.value = "";
    box.placeholder = file ? `The file ${file.name}` : "Paste a text, or drop a file";
    onchange();
  }
  box.placeholder = "Paste a text, or drop a file";
  return {
    box,
    element: accepting(h("div.entry", h("div.controls", h("h2", name), chooser("Choose a file", take)), box), take),
    name: () => file?.name ?? "",
    filled: () => Boolean(file || box.value.trim()),
    value: () => (file ? encoded(file) : box.value),
  };
}

export function compareView({ collection, query, left }) {
  const ways = collection.by === "meaning" ? [...WAYS, "meaning"] : WAYS;
  const result = region(left, "Comparing");
  const sides = ["A", "B"].map((name) => textOrFile(name, query.get(name.toLowerCase()) ?? "", compare));
  let [by, stored] = [query.get("by"), query.get("of")];

  function compare() {
    result.show(async (signal) => {
      await pause(150, signal);
      if (stored) {
        const [card] = (await ask("views/documents", { ids: [stored] }, signal)).cards;
        [sides[0].box.value, stored] = [card?.text ?? "", null];
      }
      remember({ a: sides[0].box.value, b: sides[1].box.value, by });
      if (!sides.every((side) => side.filled())) {
        return state("Give two texts or files", h("p", "You will see how alike they are, and why."));
      }
      const [a, b] = await Promise.all(sides.map((side) => side.value()));
      const view = await ask("views/compare", { a, b, by }, signal);
      view.cards.forEach((card, i) => (card.id = sides[i].name()));
      return [notices(view), drawCompare(view)];
    });
  }

  function choose(way) {
    by = way;
    compare();
  }
  compare();
  return [
    h("div.controls", h("h1", "Compare"), choice("Alike by", ways, by, choose)),
    h("div.sides", sides.map((side) => side.element)),
    result,
  ];
}
