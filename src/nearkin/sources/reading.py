"""Reads many files, in order, and the slow kinds on all cores."""

from __future__ import annotations

import functools
import traceback
from collections.abc import Iterator, Sequence

from nearkin.errors import InputError
from nearkin.runtime import feedback, processes
from nearkin.sources import formats
from nearkin.sources.columns import Reading
from nearkin.sources.files import File, OtherKindError, damaged
from nearkin.sources.tables import Table
from nearkin.sources.walking import Found, Skipped, Unread, unpack

Outcome = Table | Skipped | Unread


def read_all(found: Sequence[Found], reading: Reading) -> Iterator[Outcome]:
    """What each file holds, or why it holds nothing. An archive stands for its members."""

    def slow(own: Found) -> bool:
        return isinstance(own, File) and formats.format_of(own, reading).slow

    def crashed(own: Found) -> Sequence[Outcome]:
        return [Unread(own.name, damaged(own.name, "it crashed its parser"))]

    with feedback.progress("Reading", len(found)) as advance:

        def members() -> Iterator[Found]:
            for outer in found:
                yield from unpack(outer, formats.readable)
                advance(1)

        work = functools.partial(_read, reading=reading)
        for outcomes in processes.in_order(work, members(), slow, crashed):
            for outcome in outcomes:
                if isinstance(outcome, Unread):
                    _let_go(outcome.error)
                yield outcome


def _let_go(error: BaseException | None) -> None:
    """An error waits for the report, and its frames would hold the file's content until then."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _read(found: Found, reading: Reading) -> Sequence[Outcome]:
    if not isinstance(found, File):
        return [found]
    try:
        return formats.read(found, reading)
    except OtherKindError as error:
        return [Skipped(found.name) if found.incidental else Unread(found.name, error)]
    except InputError as error:
        return [Unread(found.name, error)]
