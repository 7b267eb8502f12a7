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
from nearkin.runtime.arrays import Rows
from nearkin.sources.documents import Documents
from nearkin.sources.texts import ListTexts
from nearkin.store.searching import Probe, postings_of
from nearkin.store.snapshot import Snapshot
from nearkin.tasks.evidence import explain_pairs
from nearkin.weights.combining import blend, drawn_towards
from nearkin.weights.matrices import Vectors
from nearkin.weights.parted import AnyVectors
from nearkin.weights.parted_space import AnySpace, embed_at_any_size, within_blocks
from nearkin.weights.space import Space, check_comparable, embed, note_blanks

Flags = NDArray[np.bool_]

_FEEDBACK_HITS = 5


class Examples(NamedTuple):
    """One query that is made of the documents' own rows."""

    liked: Sequence[int]
    unliked: Sequence[int]


class Wanted(NamedTuple):
    k: int
    threshold: float
    allowed: Flags | None = None  #: by document: whether it may be a hit
    explain: bool = False
    expand: bool = False  #: whether each query is first drawn towards its best hits
    blocks: Sequence[Rows] | None = None  #: of the queries, and of the documents


class Found(NamedTuple):
    pairs: Pairs
    blank: Flags  #: by query
    terms: list[list[Share]] | None  #: by pair, where asked for


def look_up(
    documents: Documents, asked: Documents | Examples, wanted: Wanted, options: Options, default: By
) -> Found:
    """Terms are weighted by all of `documents`, whichever are allowed."""
    if isinstance(asked, Documents):
        check_comparable(documents, asked)
    if not wanted.blocks and (snapshot := postings_of(documents, options, default)):
        return _in_postings(snapshot, documents, asked, wanted)
    queries = asked if isinstance(asked, Documents) else None
    space: AnySpace
    if queries is None or wanted.expand:
        space = embed(documents, options, default, queries, named=wanted.explain)
        left: AnyVectors = _drawn(space, asked, wanted)
    else:
        space = embed_at_any_size(documents, options, default, queries, named=wanted.explain)
        left = space.queries
    note_blanks(space.source.blank, documents)
    a, b = (
        within_blocks([left, space.source], wanted.blocks)
        if wanted.blocks
        else (left, space.source)
    )
    found = join.nearest_among(a, b, wanted.k, wanted.threshold, wanted.allowed)
    return Found(found, left.blank, explain_pairs(space, left, found) if wanted.explain else None)


def _drawn(space: Space, asked: Documents | Examples, wanted: Wanted) -> Vectors:
    left = _left(space, asked)
    if not wanted.expand:
        return left
    first = join.nearest_among(left, space.source, _FEEDBACK_HITS, 0, wanted.allowed)
    return _expanded(left, space.source, first)


def _left(space: Space, asked: Documents | Examples) -> Vectors:
    return space.queries if isinstance(asked, Documents) else blend(space.source, *asked)


def _expanded(queries: Vectors, vectors: Vectors, hits: Pairs) -> Vectors:
    """Rocchio's feedback. The cube of a hit's score keeps weak ones from leading a query astray."""
    from scipy.sparse import csr_matrix

    weights = csr_matrix(
        (hits.scores**3, (hits.left, hits.right)), (queries.height, vectors.height)
    )
    return drawn_towards(queries, vectors, weights)


def _in_postings(
    snapshot: Snapshot, documents: Documents, asked: Documents | Examples, wanted: Wanted
) -> Found:
    """Only the queries are counted and, for examples, feedback and evidence, a few stored texts."""
    stored, rows, queries = documents.fields[0].texts, [], None
    if isinstance(asked, Documents):
        queries = asked.fields[0].texts
    else:
        rows = [*asked.liked, *asked.unliked]
        asked = Examples(range(len(asked.liked)), range(len(asked.liked), len(rows)))
    feedback: Pairs | None = None

    def counted(*, named: bool = False) -> tuple[Probe, Vectors]:
        probe = Probe(snapshot, ListTexts([stored[row] for row in rows]), queries, named=named)
        left = _left(probe.space, asked)
        return probe, _expanded(left, probe.space.source, feedback) if feedback else left

    def taken_in(hits: Pairs) -> Pairs:
        """The hits by their places among the rows that are counted from now on."""
        new, places = np.unique(hits.right, return_inverse=True)
        rows.extend(new.tolist())
        return hits._replace(right=places + len(rows) - len(new))

    probe, left = counted()
    if wanted.expand:
        feedback = taken_in(probe.nearest(left, _FEEDBACK_HITS, 0, wanted.allowed))
        probe, left = counted()
    found = probe.nearest(left, wanted.k, wanted.threshold, wanted.allowed)
    if not wanted.explain:
        return Found(found, left.blank, None)
    shown = taken_in(found)
    probe, left = counted(named=True)
    return Found(found, left.blank, explain_pairs(probe.space, left, shown))
