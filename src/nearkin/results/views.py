"""Results as plain data for the page to draw, in a browser or in a report.

A view names each document that it shows by its position in `cards`.
"""

from __future__ import annotations

import collections
import contextlib
import os
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from nearkin.errors import InputError
from nearkin.runtime.arrays import Floats, Rows
from nearkin.sources.documents import Documents
from nearkin.sources.labels import read_labels
from nearkin.sources.tables import as_text, loosely
from nearkin.text.places import Place, marks
from nearkin.text.terms import TermRules

View = dict[str, Any]
Card = dict[str, Any]

#: A view has at most this many rows, and says how many there are in all.
MOST_ROWS = 2000
#: What a view has of one text, and of all its texts together.
MOST_CHARACTERS, _ALL_CHARACTERS = 200_000, 20_000_000
_EXCERPT, _LEAD = 280, 60
_MOST_FIELDS, _LONGEST_FIELD = 12, 200
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_PUBLISHERS = ("publisher", "source", "site", "outlet")
_MOST_STORIES, _LISTED_MEMBERS, _LISTED_SOURCES = 500, 20, 4


class Cards:
    """The documents that a view shows, each once."""

    def __init__(self) -> None:
        self._places: dict[tuple[int, int], int] = {}
        self._sides: dict[int, Documents] = {}
        #: By card: the terms to mark in it.
        self.terms: dict[int | None, set[str]] = collections.defaultdict(set)

    def of(self, documents: Documents, rows: Iterable[int]) -> list[int | None]:
        """The rows' positions among the cards, or None for the row -1."""
        self._sides[id(documents)] = documents
        return [
            None if row < 0 else self._places.setdefault((id(documents), row), len(self._places))
            for row in rows
        ]

    def listed(
        self, most: int = MOST_CHARACTERS, rules: TermRules | None = None, *, pictures: bool = True
    ) -> list[Card]:
        """With `pictures`, an image whose pixels are at hand has them as a data address."""
        most, made = min(most, _ALL_CHARACTERS // max(len(self._places), 1)), {}
        for side, documents in self._sides.items():
            rows = np.array(sorted(row for own, row in self._places if own == side), np.int64)
            ids, records = documents.ids_at(rows).tolist(), documents.records(rows)
            for row, name, record in zip(rows.tolist(), ids, records, strict=True):
                made[side, row] = _card(documents, row, name, record, most, pictures=pictures)
        listed = [made[key] for key in self._places]
        for place, card in enumerate(listed):
            if rules and self.terms.get(place):
                card["marks"] = marks(card["text"], set(map(bare, self.terms[place])), rules)
        return listed


def bare(term: str) -> str:
    """Without the name of its column, which a term has where several are compared."""
    return term.rpartition(":")[2]


def _card(
    documents: Documents, row: int, id: Any, record: dict[str, Any], most: int, *, pictures: bool
) -> Card:
    """`text` is what was compared, and starts with `title` if the document is `titled`.

    `id` is a string, since a script rounds large integers.
    """
    if documents.images:
        picture = documents.picture(row) if pictures else None
        return {"id": str(id), "title": os.path.basename(str(id)), "image": picture or True}
    cells = {name: as_text(cell).strip() for name, cell in record.items()}
    if isinstance(documents.matrix, np.ndarray):
        text = ", ".join(f"{own:.7g}" for own in documents.matrix[row].tolist())
    else:
        text = documents.text(row) if documents.fields else ", ".join(cells.values())
    title = next((cell for name, cell in cells.items() if loosely(name) == "title"), "")
    compared = set(text.strip().split(" | ")) | {title, text.strip().removeprefix(title).strip()}
    fields = [
        (name, cell)
        for name, cell in cells.items()
        if 0 < len(cell) <= _LONGEST_FIELD and cell not in compared and cell != str(id)
    ]
    return {
        "id": str(id),
        "title": title or (os.path.basename(str(id)) if list(record) == ["path", "text"] else ""),
        "titled": bool(title) and text.lstrip().startswith(title),
        "text": _CONTROLS.sub(" ", text[:most]),
        "cut": len(text) > most,
        "fields": fields[:_MOST_FIELDS],
    }


def excerpted(card: Card, terms: Collection[str], rules: TermRules) -> Card:
    """The card with only the stretch of its text that has the most of `terms`, and their marks."""
    if "text" not in card:
        return card
    text = card["text"].lstrip().removeprefix(card["title"] if card["titled"] else "")
    text = " ".join(text.split())
    found = marks(text, terms, rules) if terms else []
    start = _richest(found)
    start = text.find(" ", start - _LEAD, start) + 1 or start if start > _LEAD else 0
    stop = start + _EXCERPT
    stop = max(text.rfind(" ", start, stop), stop - _LEAD) if stop < len(text) else len(text)
    shown = "…" * (start > 0) + text[start:stop] + "…" * (stop < len(text))
    shift = start - (start > 0)
    return card | {
        "text": shown,
        "titled": False,
        "marks": [(a - shift, b - shift, term) for a, b, term in found if start <= a < b <= stop],
        "title_marks": marks(card["title"], terms, rules) if terms and card["titled"] else [],
    }


def _richest(found: Sequence[Place]) -> int:
    """The start of the first excerpt that has the most different terms."""
    best, most, end, held = 0, 0, 0, collections.Counter[str]()
    for place in found:
        while end < len(found) and found[end].start < place.start + _EXCERPT - 2 * _LEAD:
            held[found[end].term] += 1
            end += 1
        if len(held) > most:
            best, most = place.start, len(held)
        held -= collections.Counter([place.term])
    return best


def front_page(
    stories: list[dict[str, Any]], documents: Documents, numbers: Rows, scores: Floats
) -> View:
    """The largest stories and the newest, each with its sources, section and best members.

    `stories` come largest first. `numbers` and `scores` go by document.
    """
    newest = sorted(stories, key=lambda story: story.get("last") or "", reverse=True)
    chosen = {story["story"] for own in (stories, newest) for story in own[:_MOST_STORIES]}
    rows = np.flatnonzero(np.isin(numbers, list(chosen)))
    members, folders = collections.defaultdict(list), _subfolders(documents)
    for row, record in zip(rows.tolist(), documents.records(rows), strict=True):
        source, section = _source_and_section(record)
        members[int(numbers[row])].append((row, source, section or (folders and folders[row])))

    cards, shown = Cards(), []
    for story in (own for own in stories if own["story"] in chosen):
        own, sources, sections = zip(*members[story["story"]], strict=True)
        best = sorted(own, key=lambda row: -scores[row])[:_LISTED_MEMBERS]
        tally, labels = (collections.Counter(filter(None, each)) for each in (sources, sections))
        about = {
            "members": cards.of(documents, best),
            "sources": [name for name, _ in tally.most_common(_LISTED_SOURCES)],
            "source_count": len(tally),
            "section": max(labels, key=labels.__getitem__, default=""),
        }
        shown.append(story | about)
    listed = cards.listed(4 * _EXCERPT)
    for story in shown:
        lead = listed[story["members"][0]]
        if "text" in lead and not lead["titled"] and lead["title"] == os.path.basename(lead["id"]):
            # A file's name is no headline.
            lead["title"] = story["headline"]
            lead["titled"] = lead["text"].lstrip().startswith(story["headline"])
    return {
        "kind": "stories",
        "documents": len(documents),
        "total": len(stories),
        "stories": shown,
        "cards": [excerpted(card, (), TermRules()) for card in listed],
    }


def _subfolders(documents: Documents) -> list[str | None]:
    """The labels that `classify` would take, if documents are files."""
    if any(own.of_files for own in documents.tables):
        with contextlib.suppress(InputError):
            labels = read_labels(documents, None)
            return labels.at(labels.codes)
    return []


def _source_and_section(record: dict[str, Any]) -> tuple[str, str]:
    cells = {loosely(name): cell for name, cell in record.items()}
    source = next(filter(None, (as_text(cells.get(name)).strip() for name in _PUBLISHERS)), "")
    with contextlib.suppress(ValueError):
        host = source or urlsplit(as_text(cells.get("url")).strip()).hostname or ""
        source = host.removeprefix("www.")
    section = as_text(cells.get("label", cells.get("section"))).strip()
    return source[:_LONGEST_FIELD], "" if section == "?" else section[:_LONGEST_FIELD]
