"""JSON and JSON Lines, told apart by their content, since people use the endings loosely."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from nearkin.errors import InputError
from nearkin.runtime.arrays import Rows
from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.parts import text_parts
from nearkin.sources.tables import RecordTable, Table, as_lines, loosely
from nearkin.sources.texts import DeferredTexts, Texts

_BRACE = ord("{")


def read(file: File, reading: Reading) -> list[Table]:
    content, _ = file.utf8()
    lines = _lines(content)
    if _are_records(lines):
        return [_line_by_line(file, lines)]
    value = _parse(content, file, 1)
    if isinstance(value, dict) and not reading.expected.isdisjoint(map(loosely, value)):
        columns = _columns(value)
        if columns is None:
            table = RecordTable(file.name, [value])
            table.rewrite = lambda rows: content * len(rows)
            return [table]
        return [RecordTable(file.name, columns)]
    return [_listed(file, value)]


def read_parts(file: File, reading: Reading) -> Iterator[Table]:
    """Only JSON Lines can be cut."""
    parts = text_parts(file, lone_returns=False)
    first = next(parts).read()
    if _are_records(lines := _lines(first)):
        yield _line_by_line(file, lines)
        del first, lines
        yield from (_line_by_line(part, _lines(part.read())) for part in parts)
    else:
        yield from read(file.part(b"".join([first, *map(File.read, parts)]), 1), reading)


def _are_records(lines: list[memoryview]) -> bool:
    first = list(itertools.islice(itertools.filterfalse(_blank, lines), 2))
    return not first or (len(first) == 2 and _stands_alone(first[0]))


def _lines(content: bytes) -> list[memoryview]:
    """JSON strings may hold Unicode's other line separators as they are, so those end no line."""
    end = ord("\n" if b"\n" in content else "\r")
    view, step = memoryview(content), 1 << 24
    data = np.frombuffer(content, np.uint8)
    ends = [
        np.flatnonzero(data[at : at + step] == end) + at + 1 for at in range(0, len(data), step)
    ]
    edges = np.concatenate([[0], *ends, [len(content)]]).tolist()
    return [view[start:stop] for start, stop in itertools.pairwise(edges)]


def _blank(line: memoryview) -> bool:
    return not bytes(line).strip()


def _stands_alone(line: memoryview) -> bool:
    """Whether a first line is a whole value, and not the opening of one."""
    text = bytes(line).strip()
    return text.startswith((b"{", b'"')) and text.endswith((b"}", b'"'))


def _parse(text: bytes | memoryview, file: File, line: int) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeDecodeError):
        pass
    # Python's own parser also takes what Python writes: NaN, and halves of surrogate pairs.
    try:
        return json.loads(bytes(text).decode(), strict=False)
    except UnicodeDecodeError as error:
        line += bytes(text).count(b"\n", 0, error.start)
        raise InputError(f"{file.name}: line {line} is not valid UTF-8.") from None
    except json.JSONDecodeError as error:
        line += error.doc.rstrip().count("\n", 0, error.pos)
        raise InputError(f"{file.name}: line {line} is not valid JSON ({error.msg}).") from None


def _line_by_line(file: File, lines: list[memoryview]) -> Table:
    numbered = enumerate(lines, file.first_line)
    numbers = [n for n, own in numbered if (own and own[0] == _BRACE) or not _blank(own)]
    kept = [lines[number - file.first_line] for number in numbers]

    def record(row: int) -> dict[str, Any]:
        return _record(_parse(kept[row], file, numbers[row]), file, f"line {numbers[row]}")

    table: Table
    try:
        cells = list(map(msgspec.json.Decoder(dict[str, msgspec.Raw]).decode, kept))
        table = _UndecodedTable(file.name, cells, record)
    except (msgspec.DecodeError, UnicodeDecodeError):
        table = RecordTable(file.name, list(map(record, range(len(kept)))))

    def rewrite(rows: Rows) -> bytes:
        content = b"".join([kept[row] for row in rows.tolist()])
        return content if content.endswith((b"\n", b"\r")) or not content else content + b"\n"

    table.rewrite = rewrite
    return table


class _UndecodedTable(RecordTable):
    """Cells that still point into the file. As strings, all at once, they could take four times
    its size, so texts are decoded a batch at a time."""

    def __init__(
        self, name: str, cells: list[dict[str, Any]], record: Callable[[int], dict[str, Any]]
    ) -> None:
        super().__init__(name, cells)
        self._record = record

    def values(self, column: int, stop: int | None = None) -> list[Any]:
        return self._decode(column, slice(stop))

    def records(self, rows: Rows) -> Iterator[dict[str, Any]]:
        return map(self._record, rows.tolist())

    def texts(self, columns: Sequence[int]) -> Texts:
        def strings(rows: slice) -> list[str]:
            return as_lines([self._decode(column, rows) for column in columns])

        keys = [self.header[column] for column in columns]
        sizes = [[len(cells.get(key, "")) + 1 for cells in self._records] for key in keys]
        return DeferredTexts(strings, np.array(sizes, np.int64).sum(axis=0))

    def _decode(self, column: int, rows: slice) -> list[Any]:
        key = self.header[column]
        try:
            return msgspec.json.decode(
                msgspec.json.encode([own.get(key) for own in self._records[rows]])
            )
        except (msgspec.DecodeError, UnicodeDecodeError):
            return [self._record(row).get(key) for row in range(len(self))[rows]]


def _record(value: Any, file: File, place: str) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if value is None or isinstance(value, str):
        return {"text": value}
    raise InputError(f"{file.name}: {place} must be an object or a string, not {str(value)[:40]}.")


def _columns(value: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Rows from an object of columns, which is what pandas writes unless told otherwise."""
    columns = list(value.values())
    if all(isinstance(own, dict) and own.keys() == columns[0].keys() for own in columns):
        return [{name: own[row] for name, own in value.items()} for row in columns[0]]
    if all(isinstance(own, list) and len(own) == len(columns[0]) for own in columns):
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _listed(file: File, value: Any) -> Table:
    """An array of rows, or an object that wraps one, as the replies of web services do."""
    wrapper, key = value, None
    if isinstance(value, dict):
        arrays = [key for key, own in value.items() if isinstance(own, list) and own]
        arrays = [key for key in arrays if isinstance(value[key][0], dict)] or arrays
        if len(arrays) > 1:
            raise InputError(f"{file.name} holds the lists {', '.join(arrays)}. Save just one.")
        if not arrays:
            return RecordTable(file.name, _columns(value) or [value])
        key = arrays[0]
    items = value[key] if key else value if isinstance(value, list) else [value]
    records = [_record(item, file, f"item {number}") for number, item in enumerate(items, 1)]
    table = RecordTable(file.name, records)

    def rewrite(rows: Rows) -> bytes:
        kept = [items[row] for row in rows.tolist()]
        if file.ending != ".json" and key is None:
            text = "\n".join(json.dumps(item, ensure_ascii=False) for item in kept)
        else:
            text = json.dumps({**wrapper, key: kept} if key else kept, ensure_ascii=False, indent=1)
        return f"{text}\n".encode(errors="backslashreplace")

    table.rewrite = rewrite
    return table
