import { bar, figure, h, lazily, number, paged, percent, scoreBadge, scoreText } from "../dom.js";
import { marked } from "../marks.js";
import { brief, cutNote, linked, shareList, shares, whole } from "./cards.js";

const LISTED_CONFUSIONS = 12;

const labelTag = (label) => h(label == null ? "span.tag.none" : "bdi.tag", String(label ?? "no label"));

/** Why one document has its label. */
export function drawVerdict(row, cards) {
  if (row.label == null) return h("p.note", "It shares nothing with the examples, so it has no label.");
  const example = ({ id, label, score }) =>
    id != null && h("li", labelTag(label), h("span.brief", linked(cards[id])), scoreBadge(score));
  return h(
    "div.sides",
    row.terms?.length > 0 && h("section", h("h3", "Deciding terms"), shares(shareList(row.terms), cards[row.id])),
    row.nearest && h("section", h("h3", "Nearest examples"), h("ul.examples", row.nearest.map(example))),
  );
}

export function drawLabel(row, cards) {
  return h(
    "div.panel.label",
    h("div.figures", figure(String(row.label ?? "No label"), "label"), row.label != null && figure(scoreText(row.score), "score")),
    drawVerdict(row, cards),
    cards[row.id].marks && h("div.text", { dir: "auto" }, marked(cards[row.id].text, cards[row.id].marks)),
  );
}

export function drawClassify(view) {
  const tested = "accuracy" in view;
  const draw = (row) => {
    const card = view.cards[row.id];
    const wrong = tested && row.true !== row.label && h("small", "should be ", labelTag(row.true));
    const summary = [brief(card), wrong, labelTag(row.label), scoreBadge(row.score)];
    return h("li", lazily(summary, () => [whole(card, null, card.text && marked(card.text, card.marks)), drawVerdict(row, view.cards)]));
  };
  return [
    h(
      "div.panel",
      h(
        "div.figures",
        tested && figure(percent(view.accuracy), "right, cross-validated"),
        figure(number(view.total), tested ? "examples" : "documents"),
      ),
      tested ? evaluation(view) : table(["Label", "Documents", ""], view.counts, ([label, count]) => [labelTag(label), number(count), bar(count / view.counts[0][1])]),
    ),
    paged("ul.rows.panel", view.rows, draw, 50),
    cutNote(view.rows.length, view.total, tested ? "the mistakes and then the rest," : "the first"),
  ];
}

function evaluation({ labels, confusion }) {
  const mistakes = confusion.filter((own) => own.true !== own.label).sort((a, b) => b.count - a.count);
  return h(
    "div.sides",
    table(["Label", "Examples", "Precision", "Recall"], labels, (own) => [
      labelTag(own.label),
      number(own.examples),
      percent(own.precision),
      percent(own.recall),
    ]),
    mistakes.length > 0 &&
      table(["True label", "Taken for", "Times"], mistakes.slice(0, LISTED_CONFUSIONS), (own) => [
        labelTag(own.true),
        labelTag(own.label),
        number(own.count),
      ]),
  );
}

function table(headings, rows, cells) {
  return h(
    "table",
    h("thead", h("tr", headings.map((name) => h("th", name)))),
    h("tbody", rows.map((row) => h("tr", cells(row).map((cell) => h("td", cell))))),
  );
}
