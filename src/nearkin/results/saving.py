"""Writes rows to files, which appear whole or not at all and never replace an input."""

from __future__ import annotations

import contextlib
import datetime
import itertools
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from nearkin import backends
from nearkin.errors import OutputError
from nearkin.sources.files import compressed, endings
from nearkin.sources.formats import readable
from nearkin.sources.records import for_json, json_lines
from nearkin.sources.tables import as_text

Target = str | os.PathLike[str]

_BATCH, _ROW_GROUP = 1 << 14, 1 << 16
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1 << 20, 1 << 14, 32_767, 15
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


class Sheet(NamedTuple):
    """Rows to write."""

    fields: Sequence[str]
    records: Iterable[dict[str, Any]]
    #: A report is for people to open, so text that a spreadsheet would run is defused. Other
    #: rows are the user's own data, and keep every value as it came.
    report: bool


def check_target(path: Target, inputs: Iterable[Target], known: Collection[str] | None) -> None:
    """Refuse a path that cannot be written, has none of the `known` endings, or is an input."""
    name = os.fspath(path)
    if known is not None and endings(name)[0] not in known:
        raise OutputError(f"{name} has no ending that names a format. Use {', '.join(known)}.")
    if known is not None and os.path.isdir(name):
        raise OutputError(f"{name} is a folder. Name a file.")
    if endings(name)[0] in (".xlsx", ".npz") and endings(name)[1]:
        raise OutputError(f"{name}: that format is compressed already. Drop {endings(name)[1]}.")
    if not os.path.isdir(folder := os.path.dirname(os.path.abspath(name))):
        raise OutputError(f"{name} cannot be written: the folder {folder} does not exist.")
    if os.path.isfile(name) and any(_holds(os.fspath(own), name) for own in inputs):
        raise OutputError(f"{name} is an input, and nearkin never overwrites one.")


def _holds(source: str, name: str) -> bool:
    """Whether reading `source` reads the file `name`."""
    if os.path.isdir(source):
        return Path(name).resolve().is_relative_to(Path(source).resolve()) and readable(name)
    try:
        piped = source in ("-", "standard input")
        return os.path.samestat(os.stat(0 if piped else source), os.stat(name))
    except OSError:
        return False


def save(path: Target, sheet: Sheet) -> None:
    with writing(path) as stream:
        WRITERS[endings(os.fspath(path))[0]](stream, sheet)


@contextlib.contextmanager
def writing(path: Target) -> Iterator[IO[bytes]]:
    """A stream to `path`, compressed as its ending says."""
    with replacing(path) as draft, open(draft, "ab" if draft == os.fspath(path) else "wb") as raw:
        with compressed(raw, endings(os.fspath(path))[1], "wb") as stream:
            yield stream
        raw.flush()
        if draft != os.fspath(path):
            os.fsync(raw.fileno())


@contextlib.contextmanager
def replacing(path: Target) -> Iterator[str]:
    """A path to build a file or folder at. It takes the place of `path` if the block ends well."""
    name, final = os.fspath(path), os.path.realpath(path)
    draft = os.path.join(os.path.dirname(final), f".nearkin-{os.urandom(6).hex()}")
    try:
        special = os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name)
        if special or name.startswith(("/dev/std", "/dev/fd/", "/proc/")):
            yield name  # a device, a pipe, or a stream that is open already
            return
        yield draft
        if os.path.isfile(final):
            shutil.copymode(final, draft)
        os.replace(draft, final)
    except OSError as error:
        raise OutputError(f"{name} cannot be written: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with contextlib.suppress(OSError):
            os.remove(draft)


def write_jsonl(stream: IO[bytes], sheet: Sheet) -> None:
    stream.writelines(map(json_lines, _batches(sheet.records)))


def write_json(stream: IO[bytes], sheet: Sheet) -> None:
    separator = b""
    stream.write(b"[\n")
    for lines in map(json_lines, _batches(sheet.records)):
        stream.write(separator + lines[:-1].replace(b"\n", b",\n"))
        separator = b",\n"
    stream.write(b"\n]\n")


def write_csv(stream: IO[bytes], sheet: Sheet, separator: str = ",") -> None:
    from nearkin.sources.formats.delimited import delimited_lines

    def cell(value: Any) -> Any:
        text = _flat(value)
        defuse = sheet.report and _FORMULA.match(text) and not _NUMBER.fullmatch(text)
        return f"'{text}" if defuse else text

    rows = ([cell(record.get(name)) for name in sheet.fields] for record in sheet.records)
    for batch in _batches(delimited_lines(itertools.chain([sheet.fields], rows), separator, "\n")):
        stream.write("".join(batch).encode(errors="backslashreplace"))


def write_parquet(stream: IO[bytes], sheet: Sheet) -> None:
    """A column's type is known only at its end, so the rows are first kept as batches."""
    import pyarrow as pa

    store, kept, types = backends.current().here, [], [list[Any]() for _ in sheet.fields]
    for records in _batches(sheet.records, _ROW_GROUP):
        arrays = [arrow_array([own.get(name) for own in records]) for name in sheet.fields]
        kept.append(store.held(arrays))
        for seen, array in zip(types, arrays, strict=True):
            seen.append(array.type)
    schema = pa.schema(zip(sheet.fields, map(_common_type, types), strict=True))

    def table(arrays: list[Any]) -> Any:
        cast = [
            _as_texts(own.to_pylist()) if kind == pa.large_string() != own.type else own.cast(kind)
            for own, kind in zip(arrays, schema.types, strict=True)
        ]
        return pa.table(cast, schema=schema)

    write_arrow(stream, schema, (table(store.result(own)) for own in kept))


def _common_type(types: list[Any]) -> Any:
    import pyarrow as pa

    try:
        schemas = [pa.schema([("", own)]) for own in [pa.null(), *types]]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.large_string()


def write_arrow(stream: IO[bytes], schema: Any, tables: Iterable[Any]) -> None:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for table in tables:
            writer.write_table(table)


def write_excel(stream: IO[bytes], sheet: Sheet) -> None:
    """Text is stored as text, so no cell becomes a formula or a link."""
    import xlsxwriter

    book = xlsxwriter.Workbook(stream, {"in_memory": True})
    page = book.add_worksheet()
    dates = {
        datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
        datetime.time: book.add_format({"num_format": "hh:mm:ss"}),
    }
    cells = ([record.get(name) for name in sheet.fields] for record in sheet.records)
    for row, values in enumerate(itertools.chain([sheet.fields], cells)):
        for column, value in enumerate(values):
            text = _flat(value)
            if row >= _EXCEL_ROWS or column >= _EXCEL_COLUMNS or len(text) > _EXCEL_CHARACTERS:
                raise OutputError(
                    f"Row {row:,} does not fit Excel, which holds {_EXCEL_ROWS:,} rows and "
                    f"{_EXCEL_CHARACTERS:,} characters in a cell. Write .csv or .parquet instead."
                )
            if isinstance(value, bool):
                page.write_boolean(row, column, value)
            elif isinstance(value, int | float) and abs(value) < 10**_EXCEL_DIGITS:
                page.write_number(row, column, value)
            elif type(value) in dates and getattr(value, "tzinfo", None) is None:
                page.write_datetime(row, column, value, dates[type(value)])
            elif text:
                page.write_string(row, column, text)
    page.freeze_panes(1, 0)
    book.close()


WRITERS: dict[str, Callable[[IO[bytes], Sheet], None]] = {
    ".jsonl": write_jsonl,
    ".ndjson": write_jsonl,
    ".json": write_json,
    ".csv": write_csv,
    ".tsv": lambda stream, sheet: write_csv(stream, sheet, "\t"),
    ".parquet": write_parquet,
    ".xlsx": write_excel,
}


def arrow_array(values: Any) -> Any:
    """A column that mixes types becomes text. The gaps of pandas become nulls."""
    import pyarrow as pa

    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError, UnicodeEncodeError):
        return _as_texts(values)


def _as_texts(values: Any) -> Any:
    import pyarrow as pa

    texts = (
        None if own is None else _flat(own).encode(errors="backslashreplace") for own in values
    )
    return pa.array(list(texts), pa.large_string())


def _batches(items: Iterable[Any], size: int = _BATCH) -> Iterator[list[Any]]:
    remaining = iter(items)
    return iter(lambda: list(itertools.islice(remaining, size)), [])


def _flat(value: Any) -> str:
    """A value as one cell of text."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=for_json)
    return str(value) if isinstance(value, float) and value == value else as_text(value)
