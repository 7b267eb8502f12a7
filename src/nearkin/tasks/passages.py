"""Where texts have the same words in the same order: for `pairs --passages`, and `compare`."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from nearkin.errors import InputError, OptionError
from nearkin.join import Pairs
from nearkin.join.scores import MILLION, least_score, millionths
from nearkin.learning import passages
from nearkin.learning.passages import Aligner, Phrases
from nearkin.options import listed
from nearkin.results.result import Links, Passage, Reference
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Rows
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.sources.loading import load_text
from nearkin.sources.objects import refuse_file_names
from nearkin.sources.texts import ListTexts, Texts
from nearkin.text import sequences
from nearkin.text.places import Place, places
from nearkin.weights.space import note_blanks

_REMEMBERED_TEXTS = 256


def phrases_of(documents: Documents, ignore: Any, reading: Reading) -> Phrases:
    """`ignore` has files or texts."""
    if not documents.fields:
        raise InputError("Passages are found in texts, and the source is ready vectors.")
    if len(documents.fields) != 1:
        raise InputError("Passages are found in one text of each document. Name it with --column.")
    given = listed(ignore)
    if not all(isinstance(own, str | os.PathLike) for own in given):
        raise OptionError(f"--ignore must be files or texts, not {ignore!r:.60}.")
    if not reading.text:
        refuse_file_names(given, "Pass pathlib.Path to ignore what it holds.")
    documents.paths += [os.fspath(own) for own in given if not isinstance(own, str)]
    ignored = ListTexts([own if isinstance(own, str) else load_text(own, reading) for own in given])
    return Phrases.of(sequences.sequences(documents.fields[0].texts), sequences.sequences(ignored))


def passage_pairs(
    documents: Documents,
    phrases: Phrases,
    threshold: float,
    k: int | None,
    blocks: Rows | None,
    *,
    explain: bool,
) -> Links:
    note_blanks(np.diff(phrases.offsets) == 0, documents)
    left, right, words, shares = passages.overlaps(phrases)
    rounded = millionths(shares)
    found = Pairs(left, right, rounded.max(axis=1, initial=0))
    chosen = found.millionths >= least_score(threshold)
    if blocks is not None:
        chosen &= (blocks[left] == blocks[right]) & (blocks[left] >= 0)
    order = np.flatnonzero(chosen)
    if k is not None:  # those among the k best of either document
        kept = Pairs.concatenate([found.take(order), found.take(order).flipped()]).best(k)
        keys = np.minimum(kept.left, kept.right) << 32 | np.maximum(kept.left, kept.right)
        order = order[np.isin(left[order] << 32 | right[order], keys)]
    order = order[np.lexsort((-words[order].max(axis=1, initial=0), -found.millionths[order]))]
    columns: dict[str, Any] = {
        "left": Reference(documents, left[order]),
        "right": Reference(documents, right[order]),
        "score": found.scores[order],
        "left_share": rounded[order, 0] / MILLION,
        "right_share": rounded[order, 1] / MILLION,
        "words": words[order].max(axis=1, initial=0),
    }
    if explain:
        locate = locator(documents.fields[0].texts, phrases)
        columns["passages"] = list(map(locate, left[order].tolist(), right[order].tolist()))
    read = feedback.counted(len(documents), "document")
    feedback.remark(f"{feedback.counted(len(order), 'pair')} with shared passages in {read}.")
    return Links(columns, documents)


def locator(texts: Texts, phrases: Phrases) -> Callable[[int, int], list[Passage]]:
    """A function from two rows to their passages, with places in the original texts."""
    aligner = Aligner(phrases)

    @functools.lru_cache(_REMEMBERED_TEXTS)
    def placed(row: int) -> tuple[str, list[Place]]:
        return texts[row], places(texts[row], sequences.RULES)

    def locate(left: int, right: int) -> list[Passage]:
        found = []
        for a, a_stop, b, b_stop in aligner.passages(left, right).tolist():
            (text, ours), (_, theirs) = placed(left), placed(right)
            ends = ours[a].start, ours[a_stop - 1].stop, theirs[b].start, theirs[b_stop - 1].stop
            found.append(Passage(*ends, text[ends[0] : ends[1]]))
        return found

    return locate
