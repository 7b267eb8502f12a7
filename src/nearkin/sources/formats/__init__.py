"""One small reader for each format. A module is imported when a file first needs it.

A reader is `read(file, reading)`. It returns a document's text, or the tables that the file
holds, and leaves the naming of whatever its library raises to `read` below. A format that can
be cut between its records also has `read_parts`.
"""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from typing import Literal, NamedTuple

from nearkin.errors import InputError
from nearkin.sources.columns import Reading
from nearkin.sources.files import MIB, File, blamed, endings, names_no_format
from nearkin.sources.tables import DocumentTable, Table
from nearkin.sources.walking import ARCHIVES

LARGEST_DOCUMENT = 256 * MIB


class Format(NamedTuple):
    module: str
    holds: Literal["document", "records"]
    slow: bool = False  #: worth sending to another process


_PLAIN = Format("plain", "document")
FEED = Format("feed", "records", slow=True)
IMAGE = Format("image", "document")
_ENDINGS = {
    _PLAIN: ".txt .text .rst .adoc .org .tex .log .srt .vtt "
    ".c .cc .cpp .cs .go .h .java .js .kt .php .py .r .rb .rs .sh .sql .swift .ts",
    Format("markdown", "document", slow=True): ".md .markdown",
    Format("html", "document", slow=True): ".html .htm .xhtml",
    Format("pdf", "document", slow=True): ".pdf",
    Format("office", "document", slow=True): ".docx .docm .doc .pptx .ppt .odt .odp .rtf .epub",
    Format("email", "document", slow=True): ".eml",
    Format("workbook", "records"): ".xlsx .xlsm .xlsb .xls .ods",
    Format("parquet", "records"): ".parquet",
    IMAGE: ".jpg .jpeg .jfif .png .webp .gif .tif .tiff .bmp .heic .heif .avif",
    FEED: ".rss .atom .rdf .xml",
    Format("warc", "records"): ".warc .wet",
    Format("delimited", "records"): ".csv .tsv .tab",
    Format("json", "records"): ".json .jsonl .ndjson",
    Format("matrix", "records"): ".npy .npz",
}
FORMATS = {ending: own for own, listed in _ENDINGS.items() for ending in listed.split()}


def readable(name: str) -> bool:
    """Whether a file in a folder is read. One without an ending, or with a number, is text."""
    ending = endings(name)[0]
    return ending in FORMATS or ending in ARCHIVES or names_no_format(ending)


def is_image(name: str) -> bool:
    return FORMATS.get(endings(name)[0]) is IMAGE


def format_of(file: File, reading: Reading) -> Format:
    own = FORMATS.get(file.ending, _PLAIN)
    if reading.lines and own.module in ("plain", "markdown", "delimited"):
        return Format("lines", "records")
    if (reading.bare or (reading.asked and not reading.lenient)) and file.ending in (
        ".txt",
        ".text",
    ):
        return FORMATS[".csv"]  # how Excel saves "Unicode text"
    return own


def row_groups(file: File) -> list[File]:
    """A Parquet file in pieces that can be read apart. A damaged one is for its reader to name."""
    from nearkin.sources.formats import parquet

    with contextlib.suppress(InputError), blamed(file.name):
        return parquet.row_groups(file)
    return [file]


def read(file: File, reading: Reading, *, in_parts: bool = False) -> Iterator[Table]:
    """With `in_parts`, a large table comes as several, where its format can be cut."""
    own = format_of(file, reading)
    if own.holds == "document":
        file.most = LARGEST_DOCUMENT
    with blamed(file.name):
        module = importlib.import_module(f"{__name__}.{own.module}")
        reader = getattr(module, "read_parts" if in_parts else "read", module.read)
        try:
            content = reader(file, reading)
            for table in (
                [DocumentTable(file.name, content)] if isinstance(content, str) else content
            ):
                table.shard, table.ending = file.shard, file.ending
                yield table
        except RecursionError:
            raise InputError(f"{file.name} is nested too deeply to be read.") from None
