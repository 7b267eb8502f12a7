"""Reads many files, in order, and the slow kinds on all cores."""

from __future__ import annotations

import collections
import dataclasses
import functools
import traceback
from collections.abc import Iterable, Iterator, Sequence

from nearkin.errors import InputError
from nearkin.runtime import feedback, processes
from nearkin.sources import formats
from nearkin.sources.columns import Reading
from nearkin.sources.files import File, OtherKindError, damaged
from nearkin.sources.tables import Table
from nearkin.sources.walking import ARCHIVES, Found, Skipped, Unread, first_names, unpack

_IMAGES_FOR_EACH_TEXT = 9

Outcome = Table | Skipped | Unread


def read_all(
    found: Sequence[Found], reading: Reading, *, in_parts: bool = False
) -> Iterator[tuple[Found, Iterable[Outcome]]]:
    """For each file, or each member of an archive, what it holds or why it holds nothing.

    With `in_parts`, a large file's first tables may be followed by the news that it is `Unread`.
    """
    origins: collections.deque[Found] = collections.deque()

    def crashed(own: Found) -> Iterable[Outcome]:
        return [Unread(own.name, damaged(own.name, "it crashed its parser"))]

    with feedback.progress("Reading", len(found)) as advance:

        def members() -> Iterator[Found]:
            for outer in found:
                for member in unpack(outer, formats.readable):
                    origins.append(outer)
                    yield member
                advance(1)

        work = functools.partial(_read, reading=reading, in_parts=in_parts)
        slow = functools.partial(_slow, reading=reading)
        for outcomes in processes.in_order(work, members(), slow, crashed):
            yield origins.popleft(), map(_let_go, outcomes)


def of_one_kind(found: Sequence[Found], reading: Reading) -> Reading:
    """Settle whether images or texts are read, and say so if there are both.

    Pages and tables often come with a few pictures, so images must be far the more numerous.
    """
    kinds: list[bool] = []
    for file in (own for own in found if isinstance(own, File)):
        if file.ending in ARCHIVES:
            kinds += map(formats.is_image, filter(formats.readable, first_names(file)))
        else:
            kinds.append(formats.FORMATS.get(file.ending) is formats.IMAGE)
    images = reading.images
    if images is None:
        mostly = sum(kinds) > _IMAGES_FOR_EACH_TEXT * kinds.count(False)
        images = reading.leaning if reading.leaning in kinds else mostly
    if len(set(kinds)) == 2:
        used, other = (
            ("images", "--by topic takes its texts")
            if images
            else ("texts", "--by looks takes its images")
        )
        feedback.notice(f"The source has both texts and images. Using the {used}; {other}.")
    return dataclasses.replace(reading, images=images)


def _slow(found: Found, reading: Reading) -> bool:
    return isinstance(found, File) and formats.format_of(found, reading).slow


def _let_go(outcome: Outcome) -> Outcome:
    """An error waits for the report, and its frames would hold the file's content until then."""
    error: BaseException | None = outcome.error if isinstance(outcome, Unread) else None
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
    return outcome


def _read(found: Found, reading: Reading, in_parts: bool) -> Iterable[Outcome]:
    if not isinstance(found, File):
        return [found]
    if (formats.format_of(found, reading) is formats.IMAGE) != bool(reading.images):
        return [Skipped(found.name)]
    outcomes = _outcomes(found, reading, in_parts)
    return list(outcomes) if _slow(found, reading) else outcomes


def _outcomes(file: File, reading: Reading, in_parts: bool) -> Iterator[Outcome]:
    try:
        yield from formats.read(file, reading, in_parts=in_parts)
    except OtherKindError as error:
        yield Skipped(file.name) if file.incidental else Unread(file.name, error)
    except InputError as error:
        yield Unread(file.name, error)
