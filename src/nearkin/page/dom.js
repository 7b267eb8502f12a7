// Builds elements. Strings only ever become text nodes, so no document's markup is run.

const SVG_TAGS = new Set(["svg", "path", "line", "circle", "text", "g"]);

/** `h("a.button", {href, onclick}, "Open")`. Children that are null or false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) fragment.append(child);
  }
  element.replaceChildren(fragment);
  return element;
}

export const number = (count) => count.toLocaleString("en");
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const counted = (count, noun, plural = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : plural}`;

/** Three decimals, in which only equal vectors show as 1. */
export const scoreText = (score) => (score === 1 ? 1 : Math.min(score, 0.999)).toFixed(3);

export const bar = (share) => h("span.bar", { "--share": Math.min(Math.abs(share), 1) });
export const scoreBadge = (score) => h("span.score", { title: "Score" }, bar(score), scoreText(score));

/** What stands in place of content. */
export const state = (title, ...more) => h("div.state", h("h2", title), more);

export const figure = (value, label) => h("div.figure", h("strong", value), h("span", label));

/** The items, `step` at a time. */
export function paged(selector, items, draw, step = 20) {
  const list = h(selector);
  const more = h("button.more", { type: "button", onclick: () => extend()?.focus() });
  function extend() {
    const from = list.childElementCount;
    const added = items.slice(from, from + step).map((item, i) => draw(item, from + i));
    list.append(...added);
    more.hidden = list.childElementCount >= items.length;
    more.textContent = `Show more (${number(items.length - list.childElementCount)} left)`;
    return added[0]?.querySelector("summary, a");
  }
  extend();
  return [list, more];
}

/** A disclosure whose content is made when it is first opened. */
export function lazily(summary, content, open = false) {
  const details = h("details", { open }, h("summary", summary));
  const make = async () => details.append(...h("div", await content()).childNodes);
  if (open) make();
  else details.addEventListener("toggle", make, { once: true });
  return details;
}

export function choice(label, options, value, onchange) {
  const entries = options.map((own) => (Array.isArray(own) ? own : [own, own]));
  const select = h(
    "select",
    { onchange: () => onchange(select.value) },
    entries.map(([own, name]) => h("option", { value: own, selected: own === value }, name)),
  );
  return h("label.choice", h("span", label), select);
}

export function masthead(...children) {
  const root = document.documentElement;
  const isDark = () => getComputedStyle(root).colorScheme === "dark";
  const remembered = (use) => {
    try {
      use(localStorage);
    } catch {
      // Storage is closed to a file in a sandbox, and the choice then lasts for this visit.
    }
  };
  remembered((storage) => (root.dataset.theme = storage.getItem("theme") ?? ""));
  function toggle() {
    root.dataset.theme = isDark() ? "light" : "dark";
    remembered((storage) => storage.setItem("theme", root.dataset.theme));
  }
  const icon = (...shapes) => h("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, shapes);
  return h(
    "header.masthead",
    h("span.brand", icon(h("path", { d: "M14 3 4 20l18-6" })), "nearkin"),
    children,
    h(
      "button.theme",
      { type: "button", "aria-label": "Switch between light and dark", onclick: toggle },
      icon(h("circle", { cx: 12, cy: 12, r: 8 }), h("path", { d: "M12 4a8 8 0 0 1 0 16z" })),
    ),
  );
}
