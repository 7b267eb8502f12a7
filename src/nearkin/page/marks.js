// Marks stretches of a text. Their places count code points, as Python does.

import { h } from "./dom.js";

/** Past this many changed words, two texts have too little in common for marks to help. */
const MOST_EDITS = 1500;
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}])[\p{L}\p{N}\p{M}])+|\s+|./gsu;

/** `marks` are [start, stop, term], and `passages` [start, stop]. */
export function marked(text, marks, passages = []) {
  const characters = Array.from(text);
  const terms = new Array(characters.length);
  const shared = new Uint8Array(characters.length);
  for (const [start, stop, term] of marks ?? []) terms.fill(term, start, stop);
  for (const [start, stop] of passages) shared.fill(1, start, stop);
  const words = (start, stop) =>
    runs(terms, start, stop, (from, to) => {
      const piece = characters.slice(from, to).join("");
      return terms[from] === undefined ? piece : h("mark", { "data-term": terms[from] }, piece);
    });
  return runs(shared, 0, shared.length, (start, stop) =>
    shared[start] ? h("span.passage", words(start, stop)) : words(start, stop),
  );
}

function runs(values, start, stop, draw) {
  const drawn = [];
  for (let end = start; start < stop; start = end) {
    while (end < stop && values[end] === values[start]) end++;
    drawn.push(draw(start, end));
  }
  return drawn;
}

/** Both texts, with the words that only one has marked. Null if they are too unlike for that. */
export function differences(left, right) {
  const pieces = [left, right].map((text) => text.match(WORD) ?? []);
  const words = pieces.map((own) => own.filter((piece) => piece.trim()));
  const changed = edits(...words);
  return (
    changed &&
    pieces.map((own, side) => {
      let word = 0;
      const flags = own.map((piece) =>
        piece.trim() ? changed[side][word++] : changed[side][word - 1] & changed[side][word],
      );
      return runs(flags, 0, own.length, (start, stop) => {
        const piece = own.slice(start, stop).join("");
        return flags[start] ? h(side ? "ins" : "del", piece) : piece;
      });
    })
  );
}

/** Which items of each list are outside their longest common subsequence (Myers, 1986). */
function edits(a, b) {
  const trace = [];
  const reach = (d, k) => trace[d][k + d];
  const inserts = (d, k) => k === -d || (k !== d && reach(d - 1, k - 1) < reach(d - 1, k + 1));
  for (let d = 0; d <= MOST_EDITS; d++) {
    trace.push(new Int32Array(2 * d + 1));
    for (let k = -d; k <= d; k += 2) {
      let x = d && (inserts(d, k) ? reach(d - 1, k + 1) : reach(d - 1, k - 1) + 1);
      while (x < a.length && x - k < b.length && a[x] === b[x - k]) x++;
      trace[d][k + d] = x;
      if (x < a.length || x - k < b.length) continue;
      const changed = [new Uint8Array(a.length), new Uint8Array(b.length)];
      for (; d > 0; d--) {
        const inserted = inserts(d, k);
        k += inserted ? 1 : -1;
        changed[+inserted][reach(d - 1, k) - (inserted ? k : 0)] = 1;
      }
      return changed;
    }
  }
  return null;
}
