"""Ready vectors: from matrices, and from columns of numbers as people write them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.sources.tables import Table, as_text

#: Wider sparse matrices are almost all empty columns, and the joins keep arrays by column.
WIDEST = 1 << 28

_NOTATIONS = {  # by decimal mark
    ".": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?"),
}
_SPACERS = str.maketrans("\u2212", "-", " \t'\u2019\u00a0\u202f")


def plain_number(text: str) -> float:
    """The number that Python reads in `text`, or NaN."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def checked(matrix: Any, name: str) -> Any:
    """A NumPy array or SciPy matrix as an array or CSR matrix, once it proves to be vectors."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{name} has the shape {matrix.shape} and the type {matrix.dtype}. Ready vectors are a "
            "matrix of real numbers with one row for each document."
        )
    if matrix.shape[1] > WIDEST:
        raise InputError(f"{name} has {matrix.shape[1]:,} columns; the limit is {WIDEST:,}.")
    dense = isinstance(matrix, np.ndarray)
    matrix = np.asarray(matrix) if dense else matrix.tocsr()
    values = matrix if dense else matrix.data
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        first = np.nonzero(~np.isfinite(values))[0][0]
        row = first if dense else np.searchsorted(matrix.indptr, first, "right") - 1
        raise InputError(f"{name}: row {row} (from 0) holds NaN or infinity. Replace or drop it.")
    return matrix


def vector(given: Any) -> NDArray[np.float64]:
    """One vector, from numbers or from a string such as `5,1`."""
    cells = given.toarray() if hasattr(given, "toarray") else given
    try:
        values = np.asarray(
            re.split(r"[,\s]+", cells.strip()) if isinstance(cells, str) else cells, np.float64
        )
    except (TypeError, ValueError):
        values = np.asarray(math.nan)
    if values.ndim == 0 or values.size != values.shape[-1] or not np.isfinite(values).all():
        raise InputError(f"{str(given)[:60]!r} is not a vector of finite numbers, such as 5,1.")
    return values.reshape(-1)


def stacked(matrices: Sequence[Any]) -> Any:
    if len(widths := {matrix.shape[1] for matrix in matrices}) > 1:
        raise InputError(f"The source mixes vectors of {min(widths)} and {max(widths)} numbers.")
    if len(matrices) == 1:
        return matrices[0]
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.vstack(matrices)
    from scipy import sparse

    return sparse.vstack([sparse.csr_matrix(matrix) for matrix in matrices], format="csr")


def matrix(table: Table, columns: Sequence[int]) -> NDArray[np.float64]:
    """The numbers in these columns. A column of lists, such as embeddings, gives several."""
    cells = [table.values(column) for column in columns]
    read = iter(read_cells([cell for own in cells for cell in own], table.name, table.separator))
    blocks = []
    for column, own in zip(columns, cells, strict=True):
        rows: list[Any] = []
        for cell, number in zip(own, read, strict=False):
            if number is None or (rows and np.shape(number) != np.shape(rows[0])):
                shown = repr(as_text(cell)[:40]) if as_text(cell).strip() else "nothing"
                needed = f"a list of {len(rows[0])}" if rows and np.ndim(rows[0]) else "a number"
                raise InputError(
                    f"{table.name}: row {len(rows) + 1} has {shown} in the column "
                    f"{table.keys[column]!r}, where --vectors needs {needed}."
                )
            rows.append(number)
        blocks.append(np.array(rows, np.float64))
    return np.column_stack(blocks)


def read_cells(cells: Sequence[Any], place: str, separator: str = "") -> list[Any]:
    """Each cell as a finite number or a list of them, or else None."""
    texts = {
        cell: normalize("NFKC", cell).translate(_SPACERS) for cell in cells if isinstance(cell, str)
    }
    mark = _decimal_mark(set(texts.values()), place, separator)
    plain = str.maketrans({mark: ".", "." if mark == "," else ",": None})

    def read(cell: Any) -> Any:
        if isinstance(cell, str) and cell.lstrip().startswith("["):  # a list, saved as text
            cell = re.split(r"[,\s]+", cell.strip().strip("[]").strip())
        elif isinstance(cell, str):
            written = _NOTATIONS[mark].fullmatch(texts[cell])
            cell = plain_number(written[0].translate(plain)) if written else math.nan
        if isinstance(cell, float):
            return cell if math.isfinite(cell) else None
        try:
            values = np.asarray(cell, np.float64)
        except (TypeError, ValueError, OverflowError):
            return None
        if values.ndim > 1 or not np.isfinite(values).all():
            return None
        return values if values.ndim else float(values)

    return list(map(read, cells))


def _decimal_mark(texts: set[str], place: str, separator: str) -> str:
    """One mark holds for all the cells. `1.234` alone is taken as programs write it."""
    point, comma = ({text for text in texts if own.fullmatch(text)} for own in _NOTATIONS.values())
    if point != comma:
        return "." if len(point) >= len(comma) else ","
    for text in sorted(point):
        # Semicolons separate the cells where a comma is the decimal mark.
        if "," in text or ("." in text and separator == ";"):
            raise InputError(
                f"{place}: {text} could be a decimal or a number in the thousands, and no "
                "other cell tells which. Save the numbers without thousands separators, and with "
                "other than three decimals."
            )
    return "."
