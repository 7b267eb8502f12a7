"""RSS and Atom: a row for each entry."""

from __future__ import annotations

import io
import re
import time
import xml.sax
from typing import Any

import feedparser

from nearkin.errors import InputError
from nearkin.sources.columns import Reading
from nearkin.sources.files import File, OtherKindError, damaged
from nearkin.sources.formats.html import visible_text
from nearkin.sources.tables import GridTable, Table

# No column is called id: two feeds may carry one article, and that is a duplicate, not an error.
_HEADER = ["title", "text", "url", "date", "guid"]


def read(file: File, reading: Reading) -> list[Table]:
    content = file.read()
    # A stream, because feedparser takes a string for a path or an address.
    feed = feedparser.parse(
        io.BytesIO(content),
        response_headers=_charset(file, content),
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    if not feed.get("version"):
        error = OtherKindError if file.ending in (".xml", ".rdf") else InputError
        raise error(f"{file.name} is not an RSS or Atom feed. To read it as text, name it .txt.")
    # Feeds are often slightly invalid and still whole. One that stops short has lost entries.
    closed = any(
        end in content[-4096:].replace(b"\0", b"") for end in (b"</rss", b"</feed", b"RDF>")
    )
    if isinstance(feed.get("bozo_exception"), xml.sax.SAXException) and not closed:
        raise damaged(file.name, "it ends before the feed does")
    return [GridTable(file.name, _HEADER, [_row(entry) for entry in feed.entries])]


def _charset(file: File, content: bytes) -> dict[str, str]:
    """A server's word counts only for a feed that names no encoding, and is not UTF-8."""
    try:
        content.decode()
    except UnicodeDecodeError:
        if file.label and not re.match(rb"\s*<\?xml[^>]*encoding|\xff\xfe|\xfe\xff", content):
            return {"content-type": f"application/xml; charset={file.encoding_of(content)}"}
    return {}


def _row(entry: Any) -> list[Any]:
    bodies = [_plain(body) for body in [*entry.get("content", ()), entry.get("summary_detail")]]
    moment = entry.get("published_parsed") or dict.get(entry, "updated_parsed")
    date = time.strftime("%Y-%m-%dT%H:%M:%SZ", moment) if moment else None
    title = _plain(entry.get("title_detail"))
    link, guid = entry.get("link"), entry.get("id")
    if link and link == guid and ":" not in link:  # feedparser takes any guid for a missing link
        link = None
    return [title, max(bodies, key=len), link, date, guid]


def _plain(detail: Any) -> str:
    if not detail:
        return ""
    return visible_text(detail.value) if "html" in detail.type else str(detail.value)
