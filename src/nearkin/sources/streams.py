"""Input without a telling name, such as standard input: its first bytes say what it is."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from nearkin.errors import InputError
from nearkin.sources.columns import Reading
from nearkin.sources.files import File, blamed
from nearkin.sources.tables import loosely

_COMPRESSIONS = {
    b"\x1f\x8b": ".gz",
    b"BZh": ".bz2",
    b"\xfd7zXZ": ".xz",
    b"\x28\xb5\x2f\xfd": ".zst",
}
_SIGNATURES = {
    rb"%PDF-": ".pdf",
    rb"PAR1": ".parquet",
    rb"\x93NUMPY": ".npy",
    rb"WARC/\d": ".warc",
    rb"{\\rtf": ".rtf",
    rb"PK\x03\x04": ".zip",
    rb".{257}ustar": ".tar",
    rb".{0,1000}<(rss|feed|rdf:RDF)[\s>]": ".rss",
    rb"(\xef\xbb\xbf)?\s*<(?i:!doctype html|html)": ".html",
}
_JSON = rb'(\xef\xbb\xbf)?\s*(\[\s*[\]{"]|{\s*["}])'
_HEAD_BYTES = 4096


def piped(name: str, reading: Reading, *, document: bool) -> File:
    """All of standard input, or of a named pipe. Unless a `document` is due, text is records."""
    if name == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("The source - is standard input, and nothing is piped into it.")
    with blamed(name):
        content = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    file = File("standard input" if name == "-" else name, len(content), content)
    file.encoding = reading.encoding
    recognise(file, reading, document=document)
    return file


def recognise(file: File, reading: Reading, *, document: bool) -> None:
    """Set the file's compression and format from its content."""
    head = _head(file)
    for signature, compression in _COMPRESSIONS.items():
        if head.startswith(signature) and not file.compression:
            file.compression = compression
            head = _head(file)
    for signature, ending in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            file.ending = ending
            return
    if reading.lines or (document and not reading.columns):
        return
    first_cells = re.split('[,;\t|"\r\n\ufeff]', head.replace(b"\0", b"").decode(errors="ignore"))
    if re.match(_JSON, head) or not head.strip():
        file.ending = ".jsonl"
    elif reading.asked or not reading.expected.isdisjoint(map(loosely, first_cells)):
        file.ending = ".csv"
    else:
        raise InputError(
            f"{file.name} is neither JSON nor a table with a column named text. Use --lines if "
            "each line is a document, or --column to name a table's text column."
        )


def _head(file: File) -> bytes:
    with blamed(file.name), file.open() as stream:
        return stream.read(_HEAD_BYTES)
