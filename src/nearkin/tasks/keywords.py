"""What a group of documents is about, in words for people."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.options import Options
from nearkin.runtime.arrays import Rows
from nearkin.sources.documents import Documents
from nearkin.text import languages
from nearkin.weights.groups import Groups, heaviest_columns
from nearkin.weights.matrices import as_sparse
from nearkin.weights.presets import inherited, recipe
from nearkin.weights.space import embed_texts

KEYWORDS = 5
_HEADLINE_CHARACTERS = 160


def headlines(documents: Documents, rows: Rows) -> NDArray[Any]:
    """Each document's title, or its first line. One without text has its id."""
    lines = np.array(list(map(str, documents.ids_at(rows))), object)
    texts = (
        documents.fields[0].texts.each(rows) if documents.fields and not documents.images else ()
    )
    for place, text in enumerate(texts):
        first = re.search(rf"[^\n]{{0,8}}?\w[^\n]{{0,{_HEADLINE_CHARACTERS}}}", text)
        line = " ".join(first[0].split()) if first else ""
        if len(line) > _HEADLINE_CHARACTERS:
            line = line[: _HEADLINE_CHARACTERS - 1].rsplit(" ", 1)[0] + "…"
        lines[place] = line or lines[place]
    return lines


def keywords(documents: Documents, groups: Groups, options: Options) -> NDArray[Any]:
    """Each group's heaviest words: whole ones, whatever `by` is, and one of each stem."""
    count = len(groups.sizes)
    if not documents.fields or documents.images:
        return np.fromiter(([] for _ in range(count)), object, count)
    given = inherited(options, "topic", documents.recorded)
    own: Any = {name: given.get(name) for name in ("language", "stop_words")}
    texts = max((field.texts for field in documents.fields), key=lambda texts: texts.sizes.sum())
    words = recipe(own | {"stem": False}, "topic", texts)
    space = embed_texts(texts, None, words, named=True)
    assert space.names
    columns = heaviest_columns(as_sparse(space.source), groups, 2 * KEYWORDS)
    used = np.unique(columns[columns >= 0])
    names = space.names(used)
    stems = _stemmer(words.language)(names)
    entries = [(stem, _joined(name)) for stem, name in zip(stems, names, strict=True)]
    places = np.where(columns >= 0, np.searchsorted(used, columns), -1).tolist()
    return np.fromiter(
        (_varied([entries[at] for at in row if at >= 0]) for row in places), object, count
    )


def _stemmer(language: str | None) -> Callable[[list[str]], list[str]]:
    import Stemmer

    algorithm = languages.stemmer(language) if language else None
    return Stemmer.Stemmer(algorithm, maxCacheSize=0).stemWords if algorithm else list


def _joined(term: str) -> str:
    """Here only Han and Hangul characters come in pairs, and those are written without a space."""
    return term.replace(" ", "")


def _varied(entries: list[tuple[str, str]]) -> list[str]:
    """Without numbers, second forms of a stem, or characters that one of the pairs has."""
    paired = {part for stem, _ in entries if " " in stem for part in stem.split()}
    words: dict[str, str] = {}
    for stem, word in entries:
        if stem not in paired and not word[0].isdigit():
            words.setdefault(stem, word)
    return list(words.values())[:KEYWORDS]
