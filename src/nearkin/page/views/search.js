import { address, remember } from "../address.js";
import { ask, encoded, notices, pause, region } from "../api.js";
import { choice, counted, fill, h, scoreBadge, state } from "../dom.js";
import { facts, linked, picture } from "../draw/cards.js";
import { accepting, dropZone } from "../files.js";
import { marked } from "../marks.js";

const STEP = 24;
const MOST = 1000;
/** A word that is half typed finds nothing, so the last hits stay for this long. */
const TYPING = 600;

export function searchView({ collection, query, left }) {
  const settings = { q: query.get("q") ?? "", like: query.get("like"), where: query.getAll("where") };
  const results = region(left, "Searching");
  const chips = h("div.chips");
  const count = h("p.note", { role: "status" });
  let file = null;

  const box = h("input.query", {
    type: "search",
    dir: "auto",
    value: settings.q,
    placeholder: `Search ${counted(collection.documents, "document")}${collection.vectors ? " by a vector's numbers" : ""}`,
    "aria-label": "Search",
    oninput: () => search({ q: box.value, like: null }),
    onkeydown: (event) => event.key === "ArrowDown" && results.querySelector("a")?.focus(),
  });
  const takeFile = ([dropped]) => {
    box.value = "";
    search({ q: "", like: null }, dropped);
  };

  function search(changes, dropped = "q" in changes ? null : file, k = STEP) {
    file = dropped;
    remember(Object.assign(settings, changes));
    const without = (condition) => () => search({ where: settings.where.filter((own) => own !== condition) });
    fill(
      chips,
      settings.like && chip(`like ${settings.like}`, () => search({ like: null })),
      file && chip(`like ${file.name}`, () => search({}, null)),
      settings.where.map((condition) => chip(condition, without(condition))),
    );
    return results.show(async (signal) => {
      const body = { k, where: settings.where.length ? settings.where : undefined };
      if (file) body.file = await encoded(file);
      else if (settings.like) body.like = [settings.like];
      else if (settings.q.trim()) body.query = settings.q;
      const browsing = !(body.file || body.like || body.query);
      const view = await ask(browsing ? "views/documents" : "views/search", body, signal);
      if (!view.cards.length && body.query) await pause(TYPING, signal);
      const rows = view.rows ?? view.cards.map((_, id) => ({ id }));
      const more = rows.length === k && k < Math.min(view.total ?? MOST, MOST);
      count.textContent = browsing
        ? counted(view.total, collection.images ? "image" : "document")
        : `${more ? "The best " : ""}${counted(rows.length, "hit")}`;
      if (!rows.length) {
        const hint = settings.where.length ? "Try other words, or fewer filters." : "Try other words.";
        return [notices(view), state("Nothing found", h("p", hint))];
      }
      async function longer() {
        await search({}, file, Math.min(2 * k, MOST));
        results.querySelector(`li:nth-child(${k + 1}) a`)?.focus();
      }
      return [
        notices(view),
        h(collection.images ? "ol.grid" : "ol.hits", rows.map((row) => hit(view.cards[row.id], row.score))),
        more && h("button.more", { type: "button", onclick: longer }, "Show more"),
      ];
    });
  }

  function hit(card, score) {
    const like = address("search", { like: card.id, where: settings.where });
    const badge = score != null && scoreBadge(score);
    if (card.image) {
      return h("li", h("a", { href: like, title: "More like this" }, picture(card)), h("p", linked(card), badge));
    }
    const text = marked(card.text, card.marks);
    return h(
      "li",
      h("h2", linked(card, card.title ? marked(card.title, card.title_marks) : text), badge),
      card.title && card.text && h("p", { dir: "auto" }, text),
      facts(card, h("a", { href: like }, "More like this")),
    );
  }

  search({});
  if (!query.size && matchMedia("(hover)").matches) requestAnimationFrame(() => box.focus());
  const addFilter = (condition) => search({ where: [...new Set([...settings.where, condition])] });
  return h(
    collection.images ? "div.spaced" : "div.narrow",
    h("h1.unseen", "Search"),
    collection.images
      ? dropZone("Drop an image here to find those like it.", "Choose an image", takeFile, { accept: "image/*,.heic" })
      : accepting(box, takeFile),
    h("div.controls", count, chips, !collection.files && filter(collection.fields, addFilter)),
    results,
  );
}

function chip(label, remove) {
  return h("button.chip", { type: "button", onclick: remove, "aria-label": `Remove ${label}` }, h("bdi", label));
}

function filter(fields, add) {
  const relations = [["=", "is"], ["!=", "is not"], [">=", "at least"], ["<=", "at most"]];
  const suggestions = h("datalist", { id: "values" });
  const value = h("input", { type: "text", list: "values", "aria-label": "Value", placeholder: "value" });
  let [field, relation] = [null, "="];
  function choose(name) {
    field = fields.find((own) => own.name === name);
    fill(suggestions, field.values.map((own) => h("option", { value: own })));
  }
  function submit(event) {
    event.preventDefault();
    add(field.name + relation + value.value);
    details.open = false;
    details.firstChild.focus();
    value.value = "";
  }
  if (!fields.length) return null;
  choose((fields.find((own) => own.values.length) ?? fields[0]).name);
  const details = h(
    "details.filter",
    h("summary.button", "Filter"),
    h(
      "form.panel",
      { onsubmit: submit, onkeydown: (event) => event.key === "Escape" && (details.open = false) },
      choice("Field", fields.map((own) => own.name), field.name, choose),
      choice("Relation", relations, relation, (own) => (relation = own)),
      value,
      suggestions,
      h("button.primary", "Apply"),
    ),
  );
  return details;
}
