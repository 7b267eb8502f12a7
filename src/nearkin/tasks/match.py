"""Which row of one table is which row of another."""

import dataclasses
import re
from collections.abc import Callable
from typing import Annotated, Any, Unpack

import numpy as np

from nearkin import join
from nearkin.errors import InputError, OptionError
from nearkin.join import Pairs
from nearkin.join.scores import MILLION, least_score
from nearkin.learning.assignment import one_to_one as assign
from nearkin.options import (
    COUNT,
    FLAG,
    SCORE,
    SOURCE,
    Block,
    Explain,
    Option,
    Options,
    Source,
    listed,
    verb,
)
from nearkin.results.result import Links, Reference, Result
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Rows
from nearkin.sources.blocks import block_codes
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.sources.tables import MatrixTable, loosely
from nearkin.store.loading import load
from nearkin.tasks import thresholds
from nearkin.tasks.evidence import explain_pairs
from nearkin.weights.parted_space import embed_at_any_size, within_blocks
from nearkin.weights.space import note_blanks

DEFAULT_THRESHOLD = 0.6
_SHOWN = ("left", "right", "score", "margin", "terms")


class Matches(Links):
    """The links. With `histogram` or `truth`, `thresholds` has a row for each step of the score;
    with `truth`, `best_threshold` is the one with the highest F1."""

    thresholds: Result | None = None
    best_threshold: float | None = None
    _shown = _SHOWN
    _kind = "match"

    def _glance(self, most: int | None) -> slice | Rows:
        """If not all rows fit, those with a link come first."""
        if most is None or len(self) <= most:
            return slice(None)
        return np.argsort(self._columns["score"] == 0, kind="stable")[:most]


@verb
def match(
    left: Source,
    right: Source,
    *,
    threshold: Annotated[
        float, Option(SCORE, "T", "the least score of a link")
    ] = DEFAULT_THRESHOLD,
    k: Annotated[int, Option(COUNT, "K", "links for each left row")] = 1,
    one_to_one: Annotated[
        bool, Option(FLAG, "", "link no right row twice, for the best total")
    ] = False,
    block: Block = None,
    histogram: Annotated[
        bool, Option(FLAG, "", "show how the best scores are spread, with sample pairs")
    ] = False,
    truth: Annotated[
        Source, Option(SOURCE, "FILE", "the true pairs of ids, to measure each threshold against")
    ] = None,
    explain: Explain = False,
    **options: Unpack[Options],
) -> Matches:
    """Link each row of one table to the most alike in another.

    Rows have `left`, `right` (None if nothing reaches the threshold), `score`, its `margin` over
    the runner-up, and both rows' columns, as `left_NAME` and `right_NAME`. A column that the two
    sides call differently is given as `LEFT=RIGHT`.

    >>> found = match(["Kestral Labs", "Oak & Ash"], ["Northwind Paper", "Kestrel Labs"])
    >>> [(row.left_text, row.right_text) for row in found]
    [('Kestral Labs', 'Kestrel Labs'), ('Oak & Ash', None)]
    """
    if one_to_one and k > 1:
        raise OptionError("--one-to-one gives each row one link. Leave out -k.")
    ours, theirs = _sides(left, right, Reading.of(options), listed(block))
    space = embed_at_any_size(theirs, options, "spelling", ours, named=explain, shared=True)
    note_blanks(space.queries.blank, ours, "left row")
    note_blanks(space.source.blank, theirs, "right row")
    a, b = space.queries, space.source
    if block:
        sides = zip((ours, theirs), zip(*map(_either, listed(block)), strict=True), strict=True)
        a, b = within_blocks([a, b], block_codes(*sides))
    near = join.nearest(a, b, k + 1)

    def links(least: float) -> Pairs:
        if one_to_one:
            return assign(a, b, least)
        return near.take((near.millionths >= least_score(least)) & (near.ranks() <= k))

    found = links(threshold)
    alone = np.setdiff1d(np.arange(len(ours)), found.left)
    places = np.searchsorted(found.left, alone)
    rows, partners = np.insert(found.left, places, alone), np.insert(found.right, places, -1)
    columns: dict[str, Any] = {
        "left": Reference(ours, rows),
        "right": Reference(theirs, partners, gaps=True),
        "score": np.insert(found.scores, places, 0),
        "margin": np.insert(_margins(found, near, len(ours)), places, 0),
    }
    if explain:
        terms = iter(explain_pairs(space, space.queries, found))
        columns["terms"] = [next(terms) if partner >= 0 else [] for partner in partners.tolist()]
    columns |= _carried(ours, rows, "left") | _carried(theirs, partners, "right")
    result = Matches(columns, ours, theirs)
    linked = f"{len(ours) - len(alone):,} of {feedback.counted(len(ours), 'left row')}"
    feedback.remark(f"Linked {linked}, at --threshold {threshold:g}.")
    if histogram or truth is not None:
        _add_report(result, (ours, theirs), near.best(1), links, threshold, truth)
    return result


def _either(name: str) -> tuple[str, str]:
    r"""`a=b:2` is `a:2` on the left, and `b:2` on the right. `\=` is part of a name."""
    both = re.fullmatch(r"(.+?)(?<!\\)=(.+?)(:[\d.]+)?", name)
    left, right = (both[1] + (both[3] or ""), both[2] + (both[3] or "")) if both else (name, name)
    return left.replace(r"\=", "="), right.replace(r"\=", "=")


def _sides(left: Source, right: Source, reading: Reading, blocks: list[str]) -> list[Documents]:
    def read(source: Source, side: int, like: Documents | None = None) -> Documents:
        own = dataclasses.replace(
            reading,
            columns=tuple(_either(name)[side] for name in reading.columns),
            vectors=tuple(_either(name)[side] for name in reading.vectors),
            id=reading.id and _either(reading.id)[side],
            aside=tuple(_either(name)[side] for name in blocks),
        )
        try:
            return load(
                source, own.like(like.recorded) if like and like.recorded and not own.asked else own
            )
        except InputError as error:
            if " has no column " not in str(error):
                raise
            escape = r", and an = within a name as \=" * ("=" in str(error))
            raise InputError(
                f"{error} Write a column that the two sides call differently as LEFT=RIGHT{escape}."
            ) from None

    theirs = read(right, 1)
    return [read(left, 0, theirs), theirs]


def _margins(found: Pairs, near: Pairs, height: int) -> Any:
    """Each link's score, less that of its left row's best other partner."""
    ranks, first, second = near.ranks(), np.full((2, height), -1), np.zeros(height, np.int64)
    leaders = near.take(ranks == 1)
    first[:, leaders.left] = leaders.right, leaders.millionths
    second[near.left[ranks == 2]] = near.millionths[ranks == 2]
    rivals = np.where(first[0, found.left] == found.right, second[found.left], first[1, found.left])
    return (found.millionths - rivals) / MILLION


def _carried(documents: Documents, rows: Rows, side: str) -> dict[str, Any]:
    """The rows' own columns, but for their ids, under names that can be attributes."""
    tables = [table for table in documents.tables if not isinstance(table, MatrixTable)]
    cells: dict[str, Any] = {}
    start = 0
    for table in tables:
        taken: set[str] = set()
        for column, key in enumerate(table.keys if not table.of_files else ()):
            name = f"{side}_" + re.sub(r"\W+", "_", key.strip())
            name = name if name.isidentifier() else f"{side}_{column + 1}"
            name += f"_{column + 1}" * (name in taken)
            taken.add(name)
            if loosely(key) != "id":
                own = cells.setdefault(name, np.full(len(documents) + 1, None, object))
                own[start : start + len(table)] = np.fromiter(
                    table.values(column), object, len(table)
                )
        start += len(table)
    return {name: own[rows] for name, own in cells.items()}


def _add_report(
    result: Matches,
    sides: tuple[Documents, Documents],
    best: Pairs,
    links: Callable[[float], Pairs],
    threshold: float,
    truth: Source,
) -> None:
    known = None if truth is None else thresholds.true_pairs(truth, *sides)
    steps, result.best_threshold = thresholds.steps(sides, best, links, known)
    result.thresholds = steps
    result.report = lambda width: thresholds.report(
        steps, sides, best, threshold, result.best_threshold, width
    )
