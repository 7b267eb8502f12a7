"""Seeded collections of any size, with the statistics of real text.

Words follow Zipf's law with a tail that never ends, so the vocabulary keeps growing. Each document
has a topic with words of its own, and its length is log-normal. A crawl also has boilerplate, and
near-copies of documents that may lie anywhere before them.

    python benchmarks/generated.py crawl.jsonl 2000000
"""

import collections
import itertools
import json
import math
import sys

import numpy as np

TOPICS = 2000
#: Of a crawl's documents: the share that has a site's footer, and the share that is a copy.
WITH_BOILERPLATE, COPIED = 0.3, 0.05

_SYLLABLES = np.array([a + b for a in "bcdfghjklmnprstvwz" for b in "aeiou"], object)
_FUNCTION_WORDS = "the of and to a in is that for it was on with as by at from this be an"
_BLOCK = 10_000
_SITES, _FOOTER_WORDS = 1000, 40
_MOST_CHANGED = 0.08


def _spelled(ranks):
    """A word for each rank: commoner ones are shorter."""
    distinct, places = np.unique(ranks, return_inverse=True)
    words, left = np.full(len(distinct), "", object), distinct + len(_SYLLABLES)
    while left.any():
        words[left > 0] += _SYLLABLES[left[left > 0] % len(_SYLLABLES)]
        left //= len(_SYLLABLES)
    function_words = np.array(_FUNCTION_WORDS.split(), object)
    common = distinct < len(function_words)
    words[common] = function_words[distinct[common]]
    return words[places].tolist()


def _zipf(random, size):
    """Ranks from 0, with frequency 1/rank up to about 10,000 and 1/rank² from there."""
    odds = np.expm1(random.random(size) * np.log1p(1 / 3e-4)) * 3e-4
    return np.minimum(1e4 * odds / np.maximum(1 - odds, 1e-6), 1e10).astype(np.int64)


def texts(count, words=200, seed=0):
    """Yield `count` texts of `words` words on average."""
    random = np.random.default_rng(seed)
    for start in range(0, count, _BLOCK):
        size = min(_BLOCK, count - start)
        lengths = np.maximum(random.lognormal(np.log(words) - 0.18, 0.6, size), 3).astype(int)
        ranks, topics = _zipf(random, lengths.sum()), random.integers(TOPICS, size=size)
        topical = random.random(len(ranks)) < 0.2
        own = np.repeat(topics, lengths) * 7919 + np.minimum(ranks, 300) * 104_729
        spelled = _spelled(np.where(topical, 1000 + own % 200_000, ranks))
        ends = np.cumsum(lengths).tolist()
        yield from (" ".join(spelled[a:b]) for a, b in zip([0, *ends], ends, strict=False))


def crawl(count, words=200, seed=0):
    """Yield records with `id` and `text`. A planted copy also has the id that it is a `copy_of`,
    and their `cosine` by wording. Up to 8% of its words are changed, so many stay under 0.95."""
    random = np.random.default_rng(seed + 1)
    footers = list(texts(_SITES, _FOOTER_WORDS * words / 200, seed + 2))
    copies = np.flatnonzero(random.random(count) < COPIED)
    copies = copies[copies > 0]
    fresh = np.setdiff1d(np.arange(count), copies)
    originals = fresh[(random.random(len(copies)) * fresh.searchsorted(copies)).astype(int)]
    origin_of, wanted = dict(zip(copies.tolist(), originals.tolist(), strict=True)), set(originals)
    bodies, kept = texts(len(fresh), words, seed), {}
    for row in range(count):
        if row in origin_of:
            before = kept[origin_of[row]].split()
            after = _edited(before, random)
            about = {"copy_of": f"d{origin_of[row]}", "cosine": round(_cosine(before, after), 7)}
            yield {"id": f"d{row}", "text": " ".join(after), **about}
            continue
        text = next(bodies)
        if random.random() < WITH_BOILERPLATE:
            text += "\n" + footers[int(_SITES ** random.random()) - 1]
        if row in wanted:
            kept[row] = text
        yield {"id": f"d{row}", "text": text}


def _edited(words, random):
    """With words replaced, dropped and added."""
    edited = list(words)
    for word in _spelled(_zipf(random, int(random.random() * _MOST_CHANGED * len(words)))):
        at, kind = random.integers([len(edited), 3]).tolist()
        edited[at : at + (kind < 2)] = [word] * (kind > 0)
    return edited


def _cosine(a, b):
    """From the definition of `wording`, without nearkin."""
    counts = [collections.Counter([*own, *itertools.pairwise(own)]) for own in (a, b)]
    x, y = ({term: 1 + math.log(count) for term, count in own.items()} for own in counts)
    shared = sum(weight * y.get(term, 0) for term, weight in x.items())
    return shared / math.hypot(*x.values()) / math.hypot(*y.values())


def write_jsonl(path, count, words=200):
    write(path, ({"id": f"d{row}", "text": text} for row, text in enumerate(texts(count, words))))


def write(path, records):
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


if __name__ == "__main__":
    write(sys.argv[1], crawl(int(sys.argv[2])))
