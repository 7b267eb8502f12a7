"""Documents as `PartedVectors`, where memory is too small or a cluster is to count them."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin import backends
from nearkin.backends import Backend, Handle
from nearkin.neural.encoding import Encoder
from nearkin.options import By, Options
from nearkin.runtime import jit
from nearkin.runtime.arrays import Floats, Rows, spans
from nearkin.runtime.keys import GOLDEN, HALF, LOW_HALF, Keys, KeyTable, Numbers, mix
from nearkin.sources.documents import Documents, Field
from nearkin.sources.texts import Texts
from nearkin.text.counting import Counts
from nearkin.text.jobs import TASK_SIZE, count_in_parts
from nearkin.text.terms import TermRules
from nearkin.weights import combining
from nearkin.weights.latent import Namer
from nearkin.weights.parted import AnyVectors, Keyed, PartedVectors, aligned
from nearkin.weights.presets import PRESETS, Recipe, inherited, recipe
from nearkin.weights.space import Space, check_comparable, embed, matching
from nearkin.weights.weighting import Placed, Weighting, weigh_alone

#: Bytes that a join in memory takes for each byte of text: by words, with pairs, and by n-grams.
_WORDS, _PAIRS, _GRAMS = 6, 18, 32
#: Bytes that summing document frequencies takes for each term, and lists summed at a time.
_SUMMING_BYTES, _FAN_IN = 48, 8

#: Characters in a text that is likely to have some pairs of words to itself.
_LONG_TEXT = 256

Frequencies = tuple[Keys, Numbers]


class PartedSpace(NamedTuple):
    """As `Space`. Columns go by their keys."""

    source: PartedVectors
    queries: PartedVectors
    names: Namer
    rules: TermRules | None
    opaque: bool = False
    thumbnails: None = None

    def held(self, rows: Rows) -> Space:
        """The whole source and these queries, in this process's memory."""
        sides = [own for own in (self.source, self.queries.take(rows)) if own.height]
        table = KeyTable()
        vectors = aligned([own.backend.result(own.gathered()) for own in sides], table)
        asked = vectors[-1].take(slice(len(rows)))
        return Space(vectors[0], asked, lambda own: self.names(table.keys[own]), rules=self.rules)


AnySpace = Space | PartedSpace


def embed_at_any_size(
    documents: Documents,
    options: Options,
    default: By,
    queries: Documents | None = None,
    *,
    named: bool = False,
    shared: bool = False,
    screened: bool = False,
) -> AnySpace:
    """As `embed`, for callers that only join the vectors and explain the pairs.

    `screened` says that `join.contenders` comes first. That leaves few rows of texts with many
    pairs of words, which are then not worth a list of all their terms, even where it would fit.
    """
    backend, own = backends.current(), inherited(options, default, documents.recorded)
    if queries is not None:
        check_comparable(documents, queries)
    preset = PRESETS.get(own.get("by") or default)
    if preset and documents.fields and len(documents) and "dimensions" not in own:
        sides = [documents] if queries is None else [documents, queries]
        size = sum(int(field.texts.sizes.sum()) for side in sides for field in side.fields)
        factor = _GRAMS if preset.terms.grams else _PAIRS if preset.terms.pairs else _WORDS
        long = size > max(2 * TASK_SIZE, _LONG_TEXT * len(documents))
        large = (
            backend.remote
            or (screened and preset.terms.pairs and long)
            or not backend.fits(size * factor)
        )
        if large and not Encoder.of(own, documents.recorded, images=documents.images):
            fields = documents.fields
            asked = [None] * len(fields) if queries is None else matching(queries, documents)
            spaces = [
                _embedded(
                    backend, field.texts, other, recipe(own, default, field.texts), named, shared
                )
                for field, other in zip(fields, asked, strict=True)
            ]
            return spaces[0] if len(spaces) == 1 else _combined(spaces, fields)
    return embed(documents, options, default, queries, named=named, shared=shared)


def within_blocks(sides: Sequence[AnyVectors], blocks: Sequence[Rows]) -> Sequence[AnyVectors]:
    """As `combining.within_blocks`, for all of a space's rows."""
    if not isinstance(sides[0], PartedVectors):
        return combining.within_blocks(sides, blocks)  # type: ignore[arg-type]

    def apart(side: Any, codes: Rows) -> AnyVectors:
        def fetch(rows: Rows) -> Handle:
            return side.backend.task(_in_blocks, side.fetch(rows), codes[rows])

        return dataclasses.replace(side, fetch=fetch, all_sizes=side.all_sizes * (codes >= 0))

    return list(map(apart, sides, blocks))


def _embedded(
    backend: Backend, texts: Texts, queries: Texts | None, used: Recipe, named: bool, shared: bool
) -> PartedSpace:
    rules, weighting, _ = used
    sides = [
        count_in_parts(backend, own, rules, named=named)
        for own in (texts, queries)
        if own is not None
    ]
    factors: list[list[Handle]] = [[None] * len(own) for own in sides]
    if weighting != Weighting(weighting.tf):
        counted = [block for side in sides[: 1 + shared] for block in side]
        documents = len(texts) + len(queries or ()) * shared
        tables = _frequencies(backend, counted)
        factors = [_factors(backend, side, tables, weighting, documents) for side in sides]
    vectors = [_vectors(backend, *own, weighting) for own in zip(sides, factors, strict=True)]

    def names(columns: NDArray[Any]) -> list[str]:
        keys, places = np.unique(columns.view(np.uint64), return_inverse=True)
        spelled, missing = np.full(len(keys), "", object), np.ones(len(keys), np.bool_)
        blocks = itertools.takewhile(lambda _: missing.any(), itertools.chain(*sides))
        for _, (found, own) in backend.results(
            backend.task(_spell, block, keys[missing]) for block in blocks
        ):
            at = keys.searchsorted(found)
            spelled[at], missing[at] = own, False
        return list(spelled[places])

    return PartedSpace(vectors[0], vectors[-1], names, rules)


def _vectors(
    backend: Backend, blocks: list[Handle], factors: list[Handle], weighting: Weighting
) -> PartedVectors:
    asked = [backend.task(_sizes, *own) for own in zip(blocks, factors, strict=True)]
    sizes = [np.zeros(0, np.int64), *backend.all(asked, "Weighing")]
    edges = np.cumsum(list(map(len, sizes)))

    def fetch(rows: Rows) -> Handle:
        i = int(edges.searchsorted(rows[0], "right")) - 1
        return backend.task(_weighed, blocks[i], factors[i], weighting, rows - edges[i])

    return PartedVectors(backend, np.arange(edges[-1]), fetch, np.concatenate(sizes), edges)


def _frequencies(backend: Backend, blocks: list[Handle]) -> list[Handle]:
    """The sums over the blocks, with the terms dealt out among as many tables as memory needs."""
    terms = sum(backend.all([backend.task(_width, own) for own in blocks], "Weighing"))
    count, tables = 1 + terms * _SUMMING_BYTES // backend.task_memory, []
    for table in range(count):
        sums = [backend.task(_dealt, own, table, count) for own in blocks]
        while len(sums) > 1:
            sums = [
                backend.task(_summed, sums[at : at + _FAN_IN])
                for at in range(0, len(sums), _FAN_IN)
            ]
        tables.append(backend.task(_in_order, sums[0]))
    return backend.keep(tables, "Weighing", large=True)


def _factors(
    backend: Backend,
    blocks: list[Handle],
    tables: list[Handle],
    weighting: Weighting,
    documents: int,
) -> list[Handle]:
    def of(block: Handle) -> Handle:
        found = [backend.task(_found, block, table) for table in tables]
        return backend.task(_weights, block, found, weighting, documents)

    return backend.keep(list(map(of, blocks)), "Weighing")


def _combined(spaces: list[PartedSpace], fields: Sequence[Field]) -> PartedSpace:
    scales = [field.weight**0.5 for field in fields]

    def joined(parts: list[PartedVectors]) -> PartedVectors:
        backend = parts[0].backend

        def fetch(rows: Rows) -> Handle:
            return backend.task(_side_by_side, [own.fetch(rows) for own in parts], tuple(scales))

        sizes, edges = sum(own.all_sizes for own in parts), [own.edges for own in parts]
        return PartedVectors(
            backend, parts[0].chosen, fetch, np.asarray(sizes), np.unique(np.concatenate(edges))
        )

    def names(columns: NDArray[Any]) -> list[str]:
        spelled = [""] * len(columns)
        for salt, space, field in zip(_salts(len(spaces)), spaces, fields, strict=True):
            own = space.names(columns.view(np.uint64) - salt)
            spelled = [
                f"{field.name}:{new}" if new else old for old, new in zip(spelled, own, strict=True)
            ]
        return spelled

    sides = [joined([space[side] for space in spaces]) for side in (0, 1)]  # type: ignore[misc]
    return PartedSpace(sides[0], sides[1], names, spaces[0].rules)


def _salts(count: int) -> Keys:
    """What each column adds to its terms' keys."""
    return np.arange(count, dtype=np.uint64) * GOLDEN


# The rest are tasks. Their blocks are packed.


def _width(block: Counts) -> int:
    return len(block.keys)


def _dealt(block: Counts, table: int, tables: int) -> Frequencies:
    own = (block.document_frequency > 0) & (
        (block.keys * GOLDEN >> HALF) % np.uint64(tables) == table
    )
    return block.keys[own], block.document_frequency[own].astype(np.uint32)


def _summed(lists: list[Frequencies]) -> Frequencies:
    keys, frequencies = map(np.concatenate, zip(*lists, strict=True))
    jit.expect(4 * len(keys))
    table = KeyTable()
    numbers = table.add(keys)
    return table.keys, np.bincount(numbers, frequencies).astype(np.uint32)


def _in_order(frequencies: Frequencies) -> Frequencies:
    order = np.argsort(frequencies[0])
    return frequencies[0][order], frequencies[1][order]


def _found(block: Counts, table: Frequencies) -> tuple[Rows, Numbers]:
    """Those of a block's terms that a table has, and their frequencies."""
    (keys, frequencies), order = (
        table,
        np.argsort(block.keys)[: len(block.keys) * bool(len(table[0]))],
    )
    places = keys.searchsorted(block.keys[order]).clip(max=len(keys) - 1)
    held = keys[places] == block.keys[order]
    return order[held], frequencies[places[held]]


def _weights(
    block: Counts, found: list[tuple[Rows, Numbers]], weighting: Weighting, documents: int
) -> Floats:
    frequencies = np.zeros(len(block.keys), np.uint32)
    for terms, own in found:
        frequencies[terms] = own
    return np.array(weighting.of_frequencies(frequencies, documents))


def _sizes(block: Counts, factors: Floats | None) -> Rows:
    if factors is None or factors.all():
        return np.diff(block.offsets)
    return np.diff(np.concatenate([[0], np.cumsum((factors > 0)[block.terms])])[block.offsets])


def _weighed(block: Counts, factors: Floats | None, weighting: Weighting, rows: Rows) -> Keyed:
    offsets, terms, counts, keys = block.offsets, block.terms, block.counts, block.keys
    if not np.array_equal(rows, np.arange(len(block))):
        sizes = np.diff(offsets)[rows]
        offsets, entries = np.concatenate([[0], np.cumsum(sizes)]), spans(offsets[rows], sizes)
        jit.expect(4 * len(entries))
        table, counts = KeyTable(), counts[entries]
        terms = table.add(terms[entries].astype(np.uint64))
        keys, factors = keys[table.keys], None if factors is None else factors[table.keys]
    placed = Placed(offsets, terms, counts.astype(np.uint32), np.arange(len(keys), dtype=np.uint32))
    return Keyed(
        weigh_alone(placed, np.ones(len(keys)) if factors is None else factors, weighting), keys
    )


def _spell(block: Counts, keys: Keys) -> tuple[Keys, list[str]]:
    terms = np.flatnonzero(np.isin(block.keys, keys))
    return block.keys[terms], block.names(terms)


def _side_by_side(parts: list[Keyed], scales: Sequence[float]) -> Keyed:
    keys = [own.keys + salt for own, salt in zip(parts, _salts(len(parts)), strict=True)]
    return Keyed(
        combining.side_by_side([own.vectors for own in parts], scales), np.concatenate(keys)
    )


def _in_blocks(part: Keyed, codes: Rows) -> Keyed:
    table = KeyTable()
    [vectors] = combining.within_blocks([part.vectors], [codes], table)
    columns = table.keys & LOW_HALF
    return Keyed(vectors, mix(part.keys[columns]) + (table.keys >> HALF) * GOLDEN)
