"""Texts as their words in order, for finding passages."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nearkin.runtime import jit, threads
from nearkin.runtime.arrays import Offsets, spans
from nearkin.runtime.keys import Keys
from nearkin.sources.texts import Texts
from nearkin.text.counting import ROUND_SIZE, analysed_round
from nearkin.text.terms import TermRules

RULES = TermRules()


class Sequences(NamedTuple):
    """Text i has the folded words `keys[offsets[i]:offsets[i + 1]]`."""

    offsets: Offsets
    keys: Keys


def sequences(texts: Texts) -> Sequences:
    jit.expect(3 * int(texts.sizes.sum()))
    lengths, keys = [np.zeros(1, np.int64)], [np.zeros(0, np.uint64)]
    for rows in threads.cut(texts.sizes, ROUND_SIZE):
        shares, terms = analysed_round(texts, rows, RULES, lambda amount: None)
        for batches, expansion in shares:
            sizes = (expansion.stops - expansion.starts).astype(np.int64)
            for words, offsets in batches:
                entries = spans(expansion.starts[words].astype(np.int64), sizes[words])
                keys.append(terms.keys[expansion.term[entries]])
                lengths.append(np.diff(np.concatenate([[0], np.cumsum(sizes[words])])[offsets]))
    return Sequences(np.cumsum(np.concatenate(lengths)), np.concatenate(keys))
