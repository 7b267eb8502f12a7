"""Which documents repeat an earlier one."""

import dataclasses
import os
from typing import Annotated, Any, Unpack

import numpy as np

from nearkin import join
from nearkin.errors import OptionError
from nearkin.join import Pairs
from nearkin.join.scores import MILLION
from nearkin.learning.copies import largest_first
from nearkin.options import (
    NAME,
    PATH,
    SCORE,
    SOURCE,
    Block,
    Explain,
    FilePath,
    Option,
    Options,
    Source,
    listed,
    verb,
)
from nearkin.results import views
from nearkin.results.keeping import keeper
from nearkin.results.result import Drawn, Reference
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Rows
from nearkin.sources.blocks import block_codes
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.sources.preference import preferred_order
from nearkin.store.loading import load
from nearkin.tasks import image_copies
from nearkin.tasks.evidence import explain_pairs
from nearkin.tasks.lookup import Found, Wanted, look_up
from nearkin.weights.parted import AnyVectors
from nearkin.weights.parted_space import embed_at_any_size, within_blocks
from nearkin.weights.space import Space, embed, note_blanks

DEFAULT_THRESHOLD = 0.95
#: More pairs than this for each row means that large groups of copies are being paired in vain.
PAIRS_PER_ROW = 16


class Duplicates(Drawn):
    """The duplicates. `remaining` holds the positions of all the other documents, from 0."""

    def __init__(self, columns: dict[str, Any], remaining: Rows, *read: Documents) -> None:
        super().__init__(columns, *read)
        self.remaining = remaining

    def view(self) -> views.View:
        """The largest groups, and the scores of all."""
        cards, kept = views.Cards(), self._references["kept"].rows[:]
        order = np.lexsort((kept, -np.bincount(kept)[kept]))
        hundredths = np.rint(self._columns["score"] * MILLION).astype(np.int64) // (MILLION // 100)
        return {
            "kind": "duplicates",
            "documents": len(self) + len(self.remaining),
            "total": len(self),
            "histogram": np.bincount(hundredths, minlength=101).tolist(),
            "rows": self._carded(order[: views.MOST_ROWS], cards),
            "cards": cards.listed(),
        }


@verb
def dedup(
    source: Source,
    *,
    threshold: Annotated[
        float | None,
        Option(
            SCORE,
            "T",
            f"the least score (default: {DEFAULT_THRESHOLD}; images must have the same pixels)",
        ),
    ] = None,
    against: Annotated[
        Source,
        Option(SOURCE, "SOURCE", "list the documents that this index or other source has instead"),
    ] = None,
    keep: Annotated[
        FilePath | str | None,
        Option(PATH, "PATH", "write what remains: its rows, or the paths of its documents"),
    ] = None,
    prefer: Annotated[
        str | None,
        Option(
            NAME,
            "longest|COL",
            "which duplicate to keep: the longest or largest, or the highest or latest in a "
            "column; COL:lowest for the opposite (default: the first)",
        ),
    ] = None,
    block: Block = None,
    explain: Explain = False,
    **options: Unpack[Options],
) -> Duplicates:
    """List the documents that repeat an earlier one.

    A document is a duplicate if it reaches the threshold against an earlier one that is kept, so
    a chain of small changes never removes an unlike text. Rows have `id`, the closest such `kept`
    document, and their `score`. With `prefer`, "earlier" means "preferred". With `against`,
    `kept` is a document of that source, and the documents are not compared with one another.

    >>> list(dedup(["Blue mug", "red jug", "blue mug!"]))
    [Row(id=2, kept=0, score=1.0)]
    """
    if against is not None and prefer is not None:
        raise OptionError("With --against, that source's document is the one kept. Drop --prefer.")
    names = listed(block)
    reading = dataclasses.replace(Reading.of(options, guess=False), aside=tuple(names))
    if against is None:
        documents = known = load(source, reading)
    else:
        known = load(against, reading.like({}))
        documents = load(source, reading if reading.asked else reading.like(known.recorded))
        documents.paths += known.paths
    write = None if keep is None else keeper(keep, documents)
    if against is None:
        found, blank, terms = _within(documents, threshold, prefer, names, explain, options)
    else:
        blocks = block_codes((documents, names), (known, names)) if names else None
        found, blank, terms = _across(documents, known, threshold, blocks, explain, options)
    note_blanks(blank, documents)

    remains = np.ones(len(documents), np.bool_)
    remains[found.left] = False
    if write:
        write(remains)
    repeats = feedback.counted(found.size, "duplicate")
    written = f" {keep and os.fspath(keep)} has the other {int(remains.sum()):,}." * bool(keep)
    feedback.remark(f"{repeats} in {feedback.counted(len(documents), 'document')}.{written}")
    columns: dict[str, Any] = {
        "id": Reference(documents, found.left),
        "kept": Reference(known, found.right),
        "score": found.scores,
    }
    if explain:
        columns["terms"] = terms
    read = [documents] if against is None else [documents, known]
    return Duplicates(columns, np.flatnonzero(remains), *read)


def _within(
    documents: Documents,
    threshold: float | None,
    prefer: str | None,
    block: list[str],
    explain: bool,
    options: Options,
) -> Found:
    order = preferred_order(documents, prefer)
    screened = _least(threshold) >= join.SURE_THRESHOLD
    space = embed_at_any_size(documents, options, "wording", named=explain, screened=screened)
    if space.thumbnails and prefer == "longest":
        order = largest_first(space.thumbnails[0])
    blocks = block_codes((documents, block)) if block else None
    if threshold is None and isinstance(space, Space) and space.thumbnails:
        found = image_copies.within(documents, space, order, blocks[0] if blocks else None)
    else:
        ranked = within_blocks([space.source], blocks)[0] if blocks else space.source
        ranked = ranked if prefer is None else ranked.take(order)
        rows, ranked = join.contenders(ranked, _least(threshold))
        found = duplicates(ranked, np.arange(len(rows)), _least(threshold)).renumbered(rows, rows)
    found = found.renumbered(order, order).ordered()
    terms = explain_pairs(space, space.source, found) if explain else None
    return Found(found, space.source.blank, terms)


def _across(
    documents: Documents,
    known: Documents,
    threshold: float | None,
    blocks: list[Rows] | None,
    explain: bool,
    options: Options,
) -> Found:
    if threshold is not None or not (known.images and documents.images):
        wanted = Wanted(1, _least(threshold), explain=explain, blocks=blocks)
        return look_up(known, documents, wanted, options, "wording")
    space = embed(known, options, "wording", documents)
    found = image_copies.across(documents, known, space, blocks)
    return Found(found, space.queries.blank, explain_pairs(space, space.queries, found))


def _least(threshold: float | None) -> float:
    return DEFAULT_THRESHOLD if threshold is None else threshold


def duplicates(vectors: AnyVectors, rows: Rows, threshold: float) -> Pairs:
    """Each duplicate among the ascending `rows`, with its closest earlier kept row.

    Where there are too many pairs to list, the first half is settled first. Its few kept rows
    then remove their copies from the second half, before those can meet one another.
    """
    try:
        limit = PAIRS_PER_ROW * len(rows)
        links = join.above(vectors.take(rows), None, threshold, limit)
    except join.TooManyPairs:
        pass
    else:
        return links.to_kept(len(rows)).renumbered(rows, rows)

    def settle(own: Rows) -> tuple[Pairs, Rows]:
        found = duplicates(vectors, own, threshold)
        return found, np.setdiff1d(own, found.left, assume_unique=True)

    first, second = np.array_split(rows, 2)
    in_first, kept_first = settle(first)
    across = _closest_earlier(vectors, second, kept_first, threshold)
    in_second, kept_second = settle(np.setdiff1d(second, across.left, assume_unique=True))
    closer = _closest_earlier(vectors, across.left, kept_second, threshold)
    return Pairs.concatenate([in_first, across, in_second, closer]).best(1)


def _closest_earlier(vectors: AnyVectors, rows: Rows, kept: Rows, threshold: float) -> Pairs:
    """For each of `rows`, the best of the `kept` rows before it. Both are ascending."""
    if not len(rows) or not len(kept) or kept[0] > rows[-1]:
        return Pairs.concatenate([])
    left, right = vectors.take(rows), vectors.take(kept)
    if kept[-1] < rows[0]:
        return join.nearest(left, right, 1, threshold).renumbered(rows, kept)
    try:
        found = join.above(left, right, threshold, PAIRS_PER_ROW * (len(rows) + len(kept)))
    except join.TooManyPairs:
        middle = np.median(np.concatenate([rows, kept]))
        early, late = kept[kept < middle], kept[kept >= middle]
        first, second = rows[rows < middle], rows[rows >= middle]
        parts = (first, early), (second, early), (second, late)
        return Pairs.concatenate(_closest_earlier(vectors, *own, threshold) for own in parts).best(
            1
        )
    found = found.renumbered(rows, kept)
    return found.take(found.right < found.left).best(1)
