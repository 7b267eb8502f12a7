"""Texts as their words in order, for finding passages."""

from __future__ import annotations

import string
from typing import NamedTuple

import numpy as np

from nearkin.runtime import jit, threads
from nearkin.runtime.arrays import Offsets, Rows, spans
from nearkin.runtime.keys import Keys
from nearkin.sources.texts import ListTexts, Texts
from nearkin.text.counting import ROUND_SIZE, analysed_round
from nearkin.text.terms import TermRules, analyse

_RULES = TermRules()
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class Sequences(NamedTuple):
    """Text i has the folded words `keys[offsets[i]:offsets[i + 1]]`."""

    offsets: Offsets
    keys: Keys


def sequences(texts: Texts) -> Sequences:
    jit.expect(3 * int(texts.sizes.sum()))
    lengths, keys = [np.zeros(1, np.int64)], [np.zeros(0, np.uint64)]
    for rows in threads.cut(texts.sizes, ROUND_SIZE):
        shares, terms = analysed_round(texts, rows, _RULES, lambda amount: None)
        for batches, expansion in shares:
            sizes = (expansion.stops - expansion.starts).astype(np.int64)
            for words, offsets in batches:
                entries = spans(expansion.starts[words].astype(np.int64), sizes[words])
                keys.append(terms.keys[expansion.term[entries]])
                lengths.append(np.diff(np.concatenate([[0], np.cumsum(sizes[words])])[offsets]))
    return Sequences(np.cumsum(np.concatenate(lengths)), np.concatenate(keys))


def places(text: str) -> Rows:
    """Where each word of a text's sequence starts and stops, in characters.

    A written word has its text's own characters in their order, but for case and punctuation.
    """
    written, _ = _RULES.splitter().split(*ListTexts([text]).encode(slice(None)))
    lowered, found, at = text.translate(_ASCII_LOWER), [], 0
    for word in written.strings():
        start = at = lowered.find(word[0], at)
        if lowered.startswith(word, at):
            at += len(word)
        else:
            for character in word:
                at = at if character in "'.," else lowered.find(character, at) + 1
        found.append((start, at))
    expansion, _ = analyse(written, _RULES)
    return np.repeat(
        np.array(found, np.int64).reshape(-1, 2), expansion.stops - expansion.starts, 0
    )
