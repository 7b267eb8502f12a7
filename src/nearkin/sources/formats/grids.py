"""Finds the header in the cells of a spreadsheet or a delimited file."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from nearkin.runtime import feedback
from nearkin.sources.columns import Reading
from nearkin.sources.tables import Table, as_text, loosely

#: A header stands among this many first rows that are not blank.
_HEADER_ROWS = 30
_TITLE_ROWS = 5
_TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum):?", re.IGNORECASE)

Grid = Sequence[Sequence[Any]]


def filled(row: Sequence[Any]) -> int:
    return sum(1 for cell in row if cell != "" and as_text(cell).strip())


def is_blank(row: Sequence[Any]) -> bool:
    return not any(cell != "" and as_text(cell).strip() for cell in row)


def names_in(row: Sequence[Any], names: frozenset[str]) -> int:
    return len(
        names.intersection(
            loosely(cell) for cell in row if isinstance(cell, str) and len(cell) < 200
        )
    )


def find_header(rows: Grid, reading: Reading) -> int | None:
    """The header's position, or None if all is blank. Rows above it are a title and notes."""
    top = list(itertools.islice((i for i, row in enumerate(rows) if filled(row)), _HEADER_ROWS))
    if not top:
        return None
    top = list(itertools.dropwhile(lambda i: _is_comment(rows[i], reading), top)) or top
    sizes = [filled(rows[i]) for i in top]
    hits = [names_in(rows[i], reading.expected) for i in top]
    best = hits.index(max(hits))
    # A cell of data may say "text" too, so the rows above must not look like the table's own.
    if hits[best] and (
        best == 0
        or hits[best] > 1
        or names_in(rows[top[best]], reading.asked)
        or max(sizes[:best]) < sizes[best]
        or (best <= _TITLE_ROWS and top[best] - 1 not in top and top[best - 1] - top[0] == best - 1)
    ):
        return top[best]
    if max(sizes) == 1 and len(top) > 2 and top[1] - top[0] > 1 and top[2] - top[1] == 1:
        # One column, whose first row stands apart: a title if it is wordier than the next.
        first, second = (len(" ".join(map(as_text, rows[i])).split()) for i in top[:2])
        return top[first > second]
    for i, size in zip(top, sizes, strict=True):
        # pandas leaves the heading of its index empty.
        unnamed_index = len(rows[i]) > 1 and rows[i][0] == "" and size == len(rows[i]) - 1
        if 2 * (size + unnamed_index) > max(sizes):
            return i
    raise AssertionError("the fullest row always qualifies")


def _is_comment(row: Sequence[Any], reading: Reading) -> bool:
    return bool(re.match(r"# \S", as_text(row[0]))) and filled(row) == 1 > names_in(
        row, reading.asked
    )


def note_title(name: str, rows: Grid, header: int) -> None:
    if title := next((row for row in rows[:header] if filled(row)), None):
        words = " ".join(map(as_text, title)).strip()[:50]
        feedback.notice(
            f"{name}: taking row {header + 1} as the header, under the title {words!r}."
        )


def note_total(table: Table) -> None:
    """A firm may be named Total, so a last row of that word and numbers is not dropped."""
    for record in table.records(np.arange(max(len(table) - 1, 0), len(table))):
        label, *rest = [text for own in record.values() if (text := as_text(own).strip())] or [""]
        if _TOTAL.fullmatch(label) and rest and all(re.search(r"\d", own) for own in rest):
            feedback.notice(
                f"{table.name}: the last row, {label!r}, counts as a document. If it is the "
                "table's total, delete it."
            )
