"""The nearest documents to some queries: by an index's postings where they apply, else afresh."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin import join
from nearkin.join import Pairs
from nearkin.options import By, Options
from nearkin.results.result import Share
from nearkin.sources.documents import Documents
from nearkin.sources.texts import ListTexts
from nearkin.store.searching import Probe, postings_of
from nearkin.store.snapshot import Snapshot
from nearkin.tasks.evidence import explain_pairs
from nearkin.weights.matrices import Vectors, blend
from nearkin.weights.space import Space, check_comparable, embed, note_blanks

Flags = NDArray[np.bool_]


class Examples(NamedTuple):
    """One query that is made of the documents' own rows."""

    liked: Sequence[int]
    unliked: Sequence[int]


class Wanted(NamedTuple):
    k: int
    threshold: float
    allowed: Flags | None = None  #: by document: whether it may be a hit
    explain: bool = False


class Hits(NamedTuple):
    pairs: Pairs
    blank: Flags  #: by query
    terms: list[list[Share]] | None  #: by pair, where asked for


def look_up(
    documents: Documents, asked: Documents | Examples, wanted: Wanted, options: Options, default: By
) -> Hits:
    """Terms are weighted by all of `documents`, whichever are allowed."""
    if isinstance(asked, Documents):
        check_comparable(documents, asked)
    if snapshot := postings_of(documents, options, default):
        return _in_postings(snapshot, documents, asked, wanted)
    queries = asked if isinstance(asked, Documents) else None
    space = embed(documents, options, default, queries, named=wanted.explain)
    note_blanks(space.source.blank, documents)
    left = _left(space, asked)
    found = join.nearest_among(left, space.source, wanted.k, wanted.threshold, wanted.allowed)
    return Hits(found, left.blank, explain_pairs(space, left, found) if wanted.explain else None)


def _left(space: Space, asked: Documents | Examples) -> Vectors:
    return space.queries if isinstance(asked, Documents) else blend(space.source, *asked)


def _in_postings(
    snapshot: Snapshot, documents: Documents, asked: Documents | Examples, wanted: Wanted
) -> Hits:
    """Only the queries are counted and, for examples and evidence, a few of the stored texts."""
    stored = documents.fields[0].texts
    examples, queries = [], None
    if isinstance(asked, Documents):
        queries = asked.fields[0].texts
    else:
        examples = [stored[row] for row in [*asked.liked, *asked.unliked]]
        asked = Examples(range(len(asked.liked)), range(len(asked.liked), len(examples)))
    probe = Probe(snapshot, ListTexts(examples), queries, named=False)
    left = _left(probe.space, asked)
    found = probe.nearest(left, wanted.k, wanted.threshold, wanted.allowed)
    if not wanted.explain:
        return Hits(found, left.blank, None)
    rows, places = np.unique(found.right, return_inverse=True)
    texts = ListTexts(examples + [stored[row] for row in rows.tolist()])
    space = Probe(snapshot, texts, queries, named=True).space
    shown = found._replace(right=places + len(examples))
    return Hits(found, left.blank, explain_pairs(space, _left(space, asked), shown))
