// Documents, alone and in pairs.

import { bar, h, number } from "../dom.js";
import { differences, marked } from "../marks.js";

/** What only the served page can do. A report leaves these as they are. */
export const live = { address: null, loadImage: null };

const HEADLINE = 140;

/** A term as marks have it: without the name of its column. */
const bare = (term) => term.split(":").at(-1);

export function headline(card) {
  const line = card.title || card.text?.trim().replace(/\s+/g, " ") || "(blank)";
  return line.length > HEADLINE ? `${Array.from(line).slice(0, HEADLINE).join("")}…` : line;
}

export function linked(card, content = headline(card)) {
  return h(live.address ? "a" : "span", { href: live.address?.(card), dir: "auto" }, content);
}

export function picture(card) {
  const image = h("img", { alt: card.title });
  if (typeof card.image === "string") image.src = card.image;
  else live.loadImage?.(image, card.id);
  return h("span.picture", image);
}

export function facts(card, ...more) {
  const fact = ([name, value]) =>
    h(
      "span",
      h("i", name),
      " ",
      /^https?:\/\/\S+$/.test(value)
        ? h("a", { href: value, rel: "noopener noreferrer", target: "_blank" }, value)
        : h("bdi", value),
    );
  const id = card.id !== "" && card.id !== card.title && fact(["id", String(card.id)]);
  return h("p.facts", id, (card.fields ?? []).map(fact), more);
}

/** A line that names a document. */
export const brief = (card) => h("span.brief", card.image && picture(card), h("bdi", headline(card)));

export function whole(card, role, content = card.text) {
  return h(
    "section.document",
    role && h("h3", role),
    facts(card),
    card.image ? picture(card) : h("div.text", { dir: "auto", tabindex: 0 }, content),
    card.cut && h("p.note", `Only the first ${number(card.text.length)} characters are shown.`),
  );
}

/** Side by side, with their differences marked, or else these `passages` and `terms`. */
export function pair(left, right, roles, passages, terms = []) {
  const shared = new Set(terms.map(([term]) => bare(term)));
  const texts = passages
    ? [left, right].map((card, side) =>
        marked(
          card.text,
          card.marks?.filter((mark) => shared.has(mark[2])),
          passages.map((own) => own.slice(2 * side)),
        ),
      )
    : !left.image && differences(left.text, right.text);
  const sides = h("div.sides", whole(left, roles[0], texts?.[0]), whole(right, roles[1], texts?.[1]));
  requestAnimationFrame(() => {
    for (const text of sides.querySelectorAll(".text")) {
      const first = text.querySelector("ins, del, .passage");
      if (first) text.scrollTop = first.offsetTop - text.clientHeight / 2;
    }
  });
  const same = left.cut || right.cut ? "The parts shown are the same." : "The texts are the same.";
  return [sides, !passages && left.text === right.text && !left.image && h("p.note", same)];
}

/** [term, share] as bars. A stem is shown as `card` has it, and pointing at it lights its marks. */
export function shares(terms, card) {
  const largest = terms.reduce((most, [, share]) => Math.max(most, Math.abs(share)), 0);
  const characters = Array.from(card.text ?? "");
  function written(term) {
    const mark = card.marks?.find((own) => own[2] === term);
    const word = mark && characters.slice(mark[0], mark[1]).join("").toLowerCase();
    return word?.[0] === term[0] && term.length > 3 ? word : term;
  }
  const light = (term) => () => {
    for (const mark of document.querySelectorAll("mark")) {
      mark.classList.toggle("lit", mark.dataset.term === term);
    }
  };
  const row = ([term, share]) =>
    h(
      "li",
      { onpointerenter: light(bare(term)), onpointerleave: light(null) },
      h("bdi", written(term)),
      bar(share / largest),
      h("span", share.toFixed(3)),
    );
  return h("ul.shares", terms.map(row));
}

export const shareList = (terms) => terms.map(({ term, share }) => [term, share]);

export function cutNote(shown, total, what) {
  const rest = "A .csv or .jsonl file holds them all.";
  return shown < total && h("p.note", `These are ${what} ${number(shown)} of ${number(total)}. ${rest}`);
}
