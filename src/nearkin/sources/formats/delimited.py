"""CSV and TSV. No row is dropped, split or merged: a doubtful one is an error."""

from __future__ import annotations

import copy
import csv
import dataclasses
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from nearkin.errors import InputError
from nearkin.runtime.arrays import Rows
from nearkin.sources.columns import Reading
from nearkin.sources.files import MIB, Allowance, File
from nearkin.sources.formats.grids import is_blank, note_title, note_total
from nearkin.sources.formats.separators import ONE_COLUMN, Layout, find_layout
from nearkin.sources.parts import after_last_line, text_parts
from nearkin.sources.tables import ArrowTable, GridTable, Table

#: From this size, Arrow's parser repays its import.
ARROW_FROM = MIB
_QUOTE = ord('"')
#: Many programs write tabs and lists of texts with no quoting at all.
_MAYBE_UNQUOTED = ("\t", ONE_COLUMN)


def read(file: File, reading: Reading) -> list[Table]:
    content, encoding = file.utf8()
    layout = _layout(content, file.name, reading)
    if layout is None:
        return [GridTable(file.name, [], [])]
    table, _ = _table(content, file, layout, encoding)
    note_total(table)
    return [table]


def read_parts(file: File, reading: Reading) -> Iterator[Table]:
    """A stray quote leaves open where rows end, so from there on the file is read as one."""
    layout: Layout | None = None

    def cut(text: bytearray) -> int:
        nonlocal layout
        end = after_last_line(text)
        quotes = text.count(b'"', 0, end)
        while quotes % 2:
            end, later = text.rfind(b"\n", 0, end - 1) + 1, end
            quotes -= text.count(b'"', end, later)
        layout = layout or _layout(bytes(text[:end]), file.name, reading)
        return end if layout and _well_quoted(memoryview(text)[:end], layout.separator) else 0

    short, settled, table = 0, False, None
    for part in text_parts(file, cut):
        if layout is None:
            yield from read(part, reading)
            continue
        if not settled and layout.separator in _MAYBE_UNQUOTED and b'"' in part.read():
            layout, settled = layout._replace(stray=_stray_line(file, layout)), True
        own, header = layout, b""
        if part.first_line > 1:
            own = layout._replace(rows=[layout.rows[layout.header]], header=0)
            header = next(delimited_lines(own.rows, layout.separator, "\n")).encode()
            part.first_line -= len(header.splitlines())
        table, short = _table(header + part.read(), part, own, "utf-8", short)
        yield table
    if table:
        note_total(table)


def delimited_lines(rows: Iterable[Iterable[Any]], separator: str, ending: str) -> Iterator[str]:
    """Rows as lines that any CSV reader gives back unchanged."""

    class Echo:
        def write(self, line: str) -> str:
            return line[:-2] + ending

    # The writer quotes only the line breaks that its own line ending holds.
    return map(csv.writer(Echo(), delimiter=separator, lineterminator="\r\n").writerow, rows)


def _layout(content: bytes, name: str, reading: Reading) -> Layout | None:
    head = content if len(content) <= MIB else content[: content.rfind(b"\n", 0, MIB) + 1 or MIB]
    layout = find_layout(head.decode(errors="replace"), name, reading)
    if layout:
        note_title(name, layout.rows, layout.header)
    return layout


def _stray_line(file: File, layout: Layout) -> int:
    """A stray quote anywhere makes all quotes text, so this takes a pass over the whole file."""
    again = copy.copy(file)
    again.allowance = Allowance(file.size)
    texts = (part.read().decode(errors="replace") for part in text_parts(again))
    lines = itertools.chain.from_iterable(io.StringIO(text, newline="") for text in texts)
    rows = csv.reader(
        lines, delimiter=layout.separator, skipinitialspace=layout.spaced, strict=True
    )
    line = 1
    try:
        for _ in rows:
            line = rows.line_num + 1
    except csv.Error:
        return line
    return 0


def _table(
    content: bytes, file: File, layout: Layout, encoding: str, short_before: int = 0
) -> tuple[Table, int]:
    """Also the width of its last row, if that is short: the next part may hold its other half."""
    table = _read_regular(content, file.name, layout) if len(content) >= ARROW_FROM else None
    short = 0
    if table is None:
        rows, short = _read_carefully(file.decode(content, "utf-8"), file, layout, short_before)
        table = GridTable(file.name, layout.rows[layout.header], rows)
    table.typed, table.separator = True, layout.separator
    # A copy, or the table would keep itself and its file alive until the next garbage collection.
    cells, encode = copy.copy(table), dataclasses.replace(file, content=b"").encode
    separator = layout.separator.replace(ONE_COLUMN, "\t" if file.ending == ".tsv" else ",")
    heading = [] if file.continues else [table.header]

    def rewrite(rows: Rows) -> bytes:
        lines = itertools.chain(heading, (record.values() for record in cells.records(rows)))
        return encode("".join(delimited_lines(lines, separator, layout.ending)), encoding)

    table.rewrite = rewrite
    return table, short


def _read_carefully(
    text: str, file: File, layout: Layout, short_before: int
) -> tuple[list[list[str]], int]:
    try:
        if layout.stray:
            raise _stray_quote(layout.stray)
        return _parse(text, file, layout, csv.QUOTE_MINIMAL, short_before)
    except csv.Error as error:
        try:
            if layout.separator not in _MAYBE_UNQUOTED:
                raise
            return _parse(text, file, layout, csv.QUOTE_NONE, short_before)
        except (csv.Error, InputError):
            raise InputError(f"{file.name}: {error}") from None


def _parse(
    text: str, file: File, layout: Layout, quoting: Any, short_before: int
) -> tuple[list[list[str]], int]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=layout.separator,
        skipinitialspace=layout.spaced,
        quoting=quoting,
        strict=True,
    )
    header = layout.rows[layout.header]
    rows: list[list[str]] = []
    line = file.first_line
    try:
        for number, row in enumerate(reader):
            if number > layout.header and not is_blank(row):
                short = len(row) if len(row) < len(header) else 0
                if len(row) != len(header):
                    _check_width(row, header, short_before, f"{file.name}: line {line}")
                    row = (row + [""] * len(header))[: len(header)]
                rows.append(row)
                short_before = short
            line = reader.line_num + file.first_line
    except csv.Error:
        raise _stray_quote(line) from None
    return rows, short_before


def _stray_quote(line: int) -> csv.Error:
    return csv.Error(
        f"the row that starts on line {line} has a quote that is not closed, or is followed by "
        'more text. Put the whole cell in quotes, and write a quote inside it as "".'
    )


def _check_width(row: Sequence[str], header: Sequence[str], short_before: int, place: str) -> None:
    """Empty cells at a row's end may be missing or spare, unless the row could be half of one."""
    width = len(header)
    while width > 1 and not header[width - 1]:
        width -= 1
    if not is_blank(row[len(header) :]):
        raise InputError(
            f"{place} has {len(row)} cells and the header has {len(header)}. Put quotes around "
            "any cell that holds the separator."
        )
    if len(row) < width and (len(row) == 1 or short_before + len(row) == width + 1):
        raise InputError(
            f"{place} has {len(row)} of the header's {width} cells: {row[0][:40]!r}. Put quotes "
            "around any cell that holds a line break, and remove notes below the table."
        )


def _read_regular(content: bytes, name: str, layout: Layout) -> Table | None:
    """The same rows as `_read_carefully` gives, many times faster. None for an irregular file."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    header, above = layout.rows[layout.header], layout.rows[: layout.header + 1]
    broken_above = any("\n" in cell or "\r" in cell for row in above for cell in row)
    if layout.spaced or layout.stray or broken_above or not _well_quoted(content, layout.separator):
        return None
    names = [str(column) for column in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=len(above), block_size=4 * MIB),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    written = pc.match_substring_regex(table.column(0), r"[^\s\pZ\x0b\x1c-\x1f\x85]")
    for column in table.columns[1:]:
        if pc.all(written).as_py() is not False:
            break
        written = pc.or_(written, pc.match_substring_regex(column, r"[^\s\pZ\x0b\x1c-\x1f\x85]"))
    if pc.all(written).as_py() is False:
        table = table.filter(written)
    return ArrowTable(name, table.rename_columns(header))


def _well_quoted(content: bytes | memoryview, separator: str) -> bool:
    """Whether quotes only enclose whole cells. Arrow would let a stray one swallow rows."""
    data = np.frombuffer(content, np.uint8)
    edge = np.zeros(256, np.bool_)
    edge[[ord(separator), _QUOTE, ord("\n"), ord("\r")]] = True
    opened = 0
    for start in range(0, len(data), MIB):
        quotes = np.flatnonzero(data[start : start + MIB] == _QUOTE) + start
        outside = np.concatenate([quotes[opened::2] - 1, quotes[1 - opened :: 2] + 1])
        if not edge[data.take(outside, mode="clip")].all():
            return False
        opened = (opened + len(quotes)) % 2
    return not opened
