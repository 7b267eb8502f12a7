// Every view has an address, after the #, so that what was typed is in no server's log.

/** A text that is longer than this is left out of the address. */
const LONGEST = 4000;

export function address(view, settings = {}) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(settings)) {
    for (const value of [values ?? []].flat().map(String)) {
      if (value && value.length <= LONGEST) query.append(name, value);
    }
  }
  return `#/${view}${query.size ? `?${query}` : ""}`;
}

export function current() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view, query: new URLSearchParams(query) };
}

/** Makes the address say what the view now shows, without a step in the history. */
export function remember(settings) {
  history.replaceState(null, "", address(current().view, settings));
}
