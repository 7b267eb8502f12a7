// The results of pairs and match.

import { figure, fill, h, lazily, number, paged, percent, scoreBadge } from "../dom.js";
import { brief, cutNote, headline, pair, shareList, shares, whole } from "./cards.js";

/** Below this, what two texts share says more than how they differ. */
const ALIKE = 0.8;

export function drawLinks(view) {
  const list = h("div");
  const draw = (row, place) => {
    const [left, right] = [row.left, row.right].map((own) => view.cards[own]);
    const summary = [
      brief(left),
      right ? [brief(right), scoreBadge(row.score)] : [h("span.brief.note", "no match"), h("span.score")],
    ];
    return h("li", lazily(summary, () => (right ? evidence(row, left, right) : whole(left)), place === 0));
  };
  function show(words) {
    const has = (card) => card && `${card.id} ${headline(card)}`.toLowerCase().includes(words);
    const rows = view.rows.filter((row) => has(view.cards[row.left]) || has(view.cards[row.right]));
    fill(list, rows.length ? paged("ul.rows.panel", rows, draw, 50) : h("p.note", "There are no pairs to show."));
  }
  show("");
  const filter = h("input", {
    type: "search",
    placeholder: "Filter by title or id",
    "aria-label": "Filter by title or id",
    oninput: () => show(filter.value.trim().toLowerCase()),
  });
  return [
    h(
      "div.panel.figures",
      figure(number(view.linked), view.kind === "match" ? "linked" : view.linked === 1 ? "pair" : "pairs"),
      view.kind === "match" && figure(number(view.total - view.linked), "without a match"),
      filter,
    ),
    list,
    cutNote(view.rows.length, view.total, "the best"),
  ];
}

function evidence(row, left, right) {
  const passages = row.passages?.map((own) => [own.left_start, own.left_end, own.right_start, own.right_end]);
  const terms = shareList(row.terms ?? []);
  const roles = ["left", "right"].map((side) => {
    const name = side === "left" ? "Left" : "Right";
    return row.words ? `${name}: ${percent(row[`${side}_share`])} in shared passages` : name;
  });
  return [
    row.margin != null && h("p.note", `${row.margin.toFixed(3)} ahead of the runner-up.`),
    pair(left, right, roles, passages ?? (row.score < ALIKE && terms.length ? [] : null), terms),
    terms.length > 0 && h("div.columns", shares(terms, left)),
  ];
}
