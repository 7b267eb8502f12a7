import { remember } from "../address.js";
import { ask, notices, region } from "../api.js";
import { h } from "../dom.js";
import { drawStories } from "../draw/stories.js";

export function storiesView({ collection, query, left }) {
  const page = region(left, "Grouping the documents into stories");
  page.show(async (signal) => {
    collection.stories ??= await ask("views/cluster", {}, signal);
    return [drawStories(collection.stories, Object.fromEntries(query), remember), notices(collection.stories)];
  });
  return [h("h1", "Stories"), page];
}
