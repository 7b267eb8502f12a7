"""Chooses the columns of a table that are its texts, its ids or its vectors."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.errors import InputError, OptionError
from nearkin.options import InputOptions, TermOptions
from nearkin.runtime import feedback
from nearkin.sources import numbers
from nearkin.sources.documents import Documents, Field
from nearkin.sources.tables import (
    DocumentTable,
    MatrixTable,
    RecordTable,
    Table,
    TextTable,
    as_text,
    as_texts,
    loosely,
    printable,
)
from nearkin.sources.texts import ChainedTexts, ListTexts

_USUAL_TEXT = ("title", "text")
_OF_TEXTS = TermOptions.__annotations__.keys() - {"by", "model"}
_SAMPLE_ROWS = 1000
#: A column is the evident text if its cells have this many times the words of any other's.
_EVIDENT_LEAD = 3
_LONGEST_HEADING_WORDS = 5


@dataclass(frozen=True)
class Reading:
    """The input options, checked."""

    columns: tuple[str, ...] = ()  #: as given, perhaps with weights
    id: str | None = None
    vectors: tuple[str, ...] = ()
    lines: bool = False
    sheet: str | None = None
    encoding: str | None = None
    text: bool = False
    #: Whether a table's evident text column may stand for a row that has other columns too.
    guess: bool = True
    #: Whether a table that lacks the named columns is read as if none were named.
    lenient: bool = False
    #: Whether the same goes for the column of ids.
    usual_id: bool = False
    #: Columns that hold something else, such as labels, and are never guessed to be the text.
    aside: tuple[str, ...] = ()
    #: Whether to read a source's images, or its texts; if None, those of the kind that `leaning`
    #: says in the same way, where there are any, or else the kind that prevails.
    images: bool | None = None
    leaning: bool | None = None
    #: Whether only the tables are wanted, with no texts or ids chosen.
    bare: bool = False
    #: Files that other options read, and that no output may replace.
    other_inputs: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: InputOptions, *, guess: bool = True) -> Reading:
        columns, vectors = _listed(options.get("column")), _listed(options.get("vectors"))
        by = options.get("by")
        if columns and vectors:
            raise OptionError("Give --column for texts or --vectors for numbers, not both.")
        if isinstance(options.get("vectors"), str) or len(vectors) == 1:
            vectors = tuple(name.strip() for name in vectors[0].split(","))
        if encoding := options.get("encoding"):
            try:
                "a".encode(encoding)
            except LookupError:
                raise OptionError(
                    f"Unknown --encoding {encoding!r}. Try utf-8 or cp1252."
                ) from None
        return cls(
            columns=columns,
            id=options.get("id"),
            vectors=vectors,
            lines=options.get("lines", False),
            sheet=options.get("sheet"),
            encoding=encoding,
            text=options.get("text", False),
            guess=guess,
            images=by == "looks"
            if by or columns or vectors or _OF_TEXTS & options.keys()
            else None,
            other_inputs=tuple(
                os.fspath(own) for own in options.values() if isinstance(own, os.PathLike)
            ),
        )

    def like(self, recorded: InputOptions) -> Reading:
        """For rows that may be like another source's, or plain texts."""
        chosen = self if self.asked else Reading.of(recorded)
        return dataclasses.replace(
            self, columns=chosen.columns, vectors=chosen.vectors, lenient=True, usual_id=True
        )

    def suited_to(self, table: Table) -> Reading:
        """Without the names that the table lacks, where it may."""
        reading, names = self, frozenset(map(loosely, table.header))
        plain = isinstance(table, DocumentTable | TextTable)
        if (
            self.lenient
            and (self.columns or self.vectors)
            and (plain or names.isdisjoint(self.asked))
        ):
            reading = dataclasses.replace(reading, columns=(), vectors=())
        if self.usual_id and self.id and loosely(self.id) not in names | {"none"}:
            reading = dataclasses.replace(reading, id=None)
        return reading

    @property
    def asked(self) -> frozenset[str]:
        """The names that the user gave, loosely."""
        plain = [name.rpartition(":")[0] or name for name in self.columns]
        return frozenset(map(loosely, [*self.columns, *plain, *self.vectors]))

    @property
    def expected(self) -> frozenset[str]:
        """The names that mark a row as the header, loosely."""
        return self.asked | {
            *_USUAL_TEXT,
            "id",
            loosely(self.id or "id"),
            *map(loosely, self.aside),
        }


class Selection(NamedTuple):
    """What one table gives."""

    table: Table
    ids: list[Any] | None
    fields: list[Field]
    matrix: Any = None
    guessed: str | None = None  #: the text column's name, if nobody chose it
    sole: bool = True  #: false if that was one of several


def select(table: Table, reading: Reading) -> Selection:
    reading = reading.suited_to(table)
    if isinstance(table, DocumentTable):
        if reading.columns or reading.vectors:
            raise InputError(f"{table.name} is a document, not a table, so it has no columns.")
        ids = list(map(printable, table.values(0)))
        return Selection(table, ids, [_joined(table, "text", [1])])
    if isinstance(table, MatrixTable):
        if reading.columns or reading.vectors:
            raise InputError(f"{table.name} is a matrix, whose columns have no names.")
        return Selection(table, None if reading.id == "none" else table.ids, [], table.matrix)
    if reading.bare:
        return Selection(table, None, [Field("text", 1, ListTexts([]))])
    if table.stored and not reading.asked:
        return Selection(table, _ids(table, reading)[1], table.stored.fields, table.stored.matrix)
    if not table.header:
        blank = [Field(name, 1, ListTexts([""] * len(table))) for name in reading.columns or [""]]
        if reading.vectors:
            return Selection(table, None, [], np.zeros((len(table), len(reading.vectors))))
        return Selection(table, None, blank)

    id_column, own = _ids(table, reading)
    if reading.vectors:
        columns = [table.require(name) for name in reading.vectors]
        return Selection(table, own, [], numbers.matrix(table, columns))
    if reading.columns:
        return Selection(table, own, [_field(table, name) for name in reading.columns])
    if usual := [column for column in map(table.find, _USUAL_TEXT) if column is not None]:
        if table.find("text") is None:
            _mind_longer(
                table, usual[0], {id_column, *map(table.find, reading.aside)}, reading.guess
            )
        return Selection(table, own, [_joined(table, "text", usual)])
    column, sole = _evident_text(table, {id_column, *map(table.find, reading.aside)}, reading.guess)
    fields = [_joined(table, "text", [column])]
    return Selection(table, own, fields, guessed=table.keys[column], sole=sole)


class Parts:
    """Chooses the columns of a table that comes in parts, as if it were whole."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.rows = reading, 0
        self._header: list[str] = []

    def select(self, table: Table) -> Selection:
        if isinstance(table, RecordTable):
            table.header = self._header = list(dict.fromkeys([*self._header, *table.header]))
        selection = select(table, self.reading)
        if selection.guessed:
            note_guess(selection.guessed)
            self.reading = dataclasses.replace(self.reading, columns=(selection.guessed,))
        self.rows += len(table)
        return selection


def note_guess(column: str) -> None:
    feedback.notice(f"Using the column {column!r} as the text; --column names another.")


def gather(selections: Sequence[Selection], reading: Reading, *, from_files: bool) -> Documents:
    """Put tables end to end, and give every row its id."""
    ids: Any = []
    for table, own, *_ in selections:
        if own is None and (reading.bare or not from_files):
            ids = range(len(ids) + len(table))
        elif own is None:
            prefix = f"{printable(table.name)}:" if len(selections) > 1 else ""
            ids += [f"{prefix}{row}" for row in table.numbers or range(1, len(table) + 1)]
        else:
            written = written_ids(table, own, int(from_files))
            ids += written if from_files else own
    tables = [selection.table for selection in selections]
    if any(selection.ids is not None for selection in selections):
        _refuse_repeats(ids if from_files else as_texts(ids), tables, from_files)

    matrices = [selection.matrix for selection in selections if selection.matrix is not None]
    if matrices and len(matrices) < len(selections):
        raise InputError("The source mixes texts and ready vectors. Give it one kind.")
    if matrices:
        matrix = numbers.stacked(matrices)
        dimensions = reading.vectors if len(reading.vectors) == matrix.shape[1] else ()
        return Documents(ids, [], matrix, dimensions, tables)
    fields = [
        own[0]._replace(texts=ChainedTexts([part.texts for part in own])) if own[1:] else own[0]
        for own in zip(*(selection.fields for selection in selections), strict=True)
    ]
    return Documents(ids, fields or [Field("text", 1, ListTexts([]))], tables=tables)


def written_ids(table: Table, ids: list[Any], first_row: int) -> list[str]:
    """A table's ids as text. `first_row` is what a message calls the first."""
    written = as_texts(ids)
    if not table.of_files:
        written = list(map(str.strip, written))
    if "" in written:
        raise InputError(
            f"{table.name}: row {written.index('') + first_row} has no id. Fill it in, or leave "
            "the ids out with --id none."
        )
    return written


def unnamed_columns(table: Table) -> InputError:
    return InputError(
        f"{table.name} has no column named text or title. Say with --column which must be alike "
        f"for rows to be duplicates; repeat it for several. {table.listing()}"
    )


def _ids(table: Table, reading: Reading) -> tuple[int | None, list[Any] | None]:
    """The column of ids, and its cells if they are to be used."""
    if table.stored and not reading.id:
        return None, list(table.stored.ids)
    named = reading.id not in (None, "none")
    column = table.require(str(reading.id)) if named else table.find("id")
    return column, None if column is None or reading.id == "none" else table.values(column)


def _joined(table: Table, name: str, columns: list[int], weight: float = 1) -> Field:
    return Field(name, weight, table.texts(columns), columns)


def _listed(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return () if names is None else (names,) if isinstance(names, str) else tuple(names)


def _field(table: Table, given: str) -> Field:
    name, _, weight = given.rpartition(":")
    several = [own.strip() for own in given.split(",")]
    if table.find(given) is None and None not in map(table.find, several):
        raise OptionError(f"Repeat the option for each: --column {' --column '.join(several)}.")
    if table.find(given) is not None or not name or table.find(name) is None:
        return _joined(table, given, [table.require(given)])
    if not 0 < (number := numbers.plain_number(weight)) < math.inf:
        raise OptionError(f"In --column {given}, the weight must be a number above 0.")
    return _joined(table, name, [table.require(name)], number)


def _evident_text(table: Table, others: set[int | None], guess: bool) -> tuple[int, bool]:
    """The column, and whether it is the only one besides the `others`."""
    samples = {
        column: [cell for cell in as_texts(table.values(column, _SAMPLE_ROWS)) if cell.strip()]
        for column in range(len(table.header))
        if column not in others
    }
    if len(samples) > 1:  # a column without a name or cells is only a trailing separator
        samples = {i: cells for i, cells in samples.items() if cells or table.header[i]}
    _refuse_data_as_header(table, samples)
    if len(samples) == 1:
        return next(iter(samples)), True
    if not guess:
        raise unnamed_columns(table)
    words = {column: _mean_words(cells) for column, cells in samples.items()}
    most, second, *_ = [*sorted(words.values(), reverse=True), 0, 0]
    if most == 0 or most < _EVIDENT_LEAD * second:
        raise InputError(
            f"{table.name} has no column named text or title, and no one evident text column. "
            f"Name it with --column, or numeric ones with --vectors. {table.listing()}"
        )
    return max(words, key=words.__getitem__), False


def _mind_longer(table: Table, title: int, others: set[int | None], guess: bool) -> None:
    """Beside a `body` or `content`, titles alone would make unlike articles duplicates."""
    words = {
        column: _mean_words(as_texts(table.values(column, _SAMPLE_ROWS)))
        for column in range(len(table.header))
        if column == title or column not in others
    }
    longest = max(words, key=words.__getitem__)
    if words[longest] > _EVIDENT_LEAD * words[title]:
        if not guess:
            raise InputError(
                f"{table.name} has a title, and a longer text in {table.keys[longest]!r}. Say with "
                "--column which must be alike for rows to be duplicates; repeat it for both."
            )
        feedback.notice(
            f"Using only the column {table.keys[title]!r} as the text, though "
            f"{table.keys[longest]!r} is longer; --column names either, or both if repeated."
        )


def _mean_words(cells: list[str]) -> float:
    """In scripts without spaces, two characters count as a word."""
    words = (
        max(len(cell.split()), sum(character >= "\u2e80" for character in cell[:200]) / 2)
        for cell in cells
        if any(map(str.isalpha, cell))
    )
    return sum(words) / max(len(cells), 1)


def _refuse_data_as_header(table: Table, samples: dict[int, list[str]]) -> None:
    """A file without a header would lose its first row."""
    for column, cells in samples.items():
        name = table.header[column].strip()
        numeric = bool(name) and math.isfinite(numbers.plain_number(name))
        sentence = len(samples) == 1 and len(name.split()) > _LONGEST_HEADING_WORDS
        if table.typed and (numeric or sentence or name in cells):
            raise InputError(
                f"{table.name} seems to have no header: its first row holds {name[:60]!r}. Add "
                "one, or use --lines to read each line as a document. If that is a header, name "
                "the text's column with --column."
            )


def _refuse_repeats(ids: list[str], tables: list[Table], from_files: bool) -> None:
    if len(set(ids)) == len(ids):
        return
    repeated = next(own for own, count in collections.Counter(ids).items() if count > 1)
    first = ids.index(repeated)
    starts = list(itertools.accumulate(map(len, tables), initial=0))

    def place(row: int) -> str:
        i = max(i for i, start in enumerate(starts[:-1]) if start <= row)
        return f"row {row - starts[i] + from_files} of {tables[i].name}"

    raise InputError(
        f"The id {as_text(repeated)!r} is on {place(first)} and on "
        f"{place(ids.index(repeated, first + 1))}. Make the ids distinct, name another column "
        "with --id, or number the rows with --id none."
    )
