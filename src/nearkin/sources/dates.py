"""Dates as people write them."""

from __future__ import annotations

import datetime
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.runtime.arrays import Floats

_DAY_AND_MONTH = re.compile(r"(?<![\d./:-])(\d\d?)([./ -])(\d\d?)\2\d\d(\d\d)?\b(?!:)")
_NUMBER = re.compile(r"[+-]?(\d*[.,]?\d*|\d{1,3}([ .,]\d{3})+([.,]\d+)?)")
_DAY = 86_400
_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": _DAY, "week": 7 * _DAY}
_UNITS |= {"month": 30 * _DAY, "year": 365 * _DAY}
_SPREADSHEET_1970 = 25_569
#: The zones that mail and feeds may name (RFC 5322), in seconds east of UTC.
_ZONES = {
    f"{zone}{season}T": (hours + (season == "D")) * 3600
    for zone, hours in zip("ECMP", range(-5, -9, -1), strict=True)
    for season in "SD"
}
#: Other names that mean one zone in practice, in hours.
_HOURS = {"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3}
_HOURS |= {"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES |= {name: hours * 3600 for name, hours in _HOURS.items()}
#: dateutil would turn the sign of GMT+2 round, and refuses a zone's full name in brackets.
_AROUND_OFFSET = re.compile(r"(GMT|UTC)(?=[+-]\d)|(?<=\d) \([A-Za-z ]+\)$")
_EPOCH = datetime.datetime(1970, 1, 1)


def timestamps(cells: Sequence[Any], place: str) -> list[float | None]:
    """Seconds since 1970 for each cell that is a date. One without a zone is taken as UTC."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str)}
    day_first = _day_first(texts, place)
    parsed = {text: _parse(text, day_first) for text in texts}
    return [_seconds(parsed[cell.strip()] if isinstance(cell, str) else cell) for cell in cells]


def is_number(text: str) -> bool:
    return bool(text and _NUMBER.fullmatch(text))


def looks_like_one(text: str) -> bool:
    """Whether a text is a date, and not a year or other number."""
    return not _NUMBER.fullmatch(text) and _parse(text, False) is not None


def period(text: str, place: str) -> tuple[float, float] | None:
    """Where the year, month, day or moment that `text` names begins, and where the next does."""
    if year_or_month := re.fullmatch(r"([12]\d{3})(?:-(0?[1-9]|1[0-2]))?", text):
        text = f"{year_or_month[1]}-{int(year_or_month[2] or 1):02}"
    from dateutil.relativedelta import relativedelta

    day_first = _day_first({text}, place)
    start = _parse(text, day_first)
    if start is None:
        return None
    # What is missing shows in what the parser takes from a late default.
    late = _parse(text, day_first, datetime.datetime(1970, 12, 28)) or start
    if year_or_month and not year_or_month[2]:
        length = relativedelta(years=1)
    elif late.day != start.day:
        length = relativedelta(months=1)
    else:
        length = relativedelta(microseconds=1) if ":" in text else relativedelta(days=1)
    first, after = _seconds(start), _seconds(start + length)
    return None if first is None or after is None else (first, after)


def from_numbers(values: Floats) -> Floats:
    """Seconds since 1970, from dates that are written as numbers. Their size tells their unit."""
    typical = np.median(np.abs(filled)) if len(filled := values[~np.isnan(values)]) else 0
    # Seconds, or their thousandths, millionths or billionths, unless like 20270131120000.
    if typical >= 1e8 and not any(1.98 <= typical / own < 2.1 for own in (1e11, 1e13)):
        seconds = values / 1000 ** max(int(np.log10(typical) - 8) // 3, 0)
    elif 1e4 <= typical < 1e5:  # a spreadsheet's count of days
        seconds = (values - _SPREADSHEET_1970) * _DAY
    else:  # such as 2027 or 20270131
        digits = (f"{own:.0f}" for own in values)
        texts = [{4: f"{own}-01-01", 8: own, 12: own, 14: own}.get(len(own)) for own in digits]
        seconds = np.array(timestamps(texts, "the dates"), np.float64)
    return np.where(np.abs(seconds) < 6e10, seconds, np.nan)


def duration(given: Any) -> float | None:
    """The seconds in a `timedelta`, or in a text such as `3d` or `12 hours`."""
    if isinstance(given, datetime.timedelta):
        return max(given.total_seconds(), 0)
    match = isinstance(given, str) and re.fullmatch(
        r"(\d*\.?\d+) *([a-z]+?)s?", given.strip().lower()
    )
    units = [
        own
        for name, own in _UNITS.items()
        if match and match[2] != "m" and name.startswith(match[2])
    ]
    return float(match[1]) * units[0] if match and units else None


def written(times: Floats, among: Floats) -> NDArray[Any]:
    """As ISO 8601 in UTC, or None. The time of day is left out if none `among` them has one."""
    known, texts = ~np.isnan(times), np.full(len(times), None, object)
    moments = times[known].astype("datetime64[s]")
    unit: Any = "s" if np.nan_to_num(among % _DAY).any() else "D"
    texts[known] = np.datetime_as_string(moments, unit, "UTC").tolist()
    return texts


def _day_first(texts: set[str], place: str) -> bool:
    """One order holds for the whole column. Full stops are only written with the day first."""
    found = [match for match in map(_DAY_AND_MONTH.search, sorted(texts)) if match]
    days_first = any(int(match[1]) > 12 or match[2] == "." for match in found)
    months_first = any(int(match[3]) > 12 for match in found)
    unclear = [match[0] for match in found if int(match[1]) != int(match[3])]
    if unclear and days_first == months_first:
        raise InputError(
            f"{place}: {unclear[0]} could have its day or its month first, and the other dates do "
            "not settle it. Write the dates as 2027-01-31."
        )
    return days_first


def _parse(
    text: str, day_first: bool, default: datetime.datetime = _EPOCH
) -> datetime.datetime | None:
    from dateutil import parser

    try:
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        pass
    # dateutil fills in what is missing, and would make a date of any lone word or number.
    if not (_DAY_AND_MONTH.search(text) or re.search(r"\d{4}|\d\d?[ -][A-Za-z]{3}[ -]\d\d", text)):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # about names of time zones
            first = day_first and not re.match(r"\d{4}", text)
            text = _AROUND_OFFSET.sub("", text)
            moment = parser.parse(text, dayfirst=first, default=default, tzinfos=_ZONES)
            moment.utcoffset()  # which raises for an offset of a day or more
            return moment
    except (ValueError, OverflowError):
        return None


def _seconds(value: Any) -> float | None:
    if not isinstance(value, datetime.date):
        return None
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    return float((value if value.tzinfo else value.replace(tzinfo=datetime.UTC)).timestamp())
