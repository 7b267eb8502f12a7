"""Help in choosing `match`'s threshold: how the scores are spread, and how right each cut is."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.join import Pairs
from nearkin.join.scores import MILLION, least_score
from nearkin.options import Source
from nearkin.results import display
from nearkin.results.result import Reference, Result
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Rows
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.sources.numbers import plain_number
from nearkin.sources.tables import as_text
from nearkin.store.loading import load

Sides = tuple[Documents, Documents]

_STEPS = 20
_BAR = 30
_SAMPLES = 5
_NO_MATCH = ("false", "no")
_VERDICTS = ("match", "is match", "label", "score")


def true_pairs(truth: Source, left: Documents, right: Documents) -> Rows:
    """Each as one integer. They are the columns `left` and `right`, or else the first two."""
    ids = _listed(truth)
    ours, theirs = (side.find([pair[i] for pair in ids]) for i, side in enumerate((left, right)))
    known = [ours[a] << 32 | theirs[b] for a, b in ids if a in ours and b in theirs]
    unknown = [(a, b) for a, b in ids[1:] if b and (a not in ours or b not in theirs)]
    if not known:
        example = f"{left.ids[0]}, {right.ids[0]}" if len(left) and len(right) else "1, 1"
        raise InputError(f"--truth has no pair of a left id and a right id, such as {example}.")
    if unknown:
        count = feedback.counted(len(unknown), "pair")
        feedback.notice(
            f"Passed over {count} of --truth with an unknown id, such as {', '.join(unknown[0])}."
        )
    return np.unique(known)


def _listed(truth: Source) -> list[tuple[str, str]]:
    """A file's header comes first, since it may be a pair like the others."""
    truth = truth.tolist() if isinstance(truth, np.ndarray) else truth
    truth = list(truth) if isinstance(truth, Iterator | Result) else truth
    if isinstance(truth, list | tuple | set) and all(
        isinstance(own, list | tuple) for own in truth
    ):
        if short := [own for own in truth if len(own) < 2]:
            raise InputError(f"--truth has {short[0]!r}, where a left id and a right id are due.")
        return [("", ""), *((as_text(own[0]), as_text(own[1])) for own in truth)]
    found, listing = [], load(truth, Reading(bare=True, aside=("left", "right")))
    for table in listing.tables:
        if len(table.header) < 2:
            raise InputError(f"{table.name} must have two columns: left ids, and right ids.")
        named = [table.find("left"), table.find("right")]
        a, b = (0, 1) if named[0] is None or named[1] is None else (named[0], named[1])
        verdict = next((at for name in _VERDICTS if (at := table.find(name)) is not None), None)
        verdicts = [""] * len(table) if verdict is None else table.values(verdict)
        header = table.header[a].strip(), table.header[b].strip()
        found.append(header if listing.paths else ("", ""))
        for own in zip(table.values(a), table.values(b), verdicts, strict=True):
            ours, theirs, said = (as_text(cell).strip() for cell in own)
            if ours and theirs and said.casefold() not in _NO_MATCH and plain_number(said) != 0:
                found.append((ours, theirs))
    return found


def steps(
    sides: Sides, best: Pairs, links: Callable[[float], Pairs], known: Rows | None
) -> tuple[Result, float | None]:
    """For each `threshold`, the left `rows` whose best score is from there to the next."""
    cuts = np.arange(_STEPS, -1, -1) / _STEPS
    counts = np.bincount(best.millionths // (MILLION // _STEPS), minlength=_STEPS + 1)
    counts[0] += len(sides[0]) - best.size
    columns: dict[str, Any] = {"threshold": cuts, "rows": counts[::-1]}
    if known is None:
        return Result(columns), None
    found = [links(cut) for cut in cuts.tolist()]
    made = np.array([own.size for own in found])
    right = np.array([np.isin(own.left << 32 | own.right, known).sum() for own in found])
    columns["precision"] = np.where(made > 0, right / np.maximum(made, 1), 1).round(6)
    columns["recall"] = (right / len(known)).round(6)
    columns["f1"] = (2 * right / (made + len(known))).round(6)
    tied = cuts[columns["f1"] == columns["f1"].max()]
    return Result(columns), float(tied[len(tied) // 2])


def report(
    table: Result, sides: Sides, best: Pairs, threshold: float, chosen: float | None, width: int
) -> str:
    most = max(max(row.rows for row in table), 1)
    columns = [display.column(name, [getattr(row, name) for row in table]) for name in table.fields]
    bars = display.Column("", ["#" * -(-_BAR * row.rows // most) for row in table])
    parts = [display.text_table([*columns, bars], len(table), width)]
    if chosen is not None:
        parts.append(f"The best F1 is at --threshold {chosen:g}.")
    order = np.argsort(-best.millionths, kind="stable")
    cut = int((best.millionths >= least_score(threshold)).sum())
    for title, rows in (
        ("at or above", order[max(cut - _SAMPLES, 0) : cut]),
        ("below", order[cut : cut + _SAMPLES]),
    ):
        if len(rows):
            parts.append(f"just {title} {threshold:g}\n{_sample(sides, best.take(rows), width)}")
    return "\n\n".join(parts)


def _sample(sides: Sequence[Documents], pairs: Pairs, width: int) -> str:
    ends = {"left": Reference(sides[0], pairs.left), "right": Reference(sides[1], pairs.right)}
    return Result({**ends, "score": pairs.scores}).table(None, width)
