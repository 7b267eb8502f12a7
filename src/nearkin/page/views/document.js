import { address } from "../address.js";
import { ask, region } from "../api.js";
import { h, state } from "../dom.js";
import { whole } from "../draw/cards.js";

export function documentView({ query, left }) {
  const id = query.get("id") ?? "";
  const content = region(left, "Loading");
  content.show(async (signal) => {
    const [card] = (await ask("views/documents", { ids: [id] }, signal)).cards;
    if (!card) return state("No such document", h("p", "It may have been removed."));
    const text = card.titled ? card.text.trimStart().slice(card.title.length).trim() : card.text;
    return [
      h("h1", { dir: "auto" }, card.title || `Document ${card.id}`),
      h(
        "div.controls",
        h("a.button", { href: address("search", { like: id }) }, "More like this"),
        !card.image && h("a.button", { href: address("compare", { of: id }) }, "Compare it"),
      ),
      whole(card, null, text),
    ];
  });
  return h("div.narrow.reading", content);
}
