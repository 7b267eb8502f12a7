"""Blocks of raw counts to unit vectors. Weights come from document frequencies, which add up."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime import jit, threads
from nearkin.runtime.arrays import Floats, Offsets
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import ABSENT, KeyTable, Numbers
from nearkin.text.counting import Counts, TermNames
from nearkin.weights.matrices import SparseVectors, scale_to_unit

_TABULATED_COUNTS = 256


@dataclass(frozen=True)
class Weighting:
    """How much a term weighs in a text."""

    tf: str = "raw"  #: `raw`, `log` or `share`
    idf: bool = False
    min_df: float = 1  #: an int is a number of documents, a float a share of them
    max_df: float = 1.0

    def of_counts(self, counts: NDArray[Any]) -> Floats:
        """The weights of one text's counts, before idf."""
        if self.tf == "log":
            return 1 + np.log(counts, dtype=np.float64)
        return counts / (counts.sum() if self.tf == "share" else 1.0)

    def tabulated(self, counts: NDArray[Any]) -> Floats:
        """What these counts weigh in any text. A share differs from a raw count by the text's
        total, which unit length removes again."""
        counts = counts.clip(1).astype(np.float64)
        return self.of_counts(counts) if self.tf == "log" else counts

    @property
    def by_count(self) -> tuple[Floats, bool]:
        """For kernels: the weights of small counts, and whether a larger one's is its logarithm."""
        return self.tabulated(np.arange(_TABULATED_COUNTS)), self.tf == "log"

    @property
    def has_shares(self) -> bool:
        """Whether the limits on df move with the number of documents."""
        limits = (self.min_df, 0), (self.max_df, 1)
        return any(isinstance(limit, float) and limit != open_end for limit, open_end in limits)

    def of_frequencies(self, frequency: Numbers, documents: int) -> Floats:
        """Each term's factor. It is 0 for terms outside the limits, which unseen ones never are."""
        least, most = (
            limit * documents if isinstance(limit, float) else limit
            for limit in (self.min_df, self.max_df)
        )
        # Each possible frequency is worked out once, unless there are fewer terms than that.
        highest = int(frequency.max(initial=0))
        possible = np.arange(highest + 1) if highest < len(frequency) else frequency
        factors = np.ones(len(possible))
        if self.idf:
            factors += np.log((1 + documents) / (1.0 + possible))
        # Rounded, because 0.07 of 100 documents must be 7.
        factors[((possible < round(least, 9)) | (possible > round(most, 9))) & (possible > 0)] = 0
        if (factors == 1).all():
            return np.broadcast_to(1.0, len(frequency))  # which takes no memory
        return factors if possible is frequency else factors[frequency]


class Placed(NamedTuple):
    """A block's counts, and the column of each of its term numbers (`ABSENT` for none)."""

    offsets: Offsets
    terms: Numbers
    counts: Numbers
    columns: Numbers

    @classmethod
    def of(cls, block: Counts, columns: Numbers) -> Placed:
        return cls(block.offsets, block.terms, block.counts, columns)

    @property
    def height(self) -> int:
        return len(self.offsets) - 1


class Spelling(NamedTuple):
    """A block's names for its terms, and their columns."""

    names: TermNames
    columns: Numbers


class Vocabulary:
    """Gives term keys their columns, and keeps the document frequencies of a collection."""

    def __init__(self, *, named: bool = False) -> None:
        self.table = KeyTable()
        self.documents = 0
        #: Kept only if `named`: for word pairs they are as large as the counts.
        self.spellings: list[Spelling] = []
        self._named = named
        self._frequency = np.zeros(0, np.uint32)

    def add(self, block: Counts, *, counted: bool = True) -> Placed:
        """Give a block's terms columns. Queries are not `counted` among the documents."""
        held = block.document_frequency != 0
        keys, columns = block.keys[held], np.full(len(held), ABSENT)
        self.table.reserve(len(keys))
        columns[held] = self.table.add(keys)
        if len(self.table) > len(self._frequency):
            known, self._frequency = self._frequency, np.zeros(2 * len(self.table), np.uint32)
            self._frequency[: len(known)] = known
        if counted:
            _add_frequencies(block.document_frequency, columns, self._frequency)
            self.documents += len(block)
        if self._named:
            self.spellings.append(Spelling(block.names, columns))
        return Placed.of(block, columns)

    @property
    def frequencies(self) -> Numbers:
        return self._frequency[: len(self.table)]

    def factors(self, weighting: Weighting) -> Floats:
        return weighting.of_frequencies(self.frequencies, self.documents)


def weigh(blocks: list[Placed], factors: Floats, weighting: Weighting) -> SparseVectors:
    """The blocks' rows, end to end, at unit length. `factors` go by column.

    This empties `blocks`, so that counts can be freed as the vectors take their place.
    """
    rows = np.cumsum([0, *(block.height for block in blocks)])
    entries = np.cumsum([0, *(len(block.terms) for block in blocks)])
    vectors, waiting = _room(rows[-1], entries[-1], len(factors)), dict(enumerate(blocks))
    blocks.clear()

    def weigh_block(i: int) -> None:
        block, own_rows = waiting.pop(i), vectors.take(slice(rows[i], rows[i + 1]))
        by_term, placed = np.zeros(len(block.columns)), block.columns != ABSENT
        by_term[placed] = factors[block.columns[placed]]
        _weigh(block, by_term, *weighting.by_count, own_rows, int(entries[i]))

    threads.run(weigh_block, list(waiting))
    return vectors


def weigh_alone(block: Placed, factors: Floats, weighting: Weighting) -> SparseVectors:
    """As `weigh`, for a block whose term numbers are its columns."""
    jit.expect(3 * len(block.terms))
    vectors = _room(block.height, len(block.terms), len(factors))
    _weigh(block, factors, *weighting.by_count, vectors, 0)
    return vectors


def _room(height: int, entries: int, width: int) -> SparseVectors:
    starts, stops = np.empty((2, height), np.int64)
    return SparseVectors(
        starts, stops, np.empty(entries, np.uint32), np.empty(entries), width, False
    )


def row_weights(
    blocks: Sequence[Placed], row: int, factors: Floats, weighting: Weighting
) -> Floats:
    """What `weigh` gives a row before it scales it to unit length."""
    for block in blocks:
        if row < block.height:
            entries = slice(block.offsets[row], block.offsets[row + 1])
            columns = block.columns[block.terms[entries]]
            own = np.zeros(len(columns))
            own[columns != ABSENT] = factors[columns[columns != ABSENT]]
            return weighting.of_counts(block.counts[entries][own > 0]) * own[own > 0]
        row -= block.height
    raise IndexError(row)


def row_lengths(blocks: Sequence[Placed], factors: Floats, weighting: Weighting) -> Floats:
    rows = range(sum(block.height for block in blocks))
    return np.array([np.linalg.norm(row_weights(blocks, row, factors, weighting)) for row in rows])


def column_names(spellings: Sequence[Spelling], columns: NDArray[Any]) -> list[str]:
    """Spell out the terms of these columns, each of which one of the blocks must hold."""
    wanted, positions = np.unique(columns, return_inverse=True)
    names, missing = np.empty(len(wanted), object), np.ones(len(wanted), np.bool_)
    for spell, placed in spellings:
        terms = np.flatnonzero(np.isin(placed, wanted[missing]))
        found = np.searchsorted(wanted, placed[terms])
        names[found], missing[found] = spell(terms), False
    return list(names[positions])


@kernel
def _add_frequencies(own: Numbers, columns: Numbers, total: Numbers) -> None:
    for term in range(len(own)):
        if own[term]:
            total[columns[term]] += own[term]


@kernel
def _weigh(
    block: Placed,
    factors: Floats,
    tabulated: Floats,
    logarithmic: bool,
    vectors: SparseVectors,
    size: int,
) -> None:
    """Here `factors` go by the block's own term numbers."""
    for row in range(len(block.offsets) - 1):
        vectors.starts[row] = start = size
        squares = 0.0
        for at in range(np.uint64(block.offsets[row]), np.uint64(block.offsets[row + 1])):
            term, count = block.terms[at], block.counts[at]
            column = block.columns[term]
            if factors[term] == 0:
                continue
            if count < len(tabulated):
                weight = tabulated[count]
            else:
                weight = 1 + math.log(count) if logarithmic else float(count)
            weight *= factors[term]
            squares += weight * weight
            vectors.columns[np.uint64(size)], vectors.values[np.uint64(size)] = column, weight
            size += 1
        vectors.stops[row] = size
        scale_to_unit(vectors.values[start:size], squares)
