"""Who has which items, and who likes them: from a table of ratings, or a matrix."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import InputError
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Floats, Rows
from nearkin.sources import numbers
from nearkin.sources.documents import Documents
from nearkin.sources.tables import Table, TextTable, as_text, as_texts, loosely

#: What the columns are usually called, without any ending "id".
USUAL = {
    "users": ("user", "customer", "member", "reader", "visitor"),
    "items": ("item", "product", "movie", "film", "book", "article", "song", "track", "sku"),
    "ratings": ("rating", "stars"),
}
_SCALES = (5, 10, 100)
#: A rating is a liking if it is above this share of the top of its scale.
_LIKING = 0.6
_WORDS = {"true": 1.0, "yes": 1.0, "like": 1.0, "false": 0.0, "no": 0.0, "dislike": 0.0}


class Ids:
    """Numbers ids in order of appearance. 7 and "7" are the same id."""

    def __init__(self) -> None:
        self.values: list[Any] = []

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(map(str, self.values), range(len(self.values)), strict=True))

    def add(self, values: Sequence[Any]) -> Rows:
        """Each one's number, or -1 for a blank. `values` are distinct."""
        if not self.values and set(map(type, values)) == {int}:
            self.values = list(values)
            vars(self).pop("_numbers", None)
            return np.arange(len(values))
        found = []
        for value in values:
            text = as_text(value).strip()
            found.append(self._numbers.setdefault(text, len(self.values)) if text else -1)
            if found[-1] == len(self.values):
                self.values.append(text if isinstance(value, str) else value)
        return np.array(found, np.int64)

    def require(self, values: Sequence[Any], noun: str) -> Rows:
        for value in values:
            if as_text(value).strip() not in self._numbers:
                some = ", ".join(map(as_text, self.values[:3]))
                known = f"The {noun}s are like: {some}" if some else "The source has no ratings."
                raise InputError(f"There is no {noun} {value!r}. {known}")
        return np.array([self._numbers[as_text(value).strip()] for value in values], np.int64)

    def count(self, texts: Sequence[str]) -> int:
        """How many of the ids are among these."""
        return len(self._numbers.keys() & map(str.strip, texts))

    def at(self, numbers: Rows) -> NDArray[Any]:
        return np.fromiter(self.values, object, len(self.values))[numbers]


class Ratings(NamedTuple):
    """By row of the table."""

    users: Rows
    items: Rows
    liked: NDArray[np.bool_]
    user_ids: Ids
    item_ids: Ids


def read_ratings(
    documents: Documents, names: dict[str, str | None], least: float | None
) -> Ratings:
    """`names` has the columns for the keys of `USUAL`, and `least` is the lowest liking."""
    user_ids, item_ids = Ids(), Ids()
    if documents.matrix is not None:
        from scipy.sparse import coo_matrix

        cells = coo_matrix(documents.matrix)
        feedback.remark(
            f"Taking the matrix as {feedback.counted(cells.shape[0], 'user')} by "
            f"{feedback.counted(cells.shape[1], 'item')}."
        )
        user_ids.add(documents.ids)
        item_ids.add(range(cells.shape[1]))
        users, items, values = (own[cells.data != 0] for own in (cells.row, cells.col, cells.data))
        return Ratings(users, items, _liked(values, least), user_ids, item_ids)

    parts: list[tuple[Rows, Rows, Floats]] = [
        (np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    ]
    for table in documents.tables:
        if not len(table) and (not table.header or isinstance(table, TextTable)):
            continue
        user, item, rating = (_column(table, role, name) for role, name in names.items())
        assert user is not None
        assert item is not None
        if user == item:
            raise InputError(f"--users and --items are both {table.keys[user]!r}. Name another.")
        if rating is None and not names["ratings"] and len(table.header) > 2:
            feedback.remark("Taking every row as liking; --ratings names a column of ratings.")
        (by_user, user_values), (by_item, item_values) = table.coded(user), table.coded(item)
        values = np.full(len(table), np.nan) if rating is None else _values(table, rating)
        parts.append(
            (user_ids.add(user_values)[by_user], item_ids.add(item_values)[by_item], values)
        )
    users, items, values = (
        parts[1] if len(parts) == 2 else map(np.concatenate, zip(*parts, strict=True))
    )
    whole = (users >= 0) & (items >= 0)
    if not whole.all():
        feedback.notice(
            f"Passed over {feedback.counted(int((~whole).sum()), 'row')} without a user or an item."
        )
        users, items, values = users[whole], items[whole], values[whole]
    return Ratings(users, items, _liked(values, least), user_ids, item_ids)


def catalogue_ids(catalogue: Documents, rated: Ids, name: str | None) -> list[Any]:
    """Each row's item: its id, or its cell in a column of items if that names more rated ones."""
    found: list[Any] = []
    for table in catalogue.tables:
        columns = _called(table, [name] if name else USUAL["items"])
        ids = catalogue.ids[len(found) : len(found) + len(table)]
        choices = list(map(table.values, columns))
        if not choices or table.find("id") is not None:  # rows' numbers name items only by chance
            choices.insert(0, list(ids))
        found += max(choices, key=lambda own: rated.count(as_texts(own)))
    return found


def _column(table: Table, role: str, name: str | None) -> int | None:
    if name == "none" and role == "ratings":
        return None
    if name:
        return table.require(name)
    found = _called(table, USUAL[role])
    if len(found) > 1 or (not found and role != "ratings"):
        raise InputError(
            f"Name the column of {role} in {table.name} with --{role}. {table.listing()}"
        )
    return found[0] if found else None


def _called(table: Table, names: Sequence[str]) -> list[int]:
    """The columns with one of these names, with or without an ending "id"."""

    def stem(name: str) -> str:
        return loosely(name).removesuffix("id").strip()

    stems = set(map(stem, names))
    return [column for column, own in enumerate(table.header) if stem(own) in stems]


def _values(table: Table, column: int) -> Floats:
    codes, cells = table.coded(column)
    texts = [as_text(cell).strip() for cell in cells]
    read = numbers.read_cells(texts, table.name, table.separator)
    values = [
        _WORDS.get(text.casefold(), own) if text else np.nan
        for text, own in zip(texts, read, strict=True)
    ]
    for code, value in enumerate(values):
        if not isinstance(value, float):
            raise InputError(
                f"{table.name}: row {np.argmax(codes == code) + 1} has {texts[code][:40]!r} in the "
                f"column {table.keys[column]!r}, where a rating must be a number."
            )
    return np.array(values)[codes]


def _liked(values: Floats, least: float | None) -> NDArray[np.bool_]:
    """A row without a rating counts as a liking: the user chose the item."""
    blank = np.isnan(values)
    if least is not None or blank.all():
        return blank | (values >= (least or 0))
    highest = float(np.nanmax(values))
    top = next((own for own in _SCALES if 3 < highest <= own), highest)
    # Counts of plays or purchases are mostly tiny beside their highest, and each is a liking.
    counts = highest > 10 and np.nanmedian(values[:: len(values) // 10_000 + 1]) < highest / 5
    bar = 0 if counts or highest <= 0 else _LIKING * top
    feedback.remark(f"Taking ratings above {bar:g} as liking; --liked sets the least.")
    return blank | (values > bar)
