"""Results on standard output."""

from __future__ import annotations

import shutil
import sys

from nearkin.results import display, saving
from nearkin.results.result import Result
from nearkin.runtime import feedback
from nearkin.tasks.compare import Comparison

#: Unless it is asked for, a table is a glance at the result.
_GLANCE_ROWS = 50
_GLANCE_TERMS = 15


def for_people(form: str | None) -> bool:
    return form == "table" or (form is None and sys.stdout.isatty())


def width() -> int:
    return shutil.get_terminal_size((120, 0)).columns


def show(result: Result | Comparison, form: str | None, *, explain: bool) -> None:
    if for_people(form):
        if isinstance(result, Comparison):
            print(_comparison_table(result, None if explain else _GLANCE_TERMS, width()))
            if explain and result.passages:
                print(f"\n{_passage_table(result)}")
        elif len(result):
            print(table := result.table(None if form else _GLANCE_ROWS, width()))
            if not form and display.is_cut(table):
                feedback.remark("--format table shows every row, and -o FILE saves them.")
        else:
            feedback.remark("Nothing found.")
    else:
        sheet = saving.Sheet(result.fields, result.records(), report=True)
        saving.WRITERS[f".{form or 'jsonl'}"](sys.stdout.buffer, sheet)
    sys.stdout.flush()


def _comparison_table(result: Comparison, most: int | None, width: int) -> str:
    shares, shown = dict(result.terms), result.vectors[:most]
    columns = [
        display.snippets([own.term for own in shown])._replace(heading="term"),
        display.Column("A", [f"{own.a:.4g}" for own in shown], numeric=True),
        display.Column("B", [f"{own.b:.4g}" for own in shown], numeric=True),
        display.Column(
            "share",
            [f"{shares[own.term]:.3f}" if own.term in shares else "" for own in shown],
            True,
        ),
    ]
    headline = f"score {display.score_text(result.score)}   angle {result.angle:.1f}°"
    table = display.text_table(columns, len(result.vectors), width)
    more = " (--explain shows all)" * (len(shown) < len(result.vectors))
    return f"{headline}\n\n{table}{more}" if shown else headline


def _passage_table(result: Comparison) -> str:
    """Places are in characters."""
    columns = [
        display.Column("in A", [f"{own.left_start}-{own.left_end}" for own in result.passages]),
        display.Column("in B", [f"{own.right_start}-{own.right_end}" for own in result.passages]),
        display.snippets([own.text for own in result.passages])._replace(heading="passage"),
    ]
    return display.text_table(columns, len(result.passages), width())
