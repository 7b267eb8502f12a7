// The served page: its frame, and which view an address shows.

import { address, current } from "./address.js";
import { ask, region, request } from "./api.js";
import { counted, fill, h, masthead, state } from "./dom.js";
import { live } from "./draw/cards.js";
import { addView } from "./files.js";
import { classifyView } from "./views/classify.js";
import { compareView } from "./views/compare.js";
import { documentView } from "./views/document.js";
import { duplicatesView } from "./views/duplicates.js";
import { searchView } from "./views/search.js";
import { storiesView } from "./views/stories.js";

const TABS = new Map([
  ["search", ["Search", searchView]],
  ["compare", ["Compare", compareView]],
  ["duplicates", ["Duplicates", duplicatesView]],
  ["stories", ["Stories", storiesView]],
  ["classify", ["Classify", classifyView]],
]);
const VIEWS = new Map([...TABS, ["document", ["Document", documentView]], ["add", ["Add files", addView]]]);
const UNAUTHORIZED = 401;

const tabs = h("nav", { "aria-label": "Views" });
const served = h("span.served");
const content = region(new AbortController().signal, "Loading");
let leaving = new AbortController();
let collection;

function show(said) {
  leaving.abort();
  const { signal: left } = (leaving = new AbortController());
  const token = location.hash.match(/^#token=(.+)/);
  if (token) {
    sessionStorage.setItem("token", decodeURIComponent(token[1]));
    history.replaceState(null, "", address("search"));
  }
  return content.show(async (signal) => {
    try {
      // Views keep their results in `collection`, for as long as nobody changes the documents.
      const latest = await ask("views/collection", undefined, signal);
      if (latest.contents !== collection?.contents) collection = latest;
    } catch (error) {
      if (error.status === UNAUTHORIZED) return tokenForm();
      throw error;
    }
    const { view, query } = current();
    const name = VIEWS.has(view) ? view : "search";
    const [title, draw] = VIEWS.get(name);
    frame(name, title);
    const context = { collection, query, left, refresh };
    if (name !== "compare" && (!collection.documents || name === "add")) {
      if (collection.writable) return addView(context);
      return state("Nothing to show", h("p", "The source is read-only, or has no documents yet."));
    }
    return [said, draw(context)];
  });
}

async function refresh(said) {
  if (current().view === "add") history.pushState(null, "", address("search"));
  await show(said);
}

function frame(name, title) {
  document.title = [title, collection.name, "nearkin"].filter(Boolean).join(" · ");
  if (!tabs.childElementCount) {
    fill(tabs, Array.from(TABS, ([own, [label]]) => h("a", { href: address(own) }, label)));
  }
  for (const tab of tabs.children) tab.ariaCurrent = tab.hash === address(name) ? "page" : null;
  fill(
    served,
    h("bdi", collection.name),
    h("span", counted(collection.documents, collection.images ? "image" : "document")),
    collection.writable && h("a", { href: address("add") }, "Add files"),
  );
}

function tokenForm() {
  const input = h("input", { type: "password", "aria-label": "Token", required: true });
  function submit(event) {
    event.preventDefault();
    sessionStorage.setItem("token", input.value.trim());
    show();
  }
  const form = h("form.controls", { onsubmit: submit }, input, h("button.primary", "Open"));
  return state("This server needs its token", h("p", "Whoever started it can tell you."), form);
}

// An image is fetched once it is in sight, and by script, since it may need the token.
const sighted = new IntersectionObserver((entries) => {
  for (const { target: image } of entries.filter((entry) => entry.isIntersecting)) {
    sighted.unobserve(image);
    image.onload = () => URL.revokeObjectURL(image.src);
    request(`views/image?${new URLSearchParams({ id: image.dataset.id })}`)
      .then(async (response) => (image.src = URL.createObjectURL(await response.blob())))
      .catch((error) => image.replaceWith(h("small", error.message)));
  }
});
live.loadImage = (image, id) => {
  image.dataset.id = id;
  sighted.observe(image);
};
live.address = (card) => address("document", { id: card.id });

// A file that misses its drop zone would replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
addEventListener("keydown", (event) => {
  const box = document.querySelector("input[type=search]");
  if (event.key === "/" && box && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    box.focus();
  }
});
addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));

document.body.prepend(masthead(tabs, served));
fill(document.querySelector("main"), content);
show();
