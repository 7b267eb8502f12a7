"""`dedup` of images by default: the same picture, perhaps resized or saved again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearkin.join import Pairs
from nearkin.join.scores import MILLION
from nearkin.learning.copies import copies
from nearkin.runtime.arrays import Rows
from nearkin.sources.documents import Documents
from nearkin.weights.space import Space


def within(documents: Documents, space: Space, order: Rows, blocks: Rows | None) -> Pairs:
    """Each copy, with the closest kept image before it. Rows go by their places in `order`."""
    assert space.thumbnails
    firsts: dict[Any, int] = {}
    keys = _contents(documents, blocks, space.source.blank)
    leaders = np.array([firsts.setdefault(keys[row], at) for at, row in enumerate(order)], np.int64)
    distinct = np.flatnonzero(leaders == np.arange(len(order)))
    rows = order[distinct]
    links = copies((space.source.take(rows), space.thumbnails[0][rows]), None)
    if blocks is not None:
        links = _in_one_block(links, blocks[rows], blocks[rows])
    found = links.to_kept(len(rows)).renumbered(distinct, distinct)

    # An equal file goes the way of the first such.
    kept, scores = np.arange(len(order)), np.full(len(order), MILLION, np.int32)
    kept[found.left], scores[found.left] = found.right, found.millionths
    pairs = Pairs(np.arange(len(order)), kept[leaders], scores[leaders])
    return pairs.take(pairs.left != pairs.right)


def across(new: Documents, known: Documents, space: Space, blocks: Sequence[Rows] | None) -> Pairs:
    """Each new image that is a copy, with the closest known one."""
    assert space.thumbnails
    ours, theirs = blocks or (None, None)
    links = copies((space.queries, space.thumbnails[1]), (space.source, space.thumbnails[0]))
    links = _in_one_block(links, *blocks) if blocks else links
    firsts = dict(
        reversed(
            [(key, row) for row, key in enumerate(_contents(known, theirs, space.source.blank))]
        )
    )
    equal = np.array(
        [firsts.get(key, -1) for key in _contents(new, ours, space.queries.blank)], np.int64
    )
    rows = np.flatnonzero(equal >= 0)
    return Pairs.concatenate(
        [links, Pairs(rows, equal[rows], np.full(len(rows), MILLION, np.int32))]
    ).best(1)


def _contents(documents: Documents, blocks: Rows | None, blank: Any) -> list[Any]:
    """Equal for equal files in one block. An image that can match nothing equals no other."""
    texts, own = documents.fields[0].texts, np.zeros(len(documents)) if blocks is None else blocks
    return [
        object() if blank[row] or own[row] < 0 else (texts[row], own[row])
        for row in range(len(documents))
    ]


def _in_one_block(links: Pairs, left: Rows, right: Rows) -> Pairs:
    return links.take((left[links.left] == right[links.right]) & (left[links.left] >= 0))
