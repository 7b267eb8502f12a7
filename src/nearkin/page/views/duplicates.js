import { remember } from "../address.js";
import { ask, notices, region, request } from "../api.js";
import { choice, fill, h } from "../dom.js";
import { drawDuplicates, drawGroups, grouped, histogram, tally } from "../draw/duplicates.js";

const FORMATS = [["csv", "CSV"], ["xlsx", "Excel"], ["jsonl", "JSON Lines"], ["parquet", "Parquet"]];
const PIXELS = "pixels";

export function duplicatesView({ collection, query, left }) {
  const ways = collection.images
    ? [[PIXELS, "the same picture"], "looks"]
    : ["wording", "spelling", "topic", ...(collection.by === "meaning" ? ["meaning"] : [])];
  const settings = Object.fromEntries(query);
  const result = region(left, "Comparing every document with every other");
  const byPixels = () => collection.images && settings.by !== "looks";
  const options = () => ({ by: byPixels() ? null : settings.by, column: settings.column || null });

  function load(changes) {
    remember(Object.assign(settings, changes));
    result.show(async (signal) => {
      if (byPixels()) {
        const view = await ask("views/dedup", {}, signal);
        return [drawDuplicates(view), download(collection, left, options)];
      }
      const body = { ...options(), lowest: Number(settings.lowest ?? 0.7) };
      const key = JSON.stringify(body);
      if (collection.sweep?.key !== key) collection.sweep = { key, ...(await ask("views/sweep", body, signal)) };
      const threshold = () => Number(settings.threshold);
      const keep = download(collection, left, () => ({ ...options(), threshold: threshold() }));
      return [notices(collection.sweep), drawSweep(collection.sweep, settings, keep)];
    });
  }

  load({});
  const setting = (label, name, values, value) => choice(label, values, settings[name] ?? value, (own) => load({ [name]: own }));
  return [
    h(
      "div.controls",
      h("h1", "Duplicates"),
      !collection.files && !collection.vectors && setting("Column", "column", [["", "the text"], ...collection.fields.map((own) => own.name)]),
      !collection.vectors && setting("Alike by", "by", ways),
      !collection.images && setting("Down to", "lowest", ["0.9", "0.7", "0.5", "0.3"], "0.7"),
    ),
    result,
  ];
}

/** The server has worked out every step, so a drag only picks the rows that hold at one. */
function drawSweep(view, settings, keep) {
  const { steps } = view;
  const rows = view.rows.map(([id, kept, score, first, last]) => ({ id, kept, score, first, last }));
  const at = (step) => rows.filter((row) => row.first <= step && step <= row.last);
  // How many more documents go at each step than at the one above it.
  const gains = new Array(101).fill(0);
  for (const { first, last } of rows) {
    gains[last]++;
    if (first > steps[0]) gains[steps[steps.indexOf(first) - 1]]--;
  }
  const chart = histogram(steps, steps.map((step) => Math.max(gains[step], 0)));
  const [figures, groups, shown] = [h("div.figures", { role: "status" }), h("div"), h("output")];
  const cardOf = cardFetcher(view.ids);
  const wanted = settings.threshold ? 100 * settings.threshold : view.default;
  const slider = h("input", {
    type: "range",
    "aria-label": "Threshold",
    max: steps.length - 1,
    value: Math.max(steps.findLastIndex((step) => step <= wanted + 0.5), 0),
    oninput: follow,
    onchange: () => remember(settings),
  });

  function follow() {
    const step = steps[slider.value];
    const found = at(step);
    const all = grouped(found);
    slider.ariaValueText = shown.value = settings.threshold = (step / 100).toFixed(2);
    chart.follow(step);
    fill(figures, h("div.figure", h("strong", shown), h("span", "threshold")), tally(view.documents, found.length, all.length));
    fill(groups, drawGroups(all, cardOf));
  }

  chart.plot.append(slider);
  follow();
  return [h("div.panel", h("div.controls", figures, keep), chart.element), groups];
}

/** Cards that are wanted at one time come in one request, and each only once. */
function cardFetcher(ids) {
  const known = new Map();
  let batch = null;
  return (place) => {
    if (!known.has(place)) {
      const { wanted, reply } = (batch ??= nextBatch());
      const position = wanted.push(ids[place]) - 1;
      const card = reply.then(({ cards }) => cards[position], () => void known.delete(place));
      known.set(place, card);
    }
    return known.get(place);
  };

  function nextBatch() {
    const wanted = [];
    const reply = Promise.resolve().then(() => {
      batch = null;
      return ask("views/documents", { ids: wanted });
    });
    return { wanted, reply };
  }
}

function download(collection, left, options) {
  const outcome = region(left, "Writing");
  let format = collection.files ? "txt" : "csv";
  async function save(signal) {
    const response = await request("keep", { body: { ...options(), format }, signal });
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: `remaining.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  const label = collection.files ? "Download the list of what remains" : "Download what remains";
  return h(
    "div.download",
    !collection.files && choice("As", FORMATS, format, (own) => (format = own)),
    h("button.primary", { type: "button", onclick: () => outcome.show(save) }, label),
    outcome,
  );
}
