"""Web archives: a row for each page, text or PDF that a crawl fetched."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator
from typing import IO, Any

from fastwarc.warc import ArchiveIterator, WarcRecordType

from nearkin.errors import InputError
from nearkin.runtime import feedback, processes
from nearkin.sources import formats
from nearkin.sources.columns import Reading
from nearkin.sources.files import File, blamed
from nearkin.sources.tables import GridTable, Rows, Table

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

    def crashed(page: Page) -> InputError:
        return InputError(f"{page[1].name} is damaged: it crashed its parser.")

    with file.open() as stream:
        pages = _pages(file, stream, others)
        for row in processes.in_order(
            _extract, pages, lambda page: page[1].ending != ".txt", crashed
        ):
            if isinstance(row, InputError):
                feedback.unread(str(row))
            else:
                rows.append(row)
    if others:
        listed = ", ".join(f"{count:,} {kind}" for kind, count in others.most_common(6))
        feedback.notice(f"{file.name}: passed over responses that hold no text ({listed}).")
    table = GridTable(file.name, _HEADER, rows)
    table.rewrite = functools.partial(_without_others, file, table.values(0))
    return [table]


def _pages(file: File, stream: IO[bytes], others: collections.Counter[str]) -> Iterator[Page]:
    for record in ArchiveIterator(stream, auto_decode="all", stream_detect=False):
        if record.record_type not in _CONTENT:
            continue
        http, headers = record.http_headers, record.headers
        kind = (record.http_content_type if http else headers.get("Content-Type")) or "untyped"
        kind = kind.partition(";")[0].strip().lower()
        # Every error page of a site is alike, and none is a document.
        if failed := http is not None and not 200 <= (http.status_code or 200) < 300:
            kind = f"status {http.status_code}"
        if failed or kind not in _ENDINGS:
            others[kind] += 1
            continue
        url = (headers.get("WARC-Target-URI") or "").strip("<>")
        content = file.allowance.read(record.reader, file.name, formats.LARGEST_DOCUMENT)
        page = File(f"{file.name}: {url}", len(content), content)
        page.ending, page.compression = _ENDINGS[kind], ""
        page.encoding = file.encoding or (record.http_charset if http else None)
        yield [record.record_id, url, headers.get("WARC-Date")], page


def _extract(page: Page) -> list[Any] | InputError:
    try:
        return [*page[0], formats.read(page[1], Reading())[0].values(1)[0]]
    except InputError as error:
        return error


def _without_others(file: File, ids: list[str], rows: Rows) -> bytes:
    """The archive less the pages that are not among `rows`. All its other records stay."""
    import io

    dropped = set(ids).difference(ids[row] for row in rows.tolist())
    kept = io.BytesIO()
    with blamed(file.name), file.open() as stream:
        for record in ArchiveIterator(stream, parse_http=False, stream_detect=False):
            if record.record_id not in dropped:
                record.write(kept)
    return kept.getvalue()
