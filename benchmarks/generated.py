"""Seeded collections of any size, with the statistics of real text.

Words follow Zipf's law with a tail that never ends, so the vocabulary keeps growing. Each document
has a topic with words of its own, and its length is log-normal.
"""

import json

import numpy as np

TOPICS = 2000
_SYLLABLES = np.array([a + b for a in "bcdfghjklmnprstvwz" for b in "aeiou"], object)
_FUNCTION_WORDS = [
    "the",
    "of",
    "and",
    "to",
    "a",
    "in",
    "is",
    "that",
    "for",
    "it",
    "was",
    "on",
    "with",
    "as",
    "by",
    "at",
    "from",
    "this",
    "be",
    "an",
]
_BLOCK = 10_000


def _spelled(ranks):
    """A word for each rank: commoner ones are shorter."""
    distinct, places = np.unique(ranks, return_inverse=True)
    words, left = np.full(len(distinct), "", object), distinct + len(_SYLLABLES)
    while left.any():
        words[left > 0] += _SYLLABLES[left[left > 0] % len(_SYLLABLES)]
        left //= len(_SYLLABLES)
    common = distinct < len(_FUNCTION_WORDS)
    words[common] = np.array(_FUNCTION_WORDS, object)[distinct[common]]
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


def write_jsonl(path, count, words=200):
    with open(path, "w", encoding="utf-8") as file:
        for number, text in enumerate(texts(count, words)):
            file.write(json.dumps({"id": f"d{number}", "text": text}) + "\n")
