"""Documents as unit vectors, with any queries in the same space."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, OptionError
from nearkin.neural.encoding import Encoder, Remembered
from nearkin.options import By, Options
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Floats
from nearkin.runtime.keys import Keys
from nearkin.sources.documents import Documents, Field
from nearkin.sources.texts import Texts
from nearkin.text.jobs import counted
from nearkin.text.terms import TermRules
from nearkin.weights.combining import side_by_side
from nearkin.weights.latent import Namer, reduced
from nearkin.weights.matrices import DenseVectors, Vectors, unit_vectors
from nearkin.weights.presets import Recipe, inherited, recipe, refuse_for_vectors
from nearkin.weights.weighting import Vocabulary, column_names, row_lengths, row_weights, weigh


class Space(NamedTuple):
    """`names` and `weights` hold on to the raw counts, so they exist only where asked for."""

    source: Vectors
    queries: Vectors
    #: Spells out columns.
    names: Namer | None = None
    #: A query's weights before scaling to unit length, in the order of `queries.row`.
    weights: Callable[[int], Floats] | None = None
    #: The lengths of the source's rows and of the queries, before that scaling.
    lengths: Callable[[], list[Floats]] | None = None
    opaque: bool = False  #: whether the columns are a network's, and explain nothing
    thumbnails: tuple[Any, Any] | None = None  #: of images: the source's, and the queries'
    rules: TermRules | None = None  #: where the columns are terms


def embed(
    documents: Documents,
    options: Options,
    default: By,
    queries: Documents | None = None,
    *,
    named: bool = False,
    shared: bool = False,
) -> Space:
    """Weights come from `documents` alone, unless they are `shared` with the queries. Without
    `queries`, the documents are their own."""
    if queries is not None:
        check_comparable(documents, queries)
    if documents.matrix is not None:
        return _ready(documents, queries or documents, options)
    options = inherited(options, default, documents.recorded)
    images = documents.images or bool(queries and queries.images)
    if not (len(documents) or queries) and options.get("by") == "looks":
        images = True
    if encoder := Encoder.of(options, documents.recorded, images=images):
        return _encoded(documents, queries, encoder.pinned())
    asked = [None] * len(documents.fields) if queries is None else matching(queries, documents)
    spaces = [
        embed_texts(
            field.texts, other, recipe(options, default, field.texts), named=named, shared=shared
        )
        for field, other in zip(documents.fields, asked, strict=True)
    ]
    space = spaces[0] if len(spaces) == 1 else _combined(spaces, documents.fields)
    if not (dimensions := options.get("dimensions")):
        return space
    source, others, names = reduced(
        space.source, space.queries, dimensions, space.names, shared=shared
    )
    return Space(source, others, names, lambda row: others.row(row)[1])


def as_given(space: Space, documents: Documents, queries: Documents | None) -> tuple[Any, Any]:
    """The source and the queries as matrices, at their own lengths. The space must be `named`."""
    if documents.matrix is not None:
        return documents.matrix.astype(np.float64), (queries or documents).matrix.astype(np.float64)
    if space.lengths is None:
        raise OptionError("Distances go with one --column, and without --dimensions.")
    source, asked = (
        own.to_scipy().multiply(lengths[:, None]).tocsr()
        for own, lengths in zip((space.source, space.queries), space.lengths(), strict=True)
    )
    return source, asked


def check_comparable(documents: Documents, queries: Documents) -> None:
    if bool(documents.fields) != bool(queries.fields):
        raise InputError("Texts cannot be compared with ready vectors. Give both sides one form.")
    if len(documents) and len(queries) and documents.images != queries.images:
        hint = " Search for an image with --file." * (documents.images and not queries.paths)
        raise InputError(f"Images cannot be compared with texts.{hint}")
    if len(queries.fields) not in (1, len(documents.fields)):
        raise InputError(
            f"Rows of {len(queries.fields)} columns cannot be compared with rows of "
            f"{len(documents.fields)}. Name the same columns for both with --column."
        )


def note_blanks(flags: NDArray[np.bool_], documents: Documents, noun: str = "document") -> None:
    """Tell of rows that can match nothing."""
    blank = np.flatnonzero(flags)
    if len(blank) and not documents.images:  # which have been named as unread
        some = ", ".join(str(documents.ids[row]) for row in blank[:3]) + ", ..." * (len(blank) > 3)
        has = "has" if len(blank) == 1 else "have"
        lacking = "no words that count" if documents.matrix is None else "only zeros"
        count = feedback.counted(len(blank), f"blank {noun}")
        feedback.notice(f"{count} {has} {lacking} and can match nothing: {some}")


def embed_texts(
    texts: Texts,
    queries: Texts | None,
    recipe: Recipe,
    *,
    named: bool = False,
    shared: bool = False,
    factors_of: Callable[[Keys], Floats] | None = None,
) -> Space:
    """`factors_of` weighs terms by some collection other than `texts`."""
    rules, weighting, _ = recipe
    vocabulary = Vocabulary(named=named)
    own = asked = [vocabulary.add(block) for block in counted(texts, rules)]
    if queries is not None:
        asked = [vocabulary.add(block, counted=shared) for block in counted(queries, rules)]
    factors = factors_of(vocabulary.table.keys) if factors_of else vocabulary.factors(weighting)
    spellings = vocabulary.spellings
    del vocabulary  # its table of keys may be as large as the vectors
    names = functools.partial(column_names, spellings) if named else None
    weights = lengths = None
    if named:
        sides = list(own), list(asked)
        weights = functools.partial(row_weights, sides[1], factors=factors, weighting=weighting)
        lengths = lambda: [row_lengths(side, factors, weighting) for side in sides]  # noqa: E731
    source = weigh(own, factors, weighting)
    others = source if queries is None else weigh(asked, factors, weighting)
    return Space(source, others, names, weights, lengths, rules=rules)


def matching(queries: Documents, documents: Documents) -> Sequence[Texts]:
    """A plain query is looked for in every column."""
    return [own.texts for own in queries.fields] * (len(documents.fields) // len(queries.fields))


def _combined(spaces: list[Space], fields: Sequence[Field]) -> Space:
    """A pair's score is then the weighted mean of its columns' scores, if none is blank."""
    scales = [field.weight**0.5 for field in fields]
    source = queries = side_by_side([space.source for space in spaces], scales)
    if spaces[0].queries is not spaces[0].source:
        queries = side_by_side([space.queries for space in spaces], scales)
    edges = np.cumsum([0, *(space.source.width for space in spaces)])

    def names(columns: NDArray[Any]) -> list[str]:
        spelled = np.empty(len(columns), object)
        for space, field, start, stop in zip(spaces, fields, edges, edges[1:], strict=False):
            assert space.names
            own = (start <= columns) & (columns < stop)
            spelled[own] = [f"{field.name}:{name}" for name in space.names(columns[own] - start)]
        return list(spelled)

    return Space(source, queries, names if spaces[0].names else None, rules=spaces[0].rules)


def _encoded(documents: Documents, queries: Documents | None, encoder: Encoder) -> Space:
    kept = Remembered(documents.encodings)
    # An index's vectors serve every call on one commit.
    derived = documents.tables[0].derived if documents.encodings else {}

    def side(own: Documents, texts: Sequence[Texts]) -> tuple[Vectors, Any]:
        parts = [encoder.encode(each.at(np.arange(len(own))), kept) for each in texts]
        unread = parts[0].unread
        if unread and (len(unread) == len(own) or not own.paths):
            raise next(iter(unread.values()))
        for row, error in unread.items():
            feedback.unread(str(error))
            own.unread.append(str(own.ids[row]))
        vectors = [unit_vectors(part.vectors) for part in parts]
        if len(parts) > 1:
            vectors = [side_by_side(vectors, [field.weight**0.5 for field in documents.fields])]
        return vectors[0], parts[0].thumbnails

    if encoder not in derived:
        derived[encoder] = side(documents, [field.texts for field in documents.fields])
    source, thumbnails = asked, others = derived[encoder]
    if queries is not None:
        asked, others = side(queries, matching(queries, documents))
    if source.width != asked.width:  # a side with nothing to encode does not know the width
        width = max(source.width, asked.width)
        source, asked = (
            own if own.width == width else DenseVectors(np.zeros((own.height, width)))
            for own in (source, asked)
        )
    pictures = (thumbnails, others) if encoder.by == "looks" else None
    return Space(
        source, asked, lambda columns: list(map(str, columns)), opaque=True, thumbnails=pictures
    )


def _ready(documents: Documents, queries: Documents, options: Options) -> Space:
    refuse_for_vectors(options)
    widths = documents.matrix.shape[1], queries.matrix.shape[1]
    if widths[0] != widths[1]:
        raise InputError(f"Vectors of {widths[0]} and {widths[1]} numbers cannot be compared.")
    source = unit_vectors(documents.matrix)
    asked = source if queries is documents else unit_vectors(queries.matrix)
    labels = documents.dimensions

    def weights(row: int) -> Floats:
        given = queries.matrix[row]
        given = given if isinstance(given, np.ndarray) else given.toarray()[0]
        return np.asarray(given[asked.row(row)[0]], np.float64)

    return Space(
        source,
        asked,
        lambda columns: [labels[column] if labels else str(column) for column in columns.tolist()],
        weights,
    )
