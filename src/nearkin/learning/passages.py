"""Passages that two texts share.

A text is a sequence of phrases, one starting at each word. A passage is a chain of phrases that
both texts have in the same order, with small gaps, and that is somewhere dense: `_LEAST` different
ones within `_REACH` words in both. Such a stretch lies inside one window of each text, since
windows are twice that long and overlap by half. So a join of the windows finds every pair of texts
that has a passage, and only those pairs are aligned.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin import join
from nearkin.runtime import feedback, jit, threads
from nearkin.runtime.arrays import Floats, Offsets, Rows, spans
from nearkin.runtime.jit import kernel, subroutine
from nearkin.runtime.keys import ABSENT, Keys, KeyTable, Numbers, mix
from nearkin.text.sequences import Sequences
from nearkin.weights.matrices import SparseVectors

PHRASE = 3  #: words
_LEAST, _REACH = 5, 20
#: The most words from one phrase of a passage to the next.
_GAP = 12
#: Where a phrase recurs, so many of its places are tried as a passage's start.
_TRIED_PLACES = 16
#: A chain that is not dense after so many phrases is given up. Texts of one template have a long,
#: thin chain, which would otherwise be followed to its end from each of its phrases.
_THIN_PHRASES = 32
#: Words that one call of the kernel aligns.
_JOB_WORDS = 1 << 22


class Phrases(NamedTuple):
    """By word, of all texts end to end."""

    offsets: Offsets
    numbers: Numbers  #: of the phrase that starts there; `ABSENT` near a text's end, or if ignored
    counts: NDArray[np.bool_]  #: whether the word counts: one in an ignored phrase does not
    distinct: int

    @classmethod
    def of(cls, texts: Sequences, ignored: Sequences | None = None) -> Phrases:
        keys, whole = _phrase_keys(texts)
        jit.expect(4 * len(keys))
        table, counts = KeyTable(), np.ones(len(keys), np.bool_)
        if ignored:
            given, complete = _phrase_keys(ignored)
            table.add(given[complete])
        known, numbers = len(table), table.add(keys)
        starts = np.flatnonzero(whole & (numbers < known))
        counts[starts[:, None] + np.arange(PHRASE)] = False
        numbers[~whole | (numbers < known)] = ABSENT
        return cls(texts.offsets, numbers, counts, len(table))


class Overlaps(NamedTuple):
    """By pair of texts."""

    left: Rows
    right: Rows
    words: Rows  #: how many words of each of the two lie in passages
    shares: Floats  #: the same, as shares of the words that count


def overlaps(phrases: Phrases) -> Overlaps:
    """Every pair of texts that has a passage, with the earlier on the left."""
    windows, owners = _windows(phrases)
    # Texts that share much would otherwise have very many pairs of windows.
    firsts = join.first_copies(windows)
    leaders = np.flatnonzero(firsts == np.arange(len(firsts)))
    found = join.above(windows.take(leaders), None, _LEAST / (2 * _REACH))
    left, right = _owner_pairs(
        firsts,
        owners,
        np.append(leaders[found.left], leaders),
        np.append(leaders[found.right], leaders),
    )
    return measured(phrases, left, right)


def measured(phrases: Phrases, left: Rows, right: Rows) -> Overlaps:
    """Those of these pairs that have a passage."""
    lengths, words = np.diff(phrases.offsets), np.zeros((len(left), 2), np.int64)
    work = lengths[left] + lengths[right]
    jit.expect(3 * int(work.sum()))
    with feedback.progress("Aligning", int(work.sum())) as advance:

        def align(pairs: slice) -> None:
            _cover(phrases, left[pairs], right[pairs], _Scratch.room(phrases), words[pairs])
            advance(int(work[pairs].sum()))

        share = max(int(work.sum()) // (2 * threads.count()), phrases.distinct)
        threads.run(align, threads.cut(work, min(share, max(_JOB_WORDS, 8 * phrases.distinct))))
    counted = np.diff(np.concatenate([[0], np.cumsum(phrases.counts)])[phrases.offsets])
    shared = words.all(axis=1)
    left, right, words = left[shared], right[shared], words[shared]
    return Overlaps(left, right, words, words / np.column_stack([counted[left], counted[right]]))


class Aligner:
    def __init__(self, phrases: Phrases) -> None:
        self._phrases, self._scratch = phrases, _Scratch.room(phrases)

    def passages(self, left: int, right: int) -> Rows:
        """For each, its first word and the one after its last in `left`, and then in `right`."""
        size = _list(self._phrases, left, right, self._scratch)
        return self._scratch.passages[:size].copy()


class _Scratch(NamedTuple):
    first: Numbers  #: by phrase: one more than its first place in the text at hand; 0 between texts
    following: Numbers  #: by place: one more than the phrase's next
    chain: Rows  #: the places of a passage's phrases, in both texts
    passages: Rows
    covered: NDArray[np.bool_]

    @classmethod
    def room(cls, phrases: Phrases) -> _Scratch:
        longest = int(np.diff(phrases.offsets).max(initial=0))
        return cls(
            np.zeros(phrases.distinct, np.uint32),
            np.empty(longest, np.uint32),
            np.empty((longest, 2), np.int64),
            np.empty((longest // _LEAST + 1, 4), np.int64),
            np.empty(longest, np.bool_),
        )


def _phrase_keys(texts: Sequences) -> tuple[Keys, NDArray[np.bool_]]:
    """The phrase at each word, and whether the text goes on for long enough to have it."""
    keys = texts.keys
    for step in range(1, PHRASE):
        keys = mix(keys) + np.roll(texts.keys, -step)
    ends = np.repeat(texts.offsets[1:], np.diff(texts.offsets))
    return keys, np.arange(len(keys)) + PHRASE <= ends


def _windows(phrases: Phrases) -> tuple[SparseVectors, Rows]:
    """Unit vectors of the windows' distinct phrases, and each one's text."""
    counts = np.maximum(-(-np.diff(phrases.offsets) // _REACH) - 1, 1)
    owners = np.repeat(np.arange(len(counts)), counts)
    starts = phrases.offsets[owners] + _REACH * spans(np.zeros(len(counts), np.int64), counts)
    stops = np.minimum(starts + 2 * _REACH, phrases.offsets[owners + 1])
    room = int((stops - starts).sum())
    windows = SparseVectors(
        starts, stops, np.empty(room, np.uint32), np.empty(room), phrases.distinct, False
    )
    _fill_windows(phrases.numbers, np.zeros(phrases.distinct, np.uint32), windows)
    filled = windows.sizes >= _LEAST
    return windows.take(filled), owners[filled]


def _owner_pairs(firsts: Rows, owners: Rows, left: Rows, right: Rows) -> tuple[Rows, Rows]:
    """From pairs of windows, each standing for its copies, to the distinct pairs of their texts."""
    held = np.unique(firsts << 32 | owners)
    edges = np.searchsorted(held >> 32, np.arange(len(firsts) + 1))
    texts, sizes = held & 0xFFFFFFFF, np.diff(edges)
    found = np.zeros(0, np.int64)
    for part in threads.cut(sizes[left] * sizes[right], _JOB_WORDS):
        a, b = left[part], right[part]
        a, b = texts[spans(edges[a], sizes[a])], np.repeat(b, sizes[a])
        a, b = np.repeat(a, sizes[b]), texts[spans(edges[b], sizes[b])]
        found = np.union1d(found, (np.minimum(a, b) << 32 | np.maximum(a, b))[a != b])
    return found >> 32, found & 0xFFFFFFFF


@kernel
def _fill_windows(numbers: Numbers, seen: Numbers, windows: SparseVectors) -> None:
    """A window's start and stop come as places in `numbers`."""
    size = 0
    for window in range(len(windows.starts)):
        start = size
        for number in numbers[windows.starts[window] : windows.stops[window]]:
            if number != ABSENT and seen[number] != window + 1:
                seen[number], windows.columns[size] = window + 1, number
                size += 1
        for at in range(start, size):
            windows.values[at] = (size - start) ** -0.5
        windows.starts[window], windows.stops[window] = start, size


@kernel
def _list(phrases: Phrases, left: int, right: int, scratch: _Scratch) -> int:
    return _align(phrases, left, right, scratch)


@kernel
def _cover(phrases: Phrases, left: Rows, right: Rows, scratch: _Scratch, words: Rows) -> None:
    for pair in range(len(left)):
        size = _align(phrases, left[pair], right[pair], scratch)
        for side in range(2 if size else 0):
            text = right[pair] if side else left[pair]
            counts = phrases.counts[phrases.offsets[text] : phrases.offsets[text + 1]]
            for at in range(len(counts)):
                scratch.covered[at] = False
            for passage in scratch.passages[:size]:
                for at in range(passage[2 * side], passage[2 * side + 1]):
                    words[pair, side] += counts[at] and not scratch.covered[at]
                    scratch.covered[at] = True


@subroutine
def _align(phrases: Phrases, left: int, right: int, scratch: _Scratch) -> int:
    """Go through `left`, and follow each shared phrase as far as it leads."""
    a = phrases.numbers[phrases.offsets[left] : phrases.offsets[left + 1]]
    b = phrases.numbers[phrases.offsets[right] : phrases.offsets[right + 1]]
    first, following, chain = scratch.first, scratch.following, scratch.chain
    for j in range(len(b) - 1, -1, -1):
        if b[j] != ABSENT:
            following[j], first[b[j]] = first[b[j]], j + 1
    size = i = 0
    while i < len(a):
        place = int(np.int64(first[a[i]])) if a[i] != ABSENT else 0
        best, longest = 0, 0
        for _ in range(_TRIED_PLACES):
            if place == 0:
                break
            length = _follow(a, b, i, place - 1, chain)
            best, longest = (place - 1, length) if length > longest else (best, longest)
            place = int(np.int64(following[place - 1]))
        if longest:
            last = chain[_follow(a, b, i, best, chain) - 1]
            passage = scratch.passages[size]
            passage[0], passage[1], passage[2], passage[3] = (
                i,
                last[0] + PHRASE,
                best,
                last[1] + PHRASE,
            )
            size, i = size + int(_varied(a, chain[:longest])), last[0]
        i += 1
    for number in b:
        if number != ABSENT:
            first[number] = 0
    return size


@subroutine
def _follow(a: Numbers, b: Numbers, i: int, j: int, chain: Rows) -> int:
    """Chain each shared phrase to the nearest next one. Returns how many, or 0 if never dense."""
    size, dense, step = 0, False, 0
    while step <= 2 * _GAP and (dense or size < _THIN_PHRASES):
        chain[size, 0], chain[size, 1] = i, j
        size += 1
        dense = dense or (size >= _LEAST and _close(chain, size - _LEAST, size - 1))
        step, found = 1, False
        while not found and step <= 2 * _GAP:
            step += 1
            for x in range(max(step - _GAP, 1), min(step, _GAP + 1)):
                y = step - x
                if i + x < len(a) and j + y < len(b) and a[i + x] == b[j + y] != ABSENT:
                    i, j, found = i + x, j + y, True
                    break
    return size if dense else 0


@subroutine
def _varied(a: Numbers, chain: Rows) -> bool:
    """Whether the chain is somewhere dense with different phrases, which are all a window holds."""
    for start in range(len(chain)):
        different, at = 0, start
        while at < len(chain) and _close(chain, start, at):
            earlier = start
            while a[chain[earlier, 0]] != a[chain[at, 0]]:
                earlier += 1
            different, at = different + int(earlier == at), at + 1
            if different == _LEAST:
                return True
    return False


@subroutine
def _close(chain: Rows, first: int, last: int) -> bool:
    return bool(max(chain[last, 0] - chain[first, 0], chain[last, 1] - chain[first, 1]) < _REACH)
