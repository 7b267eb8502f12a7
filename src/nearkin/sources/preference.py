"""The order in which `dedup --prefer` meets the documents. Of two duplicates, the first stays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.runtime.arrays import Rows
from nearkin.sources import dates, numbers
from nearkin.sources.documents import Documents
from nearkin.sources.tables import Table, as_text

_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def preferred_order(documents: Documents, prefer: str | None) -> Rows:
    """The longest text or the highest value first, blanks last, and equals in source order."""
    if prefer is None:
        return np.arange(len(documents))
    if prefer == "longest":
        if not documents.fields:
            raise InputError("--prefer longest needs texts, and the source is ready vectors.")
        lengths = [len(text.strip()) for text in documents.texts(np.arange(len(documents)))]
        return np.argsort(-np.array(lengths, np.int64), kind="stable")
    name = prefer.removesuffix(":lowest")
    values = [_values(table, table.require(name)) for table in documents.tables if len(table)]
    merits = np.concatenate([[], *values])
    return np.argsort(merits if name != prefer else -merits, kind="stable")  # NaN sorts last


def _values(table: Table, column: int) -> NDArray[np.float64]:
    """Numbers, yes and no, or dates. NaN for a blank."""
    cells = table.values(column)
    texts = [as_text(cell).strip() for cell in cells]
    filled = [row for row, text in enumerate(texts) if text]
    place = f"{table.name}, column {table.keys[column]!r}"
    given = [cells[row] for row in filled]

    found: list[Any] = [_TRUTH.get(texts[row].casefold()) for row in filled]
    if None in found:
        read = numbers.read_cells(given, table.name, table.separator)
        found = [own if isinstance(own, float) else None for own in read]
    if None in found:
        moments = dates.timestamps(given, place)
        found = moments if moments.count(None) < found.count(None) else found
    if None in found:
        row = filled[found.index(None)]
        raise InputError(
            f"{place}: row {row + 1} has {texts[row][:40]!r}, where --prefer needs a number or a "
            "date, like the rest of the column."
        )
    values = np.full(len(cells), np.nan)
    values[filled] = found
    return values
