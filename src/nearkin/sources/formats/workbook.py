"""Excel and OpenDocument spreadsheets."""

from __future__ import annotations

import io
from typing import Any

import python_calamine as calamine

from nearkin.errors import InputError
from nearkin.runtime import feedback
from nearkin.sources.columns import Reading
from nearkin.sources.files import File, locked
from nearkin.sources.formats.grids import find_header, is_blank, names_in, note_title, note_total
from nearkin.sources.tables import GridTable, Table, as_text, loosely

_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")  # the stream that holds a locked workbook


def read(file: File, reading: Reading) -> list[Table]:
    """The sheet asked for, or the only one, or else all that have the text's column."""
    book = _open(file)
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        and (
            loosely(sheet.name) == loosely(reading.sheet)
            if reading.sheet
            else sheet.visible == calamine.SheetVisibleEnum.Visible
        )
    ]
    listing = f"Choose among {', '.join(map(repr, book.sheet_names))} with --sheet."
    if not names:
        raise InputError(f"{file.name} has no sheet {reading.sheet or 'to show'!r}. {listing}")
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    grids = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    headers = {name: at for name in names if (at := find_header(grids[name], reading)) is not None}

    chosen = list(headers)
    if len(chosen) > 1:
        wanted = reading.asked or frozenset({"title", "text"})
        chosen = [name for name in chosen if names_in(grids[name][headers[name]], wanted)]
        if not chosen:
            raise InputError(f"{file.name} has several sheets. {listing}")
        which = ", ".join(map(repr, chosen))
        feedback.notice(
            f"{file.name}: reading the sheet{'s' * (len(chosen) > 1)} {which}. {listing}"
        )
    tables = [
        _table(f"{file.name}#{name}" if chosen[1:] else file.name, grids[name], headers[name])
        for name in chosen
    ]
    return tables or [GridTable(file.name, [], [])]


def _open(file: File) -> calamine.CalamineWorkbook:
    content = file.read()
    file.zip_parts(content)
    try:
        return calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    except calamine.CalamineError as error:
        if isinstance(error, calamine.PasswordError) or _ENCRYPTED in content:
            raise locked(file.name) from None
        raise


def _table(name: str, grid: list[list[Any]], header: int) -> Table:
    note_title(name, grid, header)
    rows = [row for row in grid[header:] if not is_blank(row)]
    used = [column for column, cells in enumerate(zip(*rows, strict=True)) if not is_blank(cells)]
    heading, *body = ([_value(row[column]) for column in used] for row in rows)
    table = GridTable(name, list(map(as_text, heading)), body)
    table.typed = True
    note_total(table)
    return table


def _value(cell: Any) -> Any:
    """Every number is stored as a float, and an empty cell comes as an empty string."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        return int(cell)
    return None if cell == "" else cell
