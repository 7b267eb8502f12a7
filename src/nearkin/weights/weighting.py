"""Blocks of raw counts to unit vectors. Weights come from document frequencies, which add up."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime import threads
from nearkin.runtime.jit import kernel
from nearkin.runtime.keys import ABSENT, KeyTable, Numbers
from nearkin.text.counting import Counts
from nearkin.weights.matrices import Floats, Offsets, SparseVectors, scale_to_unit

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

    def of_frequencies(self, frequency: NDArray[np.int64], documents: int) -> Floats:
        """Each term's factor. It is 0 for terms outside the limits, which unseen ones never are."""
        least, most = (
            limit * documents if isinstance(limit, float) else limit
            for limit in (self.min_df, self.max_df)
        )
        possible = np.arange(frequency.max(initial=0) + 1)
        factors = np.log((1 + documents) / (1 + possible)) + 1 if self.idf else possible * 0 + 1.0
        # Rounded, because 0.07 of 100 documents must be 7.
        factors[1:][(possible[1:] < round(least, 9)) | (possible[1:] > round(most, 9))] = 0
        return factors[frequency]


class Placement(NamedTuple):
    """A block, and the column of each of its term numbers (`ABSENT` for none)."""

    block: Counts
    columns: Numbers


class Vocabulary:
    """Gives term keys their columns, and keeps the document frequencies of a collection."""

    def __init__(self) -> None:
        self.table = KeyTable()
        self.document_frequency = np.zeros(0, np.int64)
        self.documents = 0

    def add(self, blocks: Sequence[Counts], *, counted: bool = True) -> list[Placement]:
        """Give the blocks' terms columns. Queries are not `counted` among the documents."""
        held = [np.flatnonzero(block.document_frequency) for block in blocks]
        self.table.reserve(len(self.table) + sum(map(len, held[:2])))
        placements = []
        for block, terms in zip(blocks, held, strict=True):
            columns = np.full(len(block.keys), ABSENT)
            columns[terms] = self.table.add(block.keys[terms])
            placements.append(Placement(block, columns))
        frequency = np.zeros(len(self.table), np.int64)
        frequency[: len(self.document_frequency)] = self.document_frequency
        if counted:
            for block, columns in placements:
                _add_frequencies(block.document_frequency, columns, frequency)
                self.documents += len(block)
        self.document_frequency = frequency
        return placements

    def factors(self, weighting: Weighting) -> Floats:
        return weighting.of_frequencies(self.document_frequency, self.documents)


def weigh(placements: Sequence[Placement], factors: Floats, weighting: Weighting) -> SparseVectors:
    """The blocks' rows, end to end, at unit length. `factors` go by column."""
    rows = np.cumsum([0, *(len(block) for block, _ in placements)])
    entries = np.cumsum([0, *(len(block.terms) for block, _ in placements)])
    vectors = SparseVectors(
        np.empty(rows[-1], np.int64),
        np.empty(rows[-1], np.int64),
        np.empty(entries[-1], np.uint32),
        np.empty(entries[-1], np.float64),
        len(factors),
        False,
    )
    # Shares differ from raw counts by a row's total, which unit length removes again.
    logarithmic = weighting.tf == "log"
    counts = np.arange(_TABULATED_COUNTS, dtype=np.float64).clip(1)
    tabulated = weighting.of_counts(counts) if logarithmic else counts

    def weigh_block(i: int) -> None:
        block, columns = placements[i]
        source = _Block(block.offsets, block.terms, block.counts, columns)
        own_rows = vectors.take(slice(rows[i], rows[i + 1]))
        _weigh(source, factors, tabulated, logarithmic, own_rows, int(entries[i]))

    threads.run(weigh_block, range(len(placements)))
    return vectors


def row_weights(
    placements: Sequence[Placement], row: int, factors: Floats, weighting: Weighting
) -> Floats:
    """What `weigh` gives a row before it scales it to unit length."""
    for block, columns in placements:
        if row < len(block):
            entries = slice(block.offsets[row], block.offsets[row + 1])
            own = factors[columns[block.terms[entries]]]
            return weighting.of_counts(block.counts[entries][own > 0]) * own[own > 0]
        row -= len(block)
    raise IndexError(row)


def column_names(placements: Sequence[Placement], columns: NDArray[Any]) -> list[str]:
    """Spell out the terms of these columns, each of which one of the blocks must hold."""
    wanted, positions = np.unique(columns, return_inverse=True)
    names = np.empty(len(wanted), object)
    for block, placed in placements:
        terms = np.flatnonzero(np.isin(placed, wanted[np.equal(names, None)]))  # type: ignore[call-overload]
        names[np.searchsorted(wanted, placed[terms])] = block.names(terms)
    return list(names[positions])


class _Block(NamedTuple):
    offsets: Offsets
    terms: Numbers
    counts: Numbers
    columns: Numbers


@kernel
def _add_frequencies(own: Numbers, columns: Numbers, total: NDArray[np.int64]) -> None:
    for term in range(len(own)):
        if own[term]:
            total[columns[term]] += own[term]


@kernel
def _weigh(
    block: _Block,
    factors: Floats,
    tabulated: Floats,
    logarithmic: bool,
    vectors: SparseVectors,
    size: int,
) -> None:
    for row in range(len(block.offsets) - 1):
        vectors.starts[row] = start = size
        squares = 0.0
        for at in range(np.uint64(block.offsets[row]), np.uint64(block.offsets[row + 1])):
            column, count = block.columns[block.terms[at]], block.counts[at]
            if column == ABSENT or factors[column] == 0:
                continue
            if count < len(tabulated):
                weight = tabulated[count]
            else:
                weight = 1 + math.log(count) if logarithmic else float(count)
            weight *= factors[column]
            squares += weight * weight
            vectors.columns[np.uint64(size)], vectors.values[np.uint64(size)] = column, weight
            size += 1
        vectors.stops[row] = size
        scale_to_unit(vectors.values[start:size], squares)
