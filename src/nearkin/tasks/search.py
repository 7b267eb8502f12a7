"""The documents nearest to a query."""

import os
from collections.abc import Collection
from typing import Annotated, Any, Unpack

import numpy as np

from nearkin import join
from nearkin.errors import OptionError
from nearkin.options import (
    COUNT,
    IDS,
    PATH,
    SCORE,
    SOURCE,
    Explain,
    FilePath,
    Option,
    Options,
    Source,
    TypedPath,
    verb,
)
from nearkin.results.result import Reference, Result
from nearkin.runtime import feedback
from nearkin.sources import numbers
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.sources.loading import load, load_text
from nearkin.sources.objects import refuse_file_names
from nearkin.tasks.evidence import explain_pairs
from nearkin.weights.matrices import blend
from nearkin.weights.space import embed, note_blanks


@verb
def search(
    source: Source,
    query: Any = None,
    *,
    k: Annotated[int, Option(COUNT, "K", "hits for each query")] = 10,
    threshold: Annotated[float, Option(SCORE, "T", "the least score")] = 0,
    file: Annotated[FilePath | None, Option(PATH, "FILE", "take a file as the query")] = None,
    like: Annotated[Any, Option(IDS, "ID", "find more like this document; can be repeated")] = None,
    unlike: Annotated[Any, Option(IDS, "ID", "with --like: steer away from this document")] = None,
    queries: Annotated[Source, Option(SOURCE, "SOURCE", "search for each of its documents")] = None,
    explain: Explain = False,
    **options: Unpack[Options],
) -> Result:
    """Find the documents that are nearest to a query.

    The query is a text (a vector, for a source of ready vectors), or one of `file`, `like` and
    `queries`. Rows have `rank`, `id` and `score`, after `query` if there are several.

    >>> [hit.id for hit in search(["pear tart", "rye loaf", "pears"], "pear")]
    [2, 0]
    """
    if sum(own is not None for own in (query, file, like, queries)) != 1:
        raise OptionError("search takes exactly one of a query, --file, --like and --queries.")
    if unlike is not None and like is None:
        raise OptionError("--unlike steers a search by --like. Give that too.")
    reading = Reading.of(options)
    documents = load(source, reading)
    asked = None
    if queries is not None:
        asked = load(queries, reading.for_queries())
    elif like is None:
        asked = _one_query(TypedPath(os.fspath(file)) if file else query, documents, reading)
    space = embed(documents, options, "topic", asked, named=explain)
    note_blanks(space.source, documents)

    if like is None:
        left = space.queries
        found = join.nearest(left, space.source, k, threshold)
    else:
        liked, unliked = (documents.rows_of(_listed(ids)) for ids in (like, unlike))
        left = blend(space.source, liked, unliked)
        others = np.setdiff1d(np.arange(len(documents)), liked + unliked)
        found = join.nearest(left, space.source.take(others), k, threshold)
        found = found._replace(right=others[found.right])

    columns: dict[str, Any] = {}
    if asked is not None and queries is not None:
        note_blanks(left, asked, "query document")
        columns["query"] = Reference(asked, found.left)
    elif left.blank[0]:
        feedback.notice("The query is blank, so it matches nothing.")
    elif not found.size and documents.fields and options.keys().isdisjoint({"by", "stop_words"}):
        feedback.remark('No hits. To search for words such as "the", add --stop-words none.')
    columns |= {
        "rank": found.ranks(),
        "id": Reference(documents, found.right),
        "score": found.scores,
    }
    if explain:
        columns["terms"] = explain_pairs(space, left, found)
    return Result(columns, documents, *([asked] if asked else []))


def _listed(ids: Any) -> list[Any]:
    several = isinstance(ids, Collection) and not isinstance(ids, str)
    return [] if ids is None else list(ids) if several else [ids]


def _one_query(query: Any, documents: Documents, reading: Reading) -> Documents:
    if isinstance(query, os.PathLike):
        asked = load([load_text(query, reading)], Reading(text=True))
        asked.paths = [os.fspath(query)]
        return asked
    if documents.matrix is not None:
        return load(numbers.vector(query)[None], Reading())
    if not isinstance(query, str):
        raise OptionError(f"The query must be a string, not {query!r}. --queries takes several.")
    if not reading.text:
        refuse_file_names([query], "Use --file to search for its content, or --text for its name.")
    return load([query], Reading(text=True))
