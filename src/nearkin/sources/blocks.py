"""`--block`: groups of rows that agree in some columns, and are compared only with one another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nearkin.runtime import feedback
from nearkin.runtime.arrays import Rows
from nearkin.sources.documents import Documents
from nearkin.sources.tables import as_texts, plainly


def block_codes(*sides: tuple[Documents, Sequence[str]]) -> list[Rows]:
    """For each side, each row's block by the named columns, or -1 if one of them is blank."""
    known: dict[tuple[str, ...], int] = {}
    found = []
    for documents, names in sides:
        codes: list[int] = []
        for table in filter(len, documents.tables):
            columns = [map(plainly, as_texts(table.values(table.require(own)))) for own in names]
            keys = zip(*columns, strict=True)
            codes += [known.setdefault(key, len(known)) if all(key) else -1 for key in keys]
        found.append(np.array(codes, np.int64))
    if blank := sum(int((own < 0).sum()) for own in found):
        feedback.notice(
            f"Blank in a --block column, and so matching nothing: {feedback.counted(blank, 'row')}."
        )
    return found
