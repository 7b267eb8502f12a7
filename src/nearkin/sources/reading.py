"""Reads many files, in order, and the slow kinds on all cores."""

from __future__ import annotations

import collections
import functools
import traceback
from collections.abc import Iterable, Iterator, Sequence

from nearkin.errors import InputError
from nearkin.runtime import feedback, processes
from nearkin.sources import formats
from nearkin.sources.columns import Reading
from nearkin.sources.files import File, OtherKindError, damaged
from nearkin.sources.tables import Table
from nearkin.sources.walking import Found, Skipped, Unread, unpack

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
    outcomes = _outcomes(found, reading, in_parts)
    return list(outcomes) if _slow(found, reading) else outcomes


def _outcomes(file: File, reading: Reading, in_parts: bool) -> Iterator[Outcome]:
    try:
        yield from formats.read(file, reading, in_parts=in_parts)
    except OtherKindError as error:
        yield Skipped(file.name) if file.incidental else Unread(file.name, error)
    except InputError as error:
        yield Unread(file.name, error)
