"""Web archives: a row for each page, text or PDF that a crawl fetched."""

from __future__ import annotations

import collections
import functools
import io
from collections.abc import Iterator
from typing import Any

from fastwarc.warc import ArchiveIterator, WarcRecord, WarcRecordType

from nearkin.errors import InputError
from nearkin.runtime import feedback, processes
from nearkin.runtime.arrays import Rows
from nearkin.sources import formats
from nearkin.sources.columns import Reading
from nearkin.sources.files import File, blamed, damaged
from nearkin.sources.tables import GridTable, Table

_HEADER = ["id", "url", "date", "text"]
_ENDINGS = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "text/plain": ".txt",
    "application/pdf": ".pdf",
}
_CONTENT = (WarcRecordType.response, WarcRecordType.resource, WarcRecordType.conversion)

Page = tuple[list[Any], File]


def read(file: File, reading: Reading) -> list[Table]:
    rows, others = [], collections.Counter[str]()
    damage: list[InputError] = []

    def pages() -> Iterator[Page]:
        """A crawl that was interrupted still has its earlier pages."""
        try:
            with blamed(file.name):
                yield from _pages(file, others)
        except InputError as error:
            if file.allowance.exhausted:
                raise
            damage.append(error)

    def crashed(page: Page) -> InputError:
        return damaged(page[1].name, "it crashed its parser")

    for row in processes.in_order(_extract, pages(), lambda own: own[1].ending != ".txt", crashed):
        if isinstance(row, InputError):
            feedback.unread(str(row))
        else:
            rows.append(row)
    if damage and not rows:
        raise damage[0]
    if damage:
        feedback.unread(f"{damage[0]} Read the {feedback.counted(len(rows), 'page')} before that.")
    if others:
        listed = ", ".join(f"{count:,} {kind}" for kind, count in others.most_common(6))
        feedback.notice(f"{file.name}: passed over responses that hold no text ({listed}).")
    table = GridTable(file.name, _HEADER, rows)
    table.whole = not damage
    if not damage:
        table.rewrite = functools.partial(_without_others, file, table.values(0))
    return [table]


def _records(file: File) -> Iterator[WarcRecord]:
    """Whole records, each held in memory. The library passes a cut one without a word."""
    with file.open() as stream:
        for record in ArchiveIterator(stream, parse_http=False, stream_detect=False):
            declared = int(record.headers.get("Content-Length") or -1)
            block = file.allowance.read(record.reader, file.name)
            if len(block) != declared:
                raise damaged(file.name, "it ends within a record")
            record.set_bytes_content(block)
            yield record


def _pages(file: File, others: collections.Counter[str]) -> Iterator[Page]:
    for record in _records(file):
        if record.record_type not in _CONTENT:
            continue
        url = (record.headers.get("WARC-Target-URI") or "").strip("<>")
        try:
            with blamed(name := f"{file.name}: {url}"):
                page = _page(record, name, file)
        except InputError as error:
            if file.allowance.exhausted:
                raise
            feedback.unread(str(error))
            continue
        if isinstance(page, str):
            others[page] += 1
        else:
            yield [record.record_id, url, record.headers.get("WARC-Date")], page


def _page(record: WarcRecord, name: str, file: File) -> File | str:
    """A record's document, or else what kind of thing it holds."""
    # Only a record that comes from a stream is decompressed piece by piece, within the allowance.
    record.write(stream := io.BytesIO())
    stream.seek(0)
    record = next(ArchiveIterator(stream, auto_decode="all", stream_detect=False))
    http = record.http_headers
    kind = (record.http_content_type if http else record.headers.get("Content-Type")) or "untyped"
    kind = kind.partition(";")[0].strip().lower()
    # Every error page of a site is alike, and none is a document.
    if http is not None and not 200 <= (http.status_code or 200) < 300:
        return f"status {http.status_code}"
    if kind not in _ENDINGS:
        return kind
    content = file.allowance.read(record.reader, file.name, formats.LARGEST_DOCUMENT)
    page = File(name, len(content), content, encoding=file.encoding, label=record.http_charset)
    page.ending, page.compression = _ENDINGS[kind], ""
    return page


def _extract(page: Page) -> list[Any] | InputError:
    try:
        return [*page[0], next(formats.read(page[1], Reading())).values(1)[0]]
    except InputError as error:
        return error


def _without_others(file: File, ids: list[str], rows: Rows) -> bytes:
    """The archive less the pages that are not among `rows`. All its other records stay."""
    dropped = set(ids).difference(ids[row] for row in rows.tolist())
    kept = io.BytesIO()
    with blamed(file.name), file.open() as stream:
        for record in ArchiveIterator(stream, parse_http=False, stream_detect=False):
            if record.record_id not in dropped:
                record.write(kept)
    return kept.getvalue()
