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
    rb"\x1f\x8b": ".gz",
    rb"BZh\d(1AY&SY|\x17rE8P)": ".bz2",
    rb"\xfd7zXZ": ".xz",
    rb"(\x28\xb5\x2f\xfd|P\x2a\x4d\x18)": ".zst",
}
_PROLOGUE = rb"(\xef\xbb\xbf)?\s*(?><\?.*?>\s*|<!--.*?-->\s*)*"
_SIGNATURES = {
    rb".{257}ustar[\0 ]": ".tar",
    rb"%PDF-": ".pdf",
    # Pillow tells the kinds of image apart itself.
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....ftyp(hei[cx]|avif)": ".png",
    rb"PAR1[\0-\x08\x0e-\x1f]": ".parquet",
    rb"\x93NUMPY": ".npy",
    rb"WARC/\d": ".warc",
    rb"{\\rtf": ".rtf",
    rb"PK(\x03\x04|\x05\x06)": ".zip",
    rb"\xd0\xcf\x11\xe0": ".doc",
    _PROLOGUE + rb"(<!DOCTYPE[^>]*>\s*)?<(rss|feed|rdf:RDF)[\s>]": ".rss",
    _PROLOGUE + rb"<(?i:!doctype html|html)": ".html",
    rb"([\w-]+:[^\n]*\n([ \t][^\n]*\n)*)+(?i:mime-version|message-id|received):": ".eml",
}
#: Signatures that several formats share.
_CONTAINERS = (".zip", ".doc")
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


def identify(file: File) -> bool:
    """Set the file's compression and format from its signature. Says whether a format had one."""
    head = _head(file)
    for signature, compression in _COMPRESSIONS.items():
        if re.match(signature, head) and not file.compression:
            file.compression = compression
            head = _head(file)
    ending = next((own for key, own in _SIGNATURES.items() if re.match(key, head, re.DOTALL)), "")
    if ending in _CONTAINERS and ending != file.ending:
        import anydoc

        kind = anydoc.format_from_bytes(file.read())
        ending = f".{kind}" if kind else ending
    file.ending = ending or file.ending
    return bool(ending)


def recognise(file: File, reading: Reading, *, document: bool) -> None:
    """As `identify`, and unless a `document` is due, tell which kind of records a text holds."""
    if identify(file) or reading.lines or (document and not reading.columns):
        return
    head = _head(file)
    first_cells = re.split('[,;\t|"\r\n\ufeff]', head.replace(b"\0", b"").decode(errors="ignore"))
    if re.match(_JSON, head) or not head.strip():
        file.ending = ".jsonl"
    elif (
        reading.asked or reading.bare or not reading.expected.isdisjoint(map(loosely, first_cells))
    ):
        file.ending = ".csv"
    else:
        raise InputError(
            f"{file.name} is neither JSON nor a table with a column named text. Use --lines if "
            "each line is a document, or --column to name a table's text column."
        )


def _head(file: File) -> bytes:
    with blamed(file.name), file.open() as stream:
        return stream.read(_HEAD_BYTES)
