"""The result of a join."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.join.scores import MILLION
from nearkin.runtime.arrays import Rows
from nearkin.runtime.jit import kernel

_SCORE_BITS = MILLION.bit_length()
#: Rows below this fit, with their score, into one integer for sorting.
PACKED_ROWS = 1 << (63 - _SCORE_BITS) // 2


class Pairs(NamedTuple):
    """Pairs of row positions, and their scores in millionths."""

    left: Rows
    right: Rows
    millionths: NDArray[np.int32]

    @classmethod
    def concatenate(cls, parts: Iterable[Pairs]) -> Pairs:
        none = cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int32))
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.left)

    @property
    def scores(self) -> NDArray[np.float64]:
        return self.millionths / MILLION

    def take(self, which: Any) -> Pairs:
        return Pairs(self.left[which], self.right[which], self.millionths[which])

    def flipped(self) -> Pairs:
        return Pairs(self.right, self.left, self.millionths)

    def renumbered(self, left_rows: Rows, right_rows: Rows) -> Pairs:
        """From positions in selections of rows to the rows that were selected."""
        return Pairs(left_rows[self.left], right_rows[self.right], self.millionths)

    def ordered(self) -> Pairs:
        """By left row, then best first, with ties to the earlier right row."""
        if max(self.left.max(initial=0), self.right.max(initial=0)) >= PACKED_ROWS:
            return self.take(np.lexsort((self.right, -self.millionths, self.left)))
        bits = PACKED_ROWS.bit_length() - 1
        packed = (self.left << _SCORE_BITS | MILLION - self.millionths) << bits | self.right
        packed.sort()
        loss = (packed >> bits).astype(np.int32) & (1 << _SCORE_BITS) - 1
        return Pairs(packed >> bits + _SCORE_BITS, packed & PACKED_ROWS - 1, MILLION - loss)

    def ranks(self) -> Rows:
        """Each pair's place among its left row's, from 1. The pairs must be ordered."""
        places = np.arange(self.size)
        firsts = places.copy()
        firsts[1:] *= self.left[1:] != self.left[:-1]
        return places + 1 - np.maximum.accumulate(firsts)

    def to_kept(self, rows: int) -> Pairs:
        """From a self-join's pairs to duplicates: each row that is paired with an earlier one that
        is no duplicate itself, and the best such."""
        kept = np.ones(rows, np.bool_)
        _keep_in_order(self, kept)
        return self.take(kept[self.left]).flipped().best(1)

    def best(self, k: int) -> Pairs:
        """Each left row's `k` best pairs, ordered."""
        ordered = self.ordered()
        return ordered.take(ordered.ranks() <= k)


@kernel
def _keep_in_order(links: Pairs, kept: NDArray[np.bool_]) -> None:
    """Links come by their earlier row, whose own fate is settled by then."""
    for i in range(len(links.left)):
        if kept[links.left[i]]:
            kept[links.right[i]] = False
