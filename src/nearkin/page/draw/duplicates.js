import { counted, figure, h, lazily, number, paged, scoreBadge } from "../dom.js";
import { brief, cutNote, pair } from "./cards.js";

const LISTED_COPIES = 3;

/** A bar for each of `steps`, in hundredths. Those from `threshold` up are filled. */
export function histogram(steps, counts) {
  const most = Math.max(...counts, 1);
  const bars = steps.map((step, i) =>
    h("span", { "--height": Math.sqrt(counts[i] / most), title: `${number(counts[i])} at ${step / 100}` }),
  );
  const every = steps.length > 40 ? 10 : steps.length > 10 ? 5 : 1;
  const ticks = steps.map((step) => h("span", step % every === 0 && (step / 100).toFixed(2)));
  const plot = h("div.plot", h("div.bars", { "aria-hidden": "true" }, bars));
  const axis = h("div.ticks", { "aria-hidden": "true" }, ticks);
  const caption = h("small", `Duplicates by score, on a square-root scale up to ${number(most)}`);
  return {
    plot,
    element: h("div.histogram", { "--steps": steps.length }, plot, axis, caption),
    follow: (threshold) => bars.forEach((own, i) => own.classList.toggle("in", steps[i] >= threshold)),
  };
}

/** From rows of `id`, `kept` and `score` to groups, the largest first. */
export function grouped(rows) {
  const groups = Map.groupBy(rows, (row) => row.kept);
  return Array.from(groups.values()).sort((a, b) => b.length - a.length || a[0].kept - b[0].kept);
}

export function tally(documents, duplicates, groups) {
  return [
    figure(number(duplicates), duplicates === 1 ? "duplicate" : "duplicates"),
    groups != null && figure(number(groups), groups === 1 ? "group" : "groups"),
    figure(number(documents - duplicates), `of ${number(documents)} remain`),
  ];
}

/** `cardOf` gives a row's card, or a promise of it. */
export function drawGroups(groups, cardOf) {
  if (!groups.length) return h("p.note", "No document repeats an earlier one at this threshold.");
  const named = (which) => {
    const holder = h("span.brief", "…");
    Promise.resolve(cardOf(which)).then((card) => card && holder.replaceWith(brief(card)));
    return holder;
  };
  const copy = (open) => (row, place) =>
    h(
      "li",
      lazily(
        [named(row.id), scoreBadge(row.score)],
        async () => {
          const cards = await Promise.all([row.kept, row.id].map(cardOf));
          return cards.every(Boolean) ? pair(...cards, ["Kept", "Duplicate"]) : "It has been removed.";
        },
        open && place === 0,
      ),
    );
  const group = (rows, place) =>
    h(
      "li.panel.group",
      h("h2", h("span.tag", "kept"), named(rows[0].kept), h("small", counted(rows.length, "copy", "copies"))),
      paged("ul.rows", rows, copy(place === 0), LISTED_COPIES + (rows.length > 50) * 2),
    );
  return paged("ul.stack", groups, group);
}

/** One run of dedup. */
export function drawDuplicates(view) {
  const lowest = Math.min(...view.histogram.flatMap((count, step) => (count ? [step] : [])), 90);
  const counts = view.histogram.slice(lowest);
  const chart = histogram(counts.map((_, i) => lowest + i), counts);
  const groups = grouped(view.rows);
  const complete = view.rows.length === view.total;
  chart.follow(0);
  return h(
    "div.spaced",
    h(
      "div.panel",
      h("div.figures", tally(view.documents, view.total, complete ? groups.length : null)),
      view.total > 0 && chart.element,
    ),
    drawGroups(groups, (place) => view.cards[place]),
    cutNote(view.rows.length, view.total, "the largest groups'"),
  );
}
