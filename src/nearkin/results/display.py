"""Rows as a table for people. Users' text stays text: no escape code or markup gets through."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_GAP = "  "
_SNIPPET_CHARACTERS = 200
_SCORES = ("score", "margin", "left_share", "right_share", "precision", "recall", "f1")
_NARROWEST = 12
_LISTED_ITEMS = 12


class Column(NamedTuple):
    heading: str
    cells: list[str]
    numeric: bool = False
    elastic: bool = False  #: whether it may be cut to fit


def harmless(text: str) -> str:
    """One line, without control characters or marks that reorder the text around them."""
    line = " ".join(text.split())
    if line.isprintable():
        return line
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else "\ufffd" for c in line)


def column(heading: str, values: Sequence[Any]) -> Column:
    if values and isinstance(values[0], list):
        return Column(
            heading, [harmless(", ".join(map(_item, own))) for own in values], elastic=True
        )
    if heading in _SCORES:
        return Column(heading, list(map(score_text, values)), numeric=True)
    if heading == "threshold":
        return Column(heading, [f"{value:.2f}" for value in values], numeric=True)
    if heading in ("headline", "title"):
        return Column(heading, [harmless(value or "") for value in values], elastic=True)
    values = ["-" if value is None else value for value in values]
    numeric = all(isinstance(value, int | float) for value in values)
    return Column(heading, [harmless(str(value)) for value in values], numeric)


def _item(item: Any) -> str:
    if hasattr(item, "left_start"):
        return f'"{item.text[:_SNIPPET_CHARACTERS]}"'
    parts = [own for own in (item if isinstance(item, tuple) else [item]) if own is not None]
    return " ".join(f"{own:.2f}" if isinstance(own, float) else str(own) for own in parts)


def score_text(score: float) -> str:
    """Three decimals, in which only equal vectors show as 1."""
    return f"{score if score == 1 else min(score, 0.999):.3f}"


def snippets(texts: Sequence[str]) -> Column:
    cells = [harmless(text.lstrip()[:_SNIPPET_CHARACTERS]) for text in texts]
    return Column("", cells, elastic=True)


def text_table(columns: Sequence[Column], total: int, width: int) -> str:
    """`total` is the number of rows, of which the columns may hold only the first."""
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, [own.heading, *own.cells])) for own in columns]
    elastic = sorted((i for i, own in enumerate(columns) if own.elastic), key=widths.__getitem__)
    room = width - len(_GAP) * (len(columns) - 1) - sum(widths) + sum(widths[i] for i in elastic)
    for served, i in enumerate(elastic):
        widths[i] = min(widths[i], max(room // (len(elastic) - served), _NARROWEST))
        room -= widths[i]

    def fit(text: str, own: Column, size: int) -> str:
        if cell_len(text) > size:
            return set_cell_size(text, size - 1) + "…"
        return text.rjust(size) if own.numeric else set_cell_size(text, size)

    rows = zip(*([own.heading, *own.cells] for own in columns), strict=True)
    lines = [_GAP.join(map(fit, row, columns, widths)).rstrip() for row in rows]
    return "\n".join([*lines, *_rest(columns, total)])


def listing(fields: Mapping[str, Any]) -> str:
    """A name and its value on each line. Fields without a value are left out."""

    def shown(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {shown(own)}" for name, own in value.items())
        if isinstance(value, list):
            return ", ".join(map(shown, value[:_LISTED_ITEMS])) + ", …" * bool(
                value[_LISTED_ITEMS:]
            )
        return f"{value:,}" if type(value) is int else harmless(str(value))

    filled = {name: value for name, value in fields.items() if value not in (None, [], {})}
    width = max(map(len, filled))
    return "\n".join(f"{name:{width}}{_GAP}{shown(value)}" for name, value in filled.items())


def html_table(columns: Sequence[Column], total: int) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        styles = (f'style="text-align:{"right" if own.numeric else "left"}"' for own in columns)
        parts = (
            f"<{tag} {own}>{html.escape(cell)}</{tag}>"
            for cell, own in zip(cells, styles, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    body = "".join(row("td", cells) for cells in zip(*(own.cells for own in columns), strict=True))
    head = row("th", [own.heading for own in columns])
    rest = "".join(f"<p>{line}</p>" for line in _rest(columns, total))
    # The classes keep notebooks from reading dollar signs as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{head}{body}</table>{rest}'


def html_text(text: str) -> str:
    return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(text)}</pre>'


def is_cut(table: str) -> bool:
    return "\n… and " in table


def _rest(columns: Sequence[Column], total: int) -> list[str]:
    hidden = total - len(columns[0].cells)
    return [f"… and {hidden:,} more"] if hidden else []
