import { choice, counted, fill, h, lazily, number, paged } from "../dom.js";
import { headline, linked, picture } from "./cards.js";

const PER_SECTION = 6;

/** `settings` has the `order` and the `section`. `onchange` hears of new ones. */
export function drawStories(view, settings = {}, onchange = () => {}) {
  const sizes = Map.groupBy(view.stories, (story) => story.section);
  const sections = Array.from(sizes.keys()).filter(Boolean);
  const dated = view.stories.some((story) => story.last);
  const page = h("div");
  const controls = h("div.controls");

  function show(changes) {
    const { order = "largest", section = "" } = Object.assign(settings, changes);
    const stories = view.stories.filter((story) => !section || story.section === section);
    if (order === "newest") stories.sort((a, b) => (b.last ?? "").localeCompare(a.last ?? ""));
    const draw = (story) => drawStory(story, view.cards);
    const part = ([name, own]) =>
      h("section", h("h2.section", { dir: "auto" }, name || "Other"), paged("div.stories", own, draw, PER_SECTION));
    fill(
      page,
      sections.length && !section
        ? paged("div", Array.from(Map.groupBy(stories, (story) => story.section)), part, 8)
        : paged("div.stories", stories, draw, 24),
    );
    if (changes) onchange(settings);
  }

  fill(
    controls,
    h("p.note", `${counted(view.total, "story", "stories")} in ${counted(view.documents, "document")}`),
    dated && choice("Order", [["largest", "Largest first"], ["newest", "Newest first"]], settings.order, (order) => show({ order })),
    sections.length > 0 &&
      choice("Section", [["", "All"], ...sections.sort()], settings.section, (section) => show({ section })),
  );
  show();
  const cut = view.stories.length < view.total;
  return [controls, page, cut && h("p.note", `These are the ${number(view.stories.length)} largest or newest.`)];
}

function drawStory(story, cards) {
  const members = story.members.map((place) => cards[place]);
  const [lead] = members;
  const others = story.source_count - story.sources.length;
  const sources = story.sources.join(" · ") + (others ? ` and ${number(others)} more` : "");
  const list = () => [
    h("ul.members", members.map((card) => h("li", card.image && picture(card), linked(card)))),
    story.size > members.length && h("p.note", `and ${number(story.size - members.length)} more`),
  ];
  return h(
    "article.story",
    h("p.dateline", h("b", counted(story.size, "document")), story.first && period(story)),
    lead.image && picture(lead),
    h("h3", linked(lead, lead.title ? headline(lead) : story.headline)),
    lead.title && lead.text && h("p.lede", { dir: "auto" }, lead.text),
    h("p.keywords", story.keywords.map((word) => h("bdi.tag", word))),
    sources && h("p.note", { dir: "auto" }, sources),
    story.size > 1 && lazily("Coverage", list),
  );
}

function period({ first, last }) {
  const format = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
  const [from, to] = [first, last].map((own) => new Date(own));
  return h("time", { datetime: last }, Number.isNaN(from - to) ? last : format.formatRange(from, to));
}
