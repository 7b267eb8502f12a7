"""`--where`: which rows have a value, or one within a range, in a column."""

from __future__ import annotations

import collections
import contextlib
import decimal
import functools
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, OptionError
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Floats
from nearkin.sources import dates, numbers
from nearkin.sources.tables import Table, as_text, loosely

Flags = NDArray[np.bool_]

_CONDITION = re.compile(r"(?s)(.+?)(<=|>=|!=|==?|<|>)(.*)")
_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)(\.\d+)?")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    column: str
    relation: str
    value: str


def parse(where: str | Sequence[str] | Mapping[str, Any]) -> list[Condition]:
    if isinstance(where, Mapping):
        return [
            Condition(str(name), "=", as_text(value))
            for name, values in where.items()
            for value in (values if isinstance(values, list | tuple | set) else [values])
        ]
    conditions = []
    for text in [where] if isinstance(where, str) else where:
        if not (match := _CONDITION.fullmatch(text)):
            raise OptionError(
                f"--where {text!r} is no condition. Write it as section=sport or 'price<20', in "
                "quotes if it holds < or >."
            )
        conditions.append(Condition(match[1].strip(), match[2].replace("==", "="), match[3]))
    return conditions


def passing(tables: Sequence[Table], conditions: Sequence[Condition]) -> Flags:
    """Which rows meet every condition. Several `=` on one column are alternatives."""
    groups = collections.defaultdict(list)
    for number, own in enumerate(conditions):
        groups[loosely(own.column) if own.relation == "=" else number].append(own)
    passed = np.ones(sum(map(len, tables)), np.bool_)
    for group in groups.values() if len(passed) else ():
        name = group[0].column
        if all(table.find(name) is None for table in tables):
            max(tables, key=len).require(name)
        passed &= np.concatenate([_Cells.of(table, name).meeting(group) for table in tables])
    return passed


class _Cells:
    """A column as its distinct values. A cell that is a list has each of its items."""

    def __init__(self, table: Table, name: str) -> None:
        column = table.find(name)
        cells = [None] * len(table) if column is None else table.values(column)
        items = [(own or [None]) if isinstance(own, list | tuple) else [own] for own in cells]
        codes: dict[str, int] = {}
        flat = (as_text(item).strip() for own in items for item in own)
        self._codes = np.fromiter((codes.setdefault(text, len(codes)) for text in flat), np.int64)
        self._rows = np.repeat(np.arange(len(cells)), list(map(len, items)))
        self._texts, self._height = list(codes), len(cells)
        self._separator, self._place = table.separator, f"{table.name}, column {name!r}"

    @classmethod
    def of(cls, table: Table, name: str) -> _Cells:
        if (cls, name) not in table.derived:
            table.derived[cls, name] = cls(table, name)
        return table.derived[cls, name]

    def meeting(self, alternatives: Sequence[Condition]) -> Flags:
        met = functools.reduce(operator.or_, map(self._values_meeting, alternatives))
        rows = np.zeros(self._height, np.bool_)
        rows[self._rows[met[self._codes]]] = True
        return ~rows if alternatives[0].relation == "!=" else rows

    def _values_meeting(self, condition: Condition) -> Flags:
        relation, value = condition.relation, condition.value.strip()
        option = f"--where {condition.column}"
        if relation not in _ORDERS:
            equal = np.zeros(len(self._texts), np.bool_)
            equal[self._alike.get(_plainly(value), [])] = True
            # A date that is spelled as the column spells it needs no reading, and may be unclear.
            with contextlib.suppress(*[InputError] * bool(equal.any())):
                if self._is_dates and (period := dates.period(value, option)):
                    equal |= (self._moments >= period[0]) & (self._moments < period[1])
            return equal
        if not any(self._texts):
            return np.zeros(len(self._texts), np.bool_)
        if self._is_dates:
            values, period = self._moments, dates.period(value, option)
            bound = period and period[relation in ("<=", ">")]
            relation = {"<=": "<", ">": ">="}.get(relation, relation)
        else:
            values, bound = self._numbers, numbers.read_cells([value], option)[0]
        kind = "date" if self._is_dates else "number"
        odd = [text for text, own in zip(self._texts, values, strict=True) if text and own != own]
        if np.isnan(values).all():
            raise InputError(
                f"{self._place} holds text such as {odd[0][:40]!r}, and a range needs numbers or "
                "dates."
            )
        if not isinstance(bound, float):
            raise OptionError(f"{self._place} holds {kind}s, and {value!r} in --where is not one.")
        if odd:
            feedback.notice(f"{self._place}: left out values that are no {kind}: {odd[0][:40]!r}")
        return _ORDERS[relation](values, bound)

    @functools.cached_property
    def _alike(self) -> dict[Any, list[int]]:
        codes = collections.defaultdict(list)
        for code, text in enumerate(self._texts):
            codes[_plainly(text)].append(code)
        return codes

    @functools.cached_property
    def _is_dates(self) -> bool:
        sample = [text for text in self._texts[:: len(self._texts) // 100 + 1] if text]
        return 2 * sum(map(dates.looks_like_one, sample)) > len(sample)

    @functools.cached_property
    def _numbers(self) -> Floats:
        read = numbers.read_cells(self._texts, self._place, self._separator)
        return np.array([own if isinstance(own, float) else np.nan for own in read])

    @functools.cached_property
    def _moments(self) -> Floats:
        return np.array(dates.timestamps(self._texts, self._place), np.float64)


def _plainly(text: str) -> Any:
    """Case and spacing make no difference, and 7.0 is 7, but 007 is not."""
    if _PLAIN_NUMBER.fullmatch(text):
        return decimal.Decimal(text)
    return " ".join(text.casefold().split())
