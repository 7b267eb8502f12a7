"""The documents nearest to a query."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Unpack

import numpy as np

from nearkin.errors import OptionError
from nearkin.options import (
    CONDITIONS,
    COUNT,
    FLAG,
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
    listed,
    verb,
)
from nearkin.results.result import Hits, Reference
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Floats, Rows
from nearkin.sources import formats, numbers
from nearkin.sources.columns import Reading
from nearkin.sources.conditions import parse, passing
from nearkin.sources.documents import Documents
from nearkin.sources.images import ImageText, as_document
from nearkin.sources.loading import load_text
from nearkin.sources.objects import refuse_file_names
from nearkin.store import single
from nearkin.store.folder import Handle, store_of
from nearkin.store.loading import load
from nearkin.tasks.lookup import Examples, Wanted, look_up
from nearkin.weights.presets import inherited
from nearkin.weights.space import note_blanks

_FILE_REMEDY = "Use --file to search for its content, or --text for its name."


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
    where: Annotated[
        str | Sequence[str] | Mapping[str, Any] | None,
        Option(
            CONDITIONS,
            "FIELD=VALUE",
            "only documents with this value, or with != < <= > >= on numbers and dates; can be "
            "repeated",
        ),
    ] = None,
    expand: Annotated[
        bool, Option(FLAG, "", "search again with the words of the best hits added")
    ] = False,
    explain: Explain = False,
    **options: Unpack[Options],
) -> Hits:
    """Find the documents that are nearest to a query.

    The query is a text (a vector, for a source of ready vectors), or one of `file`, `like` and
    `queries`. Rows have `rank`, `id` and `score`, after `query` if there are several.

    >>> [hit.id for hit in search(["pear tart", "rye loaf", "pears"], "pear")]
    [2, 0]
    """
    if (query is None) + (file is None) + (like is None) + (queries is None) != 3:
        raise OptionError("search takes exactly one of a query, --file, --like and --queries.")
    if unlike is not None and like is None:
        raise OptionError("--unlike steers a search by --like. Give that too.")
    if (
        type(query) is str
        and isinstance(source, Handle)
        and where is None
        and not (expand or explain)
        and options.keys() <= {"text", "threads"}
    ):
        refuse_file_names([] if options.get("text") else [query], _FILE_REMEDY)
        if found := single.nearest(store_of(source), query, k, threshold):
            documents, ranks, rows, scores = found
            if not len(rows):
                _note_no_hits(documents, options)
            return Hits(_columns(ranks, Reference(documents, rows), scores), documents)
    conditions = None if where is None else parse(where)
    reading, query = Reading.of(options), as_document(query)
    query = TypedPath(os.fspath(file)) if file else query
    if query is not None and reading.images is None:  # a folder of both gives the query's kind
        named = isinstance(query, os.PathLike) and formats.is_image(os.fspath(query))
        reading = dataclasses.replace(reading, leaning=named or isinstance(query, ImageText))
    documents = load(source, reading)
    allowed = None if conditions is None else passing(documents.tables, conditions)

    asked: Documents | Examples
    if like is not None:
        if not (like := listed(like)):
            raise OptionError("--like needs at least one id.")
        asked = Examples(*(documents.rows_of(listed(ids)) for ids in (like, unlike)))
        allowed = np.ones(len(documents), np.bool_) if allowed is None else allowed
        allowed[[*asked.liked, *asked.unliked]] = False
    elif queries is not None:
        asked = load(queries, reading.like(documents.recorded))
    else:
        asked = _one_query(query, documents, reading)
    hits = look_up(
        documents, asked, Wanted(k, threshold, allowed, explain, expand), options, "topic"
    )

    columns = _columns(
        hits.pairs.ranks(), Reference(documents, hits.pairs.right), hits.pairs.scores
    )
    if isinstance(asked, Documents) and queries is not None:
        note_blanks(hits.blank, asked, "query document")
        columns = {"query": Reference(asked, hits.pairs.left), **columns}
    elif hits.blank[0]:
        feedback.notice("The query is blank, so it matches nothing.")
    elif conditions and allowed is not None and not allowed.any():
        feedback.remark("No document passes --where.")
    elif not (hits.pairs.size or like):
        _note_no_hits(documents, options)
    if explain:
        columns["terms"] = hits.terms
    return Hits(columns, documents, *([asked] if isinstance(asked, Documents) else []))


def _columns(ranks: Rows, ids: Reference, scores: Floats) -> dict[str, Any]:
    return {"rank": ranks, "id": ids, "score": scores}


def _note_no_hits(documents: Documents, options: Options) -> None:
    own = inherited(options, "topic", documents.recorded)
    topical = own.get("by", "topic") == "topic" and own.keys().isdisjoint({"stop_words", "model"})
    if topical and len(documents) and documents.fields and not documents.images:
        feedback.remark('No hits. To search for words such as "the", add --stop-words none.')


def _one_query(query: Any, documents: Documents, reading: Reading) -> Documents:
    if isinstance(query, os.PathLike):
        asked = load([load_text(query, reading)], Reading(text=True))
        asked.paths = [os.fspath(query)]
        return asked
    if not documents.fields:
        return load(numbers.vector(query)[None], Reading())
    if not isinstance(query, str):
        raise OptionError(f"The query must be a string, not {query!r}. --queries takes several.")
    if not reading.text:
        refuse_file_names([query], _FILE_REMEDY)
    return load([query], Reading(text=True))
