"""Texts to blocks of raw term counts.

A round of texts is split on all threads, its distinct words are analysed once, and each thread
then counts its share into a block. A block names its terms by 64-bit keys, so blocks that were
counted at other times or in other processes go together.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime import feedback, jit, threads
from nearkin.runtime.arrays import Offsets
from nearkin.runtime.jit import kernel, subroutine
from nearkin.runtime.keys import ABSENT, HALF, LOW_HALF, Keys, KeyTable, Numbers, distinct, mix
from nearkin.runtime.simd import prefetch
from nearkin.sources.texts import Texts
from nearkin.text.terms import STOPPED, Expansion, TermRules, Terms, analyse
from nearkin.text.words import Words

#: Text in a round. It bounds the memory for words that wait to be counted.
ROUND_SIZE = 1 << 25
#: Text that a kernel takes at a time, so that its buffers stay in the processor's cache.
BATCH_SIZE = 1 << 18


@dataclass(frozen=True)
class TermNames:
    """Spells out the terms of a block: its words, followed by its pairs of those."""

    words: Words
    pairs: Keys  #: two words' numbers in one integer

    def __call__(self, terms: NDArray[Any]) -> list[str]:
        paired = terms >= self.words.size
        pairs = self.pairs[terms[paired] - self.words.size]
        left, right = (
            self.words.take(half).strings() for half in (pairs >> HALF, pairs & LOW_HALF)
        )
        names = np.empty(len(terms), object)
        names[~paired] = self.words.take(terms[~paired]).strings()
        names[paired] = [f"{a} {b}" for a, b in zip(left, right, strict=True)]
        return list(names)


@dataclass(frozen=True)
class Counts:
    """A block: row i holds the terms `terms[offsets[i]:offsets[i + 1]]`, in order of appearance."""

    offsets: Offsets
    terms: Numbers  #: numbers that mean something only in this block
    counts: Numbers
    keys: Keys  #: by term number
    document_frequency: Numbers  #: by term number; 0 for terms that only other blocks hold
    names: TermNames

    def __len__(self) -> int:
        return len(self.offsets) - 1


class _Batch(NamedTuple):
    """Texts as the numbers of their written words."""

    words: Numbers
    offsets: Offsets


class _Share(NamedTuple):
    """One thread's texts, split, and the distinct words that its batches refer to."""

    batches: list[_Batch]
    written: Words
    keys: Keys


class _Tally(NamedTuple):
    """A block that is being filled."""

    terms: Numbers
    counts: Numbers
    document_frequency: Numbers
    so_far: Numbers  #: by term: its count in the row at hand


def count_terms(
    texts: Texts,
    rules: TermRules,
    advance: feedback.Advance | None = None,
    round_size: int | None = None,
) -> Iterator[Counts]:
    """Count every text's terms. The blocks' rows, end to end, are the texts in order.

    `advance` is that of a larger job, where this is part of one.
    """
    total = int(texts.sizes.sum())
    jit.expect(total * (3 + rules.pairs + rules.grams))
    with nullcontext(advance) if advance else feedback.progress("Counting terms", total) as tell:
        for rows in threads.cut(texts.sizes, round_size or ROUND_SIZE):
            yield from _count_round(texts, rows, rules, tell)


def analysed_round(
    texts: Texts, rows: slice, rules: TermRules, advance: feedback.Advance
) -> tuple[list[tuple[list[_Batch], Expansion]], Terms]:
    """Each thread's share of the texts, as written words and what those stand for."""
    shares = threads.run(
        lambda share: _split(texts, _within(rows, share), rules, advance),
        threads.shares(texts.sizes[rows]),
    )
    numbers, firsts = distinct(np.concatenate([share.keys for share in shares]))
    written = Words.concatenate([share.written for share in shares]).take(firsts)
    whole, terms = analyse(written, rules)
    edges = np.cumsum([len(share.keys) for share in shares[:-1]], dtype=np.int64)
    return [
        (share.batches, whole._replace(starts=whole.starts[own], stops=whole.stops[own]))
        for share, own in zip(shares, np.split(numbers, edges), strict=True)
    ], terms


def _count_round(
    texts: Texts, rows: slice, rules: TermRules, advance: feedback.Advance
) -> list[Counts]:
    shares, terms = analysed_round(texts, rows, rules, advance)
    return threads.run(lambda share: _count(*share, terms), shares)


def _within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)


def _split(texts: Texts, rows: slice, rules: TermRules, advance: feedback.Advance) -> _Share:
    splitter, table = rules.splitter(), KeyTable()
    batches, new_words = [], []
    room = np.empty(int(texts.sizes[rows].sum()), np.uint32)  # most of it is never touched
    for part in threads.cut(texts.sizes[rows], BATCH_SIZE):
        batch = _within(rows, part)
        words, offsets = splitter.split(*texts.encode(batch))
        if words.size > len(room):  # the sizes were only estimates
            room = np.empty(words.size, np.uint32)
        numbers, room = room[: words.size], room[words.size :]
        new_words.append(words.take(table.add_into(words.keys(), numbers)).lines())
        batches.append(_Batch(numbers, offsets))
        advance(int(texts.sizes[batch].sum()))
    return _Share(batches, Words.from_lines(b"".join(new_words)), table.keys)


def _count(batches: list[_Batch], expansion: Expansion, terms: Terms) -> Counts:
    lengths = expansion.stops - expansion.starts
    pairing_before = np.concatenate([[0], np.cumsum(expansion.pairs)])
    pairing = (pairing_before[expansion.stops] - pairing_before[expansion.starts]).astype(np.uint32)
    entries, pairing_entries = _totals(batches, lengths), _totals(batches, pairing)
    sole_terms = np.full(len(lengths), ABSENT)
    sole_terms[lengths == 1] = expansion.content[expansion.starts[lengths == 1]]
    most_pairs = sum(pairing_entries)
    room = sum(entries) + most_pairs + 2
    tally = _Tally(
        np.empty(room, np.uint32),
        np.empty(room, np.uint32),
        np.zeros(len(terms.keys) + most_pairs, np.uint32),
        np.zeros(len(terms.keys) + most_pairs, np.uint32),
    )
    offsets = np.zeros(sum(len(batch.offsets) - 1 for batch in batches) + 1, np.int64)
    pair_table, row = KeyTable(), 0
    for batch, size in zip(batches, pairing_entries, strict=True):
        pairs = _Batch(np.zeros(0, np.uint32), np.zeros(len(batch.offsets), np.int64))
        if size:
            codes = np.empty(size + 1, np.uint64)
            _pair_up(batch, expansion, codes, pairs.offsets)
            numbers = pair_table.add(codes[: pairs.offsets[-1]])
            if not row:  # new pairs grow rarer, and a table that grows step by step is slow
                pair_table.reserve(len(pair_table) * most_pairs // size // 2)
            numbers += np.uint32(len(terms.keys))
            pairs = _Batch(numbers, pairs.offsets)
        _tally(batch, expansion, sole_terms, pairs, tally, offsets[row:])
        row += len(batch.offsets) - 1

    keys = np.empty(len(terms.keys) + len(pair_table), np.uint64)
    keys[: len(terms.keys)] = terms.keys
    _pair_keys(pair_table.keys, terms.keys, keys[len(terms.keys) :])
    size = offsets[-1]
    frequency = tally.document_frequency[: len(keys)]
    names = TermNames(terms.names, pair_table.keys)
    return Counts(offsets, tally.terms[:size], tally.counts[:size], keys, frequency, names)


def _totals(batches: list[_Batch], by_word: Numbers) -> list[int]:
    """For each batch, the sum of `by_word` over its words."""
    if len(by_word) and by_word.min() == by_word.max():
        return [int(by_word[0]) * len(batch.words) for batch in batches]
    return [int(_total(batch.words, by_word)) for batch in batches]


@kernel
def _total(words: Numbers, by_word: Numbers) -> np.int64:
    total = np.int64(0)
    for word in words:
        total += by_word[word]
    return total


@kernel
def _pair_up(batch: _Batch, expansion: Expansion, codes: Keys, offsets: Offsets) -> None:
    """List each text's adjacent pairs. Where a stop word does not count, its pairs do not."""
    size = 0
    for text in range(len(batch.offsets) - 1):
        before = np.uint64(STOPPED)
        for word in batch.words[batch.offsets[text] : batch.offsets[text + 1]]:
            for entry in range(expansion.starts[word], expansion.stops[word]):
                term = np.uint64(expansion.content[entry] if expansion.pairs[entry] else STOPPED)
                codes[size] = before << HALF | term
                size += 1 if min(before, term) != STOPPED else 0
                before = term
        offsets[text + 1] = size


@kernel
def _pair_keys(codes: Keys, word_keys: Keys, keys: Keys) -> None:
    for i in range(len(codes)):
        keys[i] = mix(mix(word_keys[codes[i] >> HALF]) + word_keys[codes[i] & LOW_HALF])


@kernel
def _tally(
    batch: _Batch,
    expansion: Expansion,
    sole_terms: Numbers,
    pairs: _Batch,
    tally: _Tally,
    offsets: Offsets,
) -> None:
    """`sole_terms` is a short cut to `expansion.content`, for words that have one entry."""
    for text in range(len(batch.offsets) - 1):
        words = batch.words[batch.offsets[text] : batch.offsets[text + 1]]
        size = start = offsets[text]
        tally.so_far[STOPPED] = 1  # so that it is never listed
        for word in words:
            if sole_terms[word] != ABSENT:
                size = _note(sole_terms[word], tally, size)
            else:
                for entry in range(expansion.starts[word], expansion.stops[word]):
                    size = _note(expansion.content[entry], tally, size)
        if size == start:  # nothing but stop words
            for word in words:
                for entry in range(expansion.starts[word], expansion.stops[word]):
                    size = _note(expansion.term[entry], tally, size)
        paired = pairs.words[pairs.offsets[text] : pairs.offsets[text + 1]]
        for term in paired:
            prefetch(tally.so_far, term)
        for term in paired:
            size = _note(term, tally, size)
        for at in range(np.uint64(start), np.uint64(size)):
            term = tally.terms[at]
            tally.counts[at] = tally.so_far[term]
            tally.so_far[term] = 0
            tally.document_frequency[term] += 1
        offsets[text + 1] = size


@subroutine
def _note(term: np.uint32, tally: _Tally, size: Any) -> Any:
    """Count one occurrence, without a branch: the list only grows if the term is new."""
    count = tally.so_far[term]
    tally.so_far[term] = count + 1
    tally.terms[np.uint64(size)] = term
    return size + (1 if count == 0 else 0)
