"""Which documents tell the same story."""

import dataclasses
import datetime
from typing import Annotated, Any, Unpack

import msgspec
import numpy as np

from nearkin.errors import InputError, OptionError
from nearkin.join.scores import MILLION, millionths
from nearkin.learning import stories as grouping
from nearkin.learning.stories import Timeline
from nearkin.options import FLAG, NAME, SCORE, Kind, Option, Options, Source, verb
from nearkin.results import views
from nearkin.results.result import Drawn, Reference, Result
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Floats, Rows
from nearkin.sources import dates
from nearkin.sources.cells import Cells
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.store import manifest
from nearkin.store import stories as saved_stories
from nearkin.store.documents import StoredDocuments
from nearkin.store.folder import store_of
from nearkin.store.loading import load
from nearkin.tasks.keywords import headlines, keywords
from nearkin.weights.groups import Groups, summed_cosines
from nearkin.weights.matrices import Vectors, as_sparse
from nearkin.weights.presets import inherited
from nearkin.weights.space import embed, note_blanks

_USUAL_DATE = "date"
_WINDOW = Kind(
    "a length of time, such as 12h, 3d or 2w", lambda value: bool(dates.duration(value)), sent=str
)


class Stories(Drawn):
    """Each document's story. `stories` has a row for each story, the largest first, and
    `threshold` is the one that was used."""

    def __init__(
        self,
        columns: dict[str, Any],
        documents: Documents,
        stories: Result,
        threshold: float | None,
        *,
        by_story: bool,
    ) -> None:
        super().__init__(stories._columns if by_story else columns, documents)
        self.stories, self.threshold = stories, threshold
        self._members = documents, columns["story"], columns["score"]

    def view(self) -> views.View:
        return views.front_page(list(self.stories.records()), *self._members)

    def table(self, most: int | None = None, width: int = 120) -> str:
        """The stories, the largest first."""
        return self.stories.table(most, width)

    def _repr_html_(self) -> str:
        return self.stories._repr_html_()


@verb
def cluster(
    source: Source,
    *,
    threshold: Annotated[
        float | None,
        Option(
            SCORE,
            "T",
            "higher gives smaller, tighter stories (default: from the data)",
        ),
    ] = None,
    date: Annotated[str | None, Option(NAME, "COL", "the column of dates (default: date)")] = None,
    window: Annotated[
        str | datetime.timedelta | None,
        Option(_WINDOW, "3d", "link only documents that are at most this far apart in time"),
    ] = None,
    stories: Annotated[
        bool, Option(FLAG, "", "give a row for each story, not each document")
    ] = False,
    save: Annotated[
        bool, Option(FLAG, "", "keep the stories in the index, for later runs to continue")
    ] = False,
    fresh: Annotated[bool, Option(FLAG, "", "disregard an index's saved stories")] = False,
    **options: Unpack[Options],
) -> Stories:
    """Group documents into stories, without being told how many there are.

    Rows have `id`, its `story` and its `score` against the story's mean; then the story's `size`,
    `headline` and `keywords`, and its `first` and `last` date if there are dates.

    >>> [row.story for row in cluster(["dam gates opened", "cup final delayed", "dam gates open"])]
    [1, 2, 1]
    """
    documents = load(source, dataclasses.replace(Reading.of(options), aside=(date or _USUAL_DATE,)))
    stored = documents.tables[0].stored if len(documents.tables) == 1 else None
    if save and not isinstance(stored, StoredDocuments):
        raise OptionError(
            "--save keeps stories in an index, and the source is none. Use nearkin add."
        )
    before = stored.snapshot.manifest.stories if stored else manifest.Stories()
    asked = manifest.Stories(before.last, before.saves, threshold, date, dates.duration(window))
    asked = asked if fresh else asked.continuing(before)
    times = _times(documents, asked)
    vectors = embed(documents, options, "topic").source
    note_blanks(vectors.blank, documents)

    saved = np.zeros(len(documents), np.int64)
    if stored and before.saves and not fresh:
        saved = saved_stories.read(stored.transaction, stored.ids)
    numbers, used = saved, None
    if not saved.all():
        timeline = Timeline(times, asked.window) if asked.window and times is not None else None
        found = grouping.stories(
            vectors, asked.threshold, timeline, centred=_is_topical(documents, options)
        )
        last = before.last if save or not fresh else 0
        numbers, used = grouping.continued(found, saved, last), found.threshold
    if save and stored:
        _save(source, stored, numbers, saved, before, asked, fresh=fresh)

    result = _described(documents, vectors, numbers, times, options, used, by_story=stories)
    counts = (
        feedback.counted(len(result.stories), "story", "stories"),
        feedback.counted(len(documents), "document"),
    )
    kept = (
        f" {int(np.count_nonzero(saved)):,} keep their saved story; --fresh regroups them."
        * bool(saved.any())
    )
    feedback.remark(
        f"{counts[0]} in {counts[1]}" + f", at --threshold {used}" * (used is not None) + f".{kept}"
    )
    return result


def _is_topical(documents: Documents, options: Options) -> bool:
    """Whether the terms are telling words, which unrelated texts do not share."""
    own = inherited(options, "topic", documents.recorded)
    plain = own.get("stop_words") == "none" or own.get("idf") is False or documents.images
    plain |= bool(own.keys() & {"dimensions", "model"})
    return bool(documents.fields) and own.get("by", "topic") == "topic" and not plain


def _times(documents: Documents, asked: manifest.Stories) -> Floats | None:
    """A column that nobody asked for, and that cannot be read, only costs the date ranges."""
    name, tables = asked.date or _USUAL_DATE, [table for table in documents.tables if len(table)]
    needed = asked.date or asked.window
    try:
        if all(table.find(name) is None for table in tables):
            if needed and tables:
                raise InputError(
                    f"{tables[0].name} has no column {name!r}. Name that of the dates with --date. "
                    + tables[0].listing()
                )
            return None
        columns = [Cells.of(table, name) for table in tables]
        times = np.concatenate([own.times() for own in columns])
    except InputError as error:
        if needed:
            raise
        feedback.notice(f"The stories have no dates. {error}")
        return None
    if asked.window and (unknown := int(np.isnan(times).sum())):
        count = feedback.counted(unknown, "document")
        feedback.notice(f"No date for {count}; each is taken to have that of the most alike.")
    return times


def _save(
    source: Source,
    stored: StoredDocuments,
    numbers: Rows,
    saved: Rows,
    before: manifest.Stories,
    asked: manifest.Stories,
    *,
    fresh: bool,
) -> None:
    new = np.flatnonzero(saved == 0)
    if len(new) or asked != before:
        after = msgspec.structs.replace(
            asked, last=int(numbers.max(initial=before.last)), saves=before.saves + 1
        )
        with store_of(
            source[0] if isinstance(source, list | tuple) else source
        ).changing() as change:
            saved_stories.write(
                change, stored.ids_at(new).tolist(), numbers[new], before, after, fresh=fresh
            )


def _described(
    documents: Documents,
    vectors: Vectors,
    numbers: Rows,
    times: Floats | None,
    options: Options,
    threshold: float | None,
    *,
    by_story: bool,
) -> Stories:
    distinct, codes = np.unique(numbers, return_inverse=True)
    groups, rows = Groups.of(codes), np.arange(len(codes))
    cosines = summed_cosines(as_sparse(vectors), groups, rows, codes)
    lengths = np.sqrt(np.maximum(np.bincount(codes, cosines), 1e-12))
    scores = np.maximum(millionths(cosines / lengths[codes]), 0) / MILLION
    central = np.lexsort((rows, -scores, codes))[groups.offsets[:-1]]

    about: dict[str, Any] = {
        "size": groups.sizes,
        "headline": headlines(documents, central),
        "keywords": keywords(documents, groups, options),
    }
    if times is not None:
        for name, extreme in (("first", np.fmin), ("last", np.fmax)):
            about[name] = dates.written(
                extreme.reduceat(times[groups.members], groups.offsets[:-1]), times
            )
    order = np.argsort(-groups.sizes, kind="stable")
    listed = {"story": distinct[order], "id": documents.ids_at(central[order])}
    listed |= {name: own[order] for name, own in about.items()}
    columns = {"id": Reference(documents, rows), "story": numbers, "score": scores}
    columns |= {name: own[codes] for name, own in about.items()}
    return Stories(columns, documents, Result(listed, documents), threshold, by_story=by_story)
