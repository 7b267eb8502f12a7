"""`--where`: which rows have a value, or one within a range, in a column."""

from __future__ import annotations

import collections
import contextlib
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError, OptionError
from nearkin.options import listed
from nearkin.sources import dates, numbers
from nearkin.sources.cells import Cells
from nearkin.sources.tables import Table, as_text, loosely, plainly

Flags = NDArray[np.bool_]

_CONDITION = re.compile(r"(?s)(.+?)(<=|>=|!=|==?|<|>)(.*)")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    column: str
    relation: str
    value: str | None  #: None is met by nothing


def parse(where: str | Sequence[str] | Mapping[str, Any]) -> list[Condition]:
    if isinstance(where, Mapping):
        return [
            Condition(str(name), "=", value)
            for name, given in where.items()
            for value in _written(given) or [None]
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


def _written(given: Any) -> list[Any]:
    return list(map(as_text, [given] if given is None else listed(given)))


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
        passed &= np.concatenate([_rows_meeting(table, group) for table in tables])
    return passed


def _rows_meeting(table: Table, alternatives: Sequence[Condition]) -> Flags:
    cells = Cells.of(table, alternatives[0].column)
    met = np.zeros(len(cells.texts), np.bool_)
    for column, relation, value in alternatives:
        if value is not None and relation in _ORDERS:
            met |= _in_range(cells, relation, value.strip(), f"--where {column}")
        elif value is not None:
            met |= _equal(table, cells, value.strip(), f"--where {column}")
    rows = np.zeros(cells.height, np.bool_)
    rows[cells.rows[met[cells.codes]]] = True
    return ~rows if alternatives[0].relation == "!=" else rows


def _equal(table: Table, cells: Cells, value: str, option: str) -> Flags:
    if cells not in table.derived:
        alike = collections.defaultdict(list)
        for code, text in enumerate(cells.texts):
            alike[plainly(text)].append(code)
        table.derived[cells] = alike
    equal = np.zeros(len(cells.texts), np.bool_)
    equal[table.derived[cells].get(plainly(value), [])] = True
    # A value that is spelled as the column spells it needs no reading, and may be unclear.
    with contextlib.suppress(*[InputError] * bool(equal.any())):
        if cells.are_dates and (period := dates.period(value, option)):
            equal |= (cells.moments >= period[0]) & (cells.moments < period[1])
        elif _is_quantity(value) and (number := numbers.read_cells([value], option)[0]) is not None:
            same = np.flatnonzero(cells.numbers == number)
            equal[[code for code in same if _is_quantity(cells.texts[code])]] = True
    return equal


def _in_range(cells: Cells, relation: str, value: str, option: str) -> Flags:
    if not any(cells.texts):
        return np.zeros(len(cells.texts), np.bool_)
    if cells.are_dates:
        values, period = cells.moments, dates.period(value, option)
        bound = period and period[relation in ("<=", ">")]
        relation = {"<=": "<", ">": ">="}.get(relation, relation)
    else:
        values, bound = cells.numbers, numbers.read_cells([value], option)[0]
    cells.check(values, "date" if cells.are_dates else "number or date")
    if not isinstance(bound, float):
        kind = "dates" if cells.are_dates else "numbers"
        raise OptionError(f"{cells.place} holds {kind}, and {value!r} in --where is not one.")
    return _ORDERS[relation](values, bound)


def _is_quantity(text: str) -> bool:
    """007 is a code, and so is a number with more digits than a float holds."""
    return bool(text) and not re.match(r"[+-]?(0\d|\d{16})", text)
