"""Counting as tasks, which a back end runs and whose blocks it keeps."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from nearkin import backends
from nearkin.backends import Backend, Handle
from nearkin.runtime import feedback, jit, threads
from nearkin.sources.texts import ChainedTexts, Texts
from nearkin.text.counting import Counts, count_terms
from nearkin.text.terms import TermRules

#: Text for one task. Less, and its distinct words weigh more; more, and its pairs leave the cache.
TASK_SIZE = 5 << 20
#: What counting takes for each byte of text, at most.
_WORKING_BYTES = 64


def count_in_parts(
    backend: Backend, texts: Texts, rules: TermRules, *, named: bool
) -> list[Handle]:
    """Handles of `packed` blocks, whose rows end to end are the texts."""
    at_once = 1 if backend.remote else threads.count()
    most = min(TASK_SIZE, backend.task_memory / at_once / _WORKING_BYTES)
    chunks = texts.chunks(backend, most)
    sizes = np.array([size for _, size in chunks], np.int64)
    jit.expect(int(sizes.sum()))  # before the tasks start: only compiled ones run side by side
    runs = threads.cut(sizes, most)
    tasks = [backend.task(_count, [own for own, _ in chunks[run]], rules, named) for run in runs]
    return backend.keep(tasks, "Counting terms")


def counted(
    texts: Texts, rules: TermRules, advance: feedback.Advance | None = None, size: int | None = None
) -> Iterator[Counts]:
    """As `count_terms`, by the workers if there are any."""
    backend = backends.current()
    if not backend.remote:
        yield from count_terms(texts, rules, advance, size)
        return
    for handle in count_in_parts(backend, texts, rules, named=True):
        yield unpacked(backend.result(handle))
    if advance:
        advance(int(texts.sizes.sum()))


def unpacked(block: Counts) -> Counts:
    wide = {
        name: getattr(block, name).astype(np.uint32) for name in ("counts", "document_frequency")
    }
    return dataclasses.replace(block, **wide)


def _count(chunks: list[Texts], rules: TermRules, named: bool) -> Counts:
    """Packed: with its numbers in as few bytes as they need, and names only if they are wanted."""
    texts = ChainedTexts(chunks)
    [block] = count_terms(texts, rules, round_size=int(texts.sizes.sum()))
    narrow = {
        name: own.astype(np.min_scalar_type(own.max(initial=0)))
        for name, own in (
            ("counts", block.counts),
            ("document_frequency", block.document_frequency),
        )
    }
    names = block.names if named else dataclasses.replace(block.names, pairs=np.zeros(0, np.uint64))
    # A copy, since a view would keep all the room that counting took.
    return dataclasses.replace(block, names=names, terms=block.terms.copy(), **narrow)
