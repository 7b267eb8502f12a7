import { counted, figure, h, scoreText } from "../dom.js";
import { pair, shares } from "./cards.js";

const LISTED_TERMS = 12;

export function drawCompare(view) {
  const [a, b] = view.cards;
  const rest = view.terms.slice(LISTED_TERMS);
  const terms = view.terms.slice(0, LISTED_TERMS);
  if (rest.length) {
    terms.push([`${rest.length} more`, view.score - terms.reduce((sum, own) => sum + own[1], 0)]);
  }
  return h(
    "div.comparison",
    h(
      "div.panel.verdict",
      h("div", figure(scoreText(view.score), "cosine"), figure(`${view.angle.toFixed(1)}°`, "angle")),
      arrows(view.angle),
      h(
        "div",
        h("h3", "Each term's share of the score"),
        terms.length ? shares(terms, a) : h("p.note", "There are no shared terms to show."),
      ),
    ),
    !a.image &&
      h(
        "p.legend",
        h("mark", "shared term"),
        h("span.passage", counted(view.passages.length, "shared passage")),
      ),
    pair(a, b, ["A", "B"], a.image ? null : view.passages, view.terms),
  );
}

/** Two unit vectors at their true angle. */
function arrows(degrees) {
  const point = (angle, radius) => [
    radius * Math.cos((angle * Math.PI) / 180),
    -radius * Math.sin((angle * Math.PI) / 180),
  ];
  const arc = (angle, radius) => `M${radius} 0A${radius} ${radius} 0 0 0 ${point(angle, radius)}`;
  const arrow = (name, angle, label) => {
    const [x, y] = point(label, 113);
    return h(
      `g.${name.toLowerCase()}`,
      h("path.arrow", { d: "M0 0H100m-9 -5l9 5l-9 5", transform: `rotate(${-angle})` }),
      h("text", { x, y }, name),
    );
  };
  const wide = degrees > 90;
  return h(
    "svg.vectors",
    {
      viewBox: wide ? "-125 -125 250 145" : "-15 -125 140 145",
      role: "img",
      "aria-label": `Two vectors, ${degrees.toFixed(1)} degrees apart`,
    },
    h("path.guide", { d: `${arc(wide ? 180 : 90, 100)}L0 0` }),
    h("path.wedge", { d: `${arc(degrees, 46)}L0 0Z` }),
    arrow("A", 0, -2),
    arrow("B", degrees, Math.max(degrees, 7)),
  );
}
