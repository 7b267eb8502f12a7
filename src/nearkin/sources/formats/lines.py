"""Plain text with one document on each line that is not empty. Its id is its line number."""

from __future__ import annotations

import io
from collections.abc import Iterator

from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.parts import text_parts
from nearkin.sources.tables import Table, TextTable


def read(file: File, reading: Reading) -> list[Table]:
    content = file.read()
    encoding = file.encoding_of(content)
    # Unlike `splitlines`, this breaks only at line ends, and so counts lines as an editor does.
    lines = io.StringIO(file.decode(content, encoding), newline="").readlines()
    numbers = [number for number, line in enumerate(lines, file.first_line) if not line.isspace()]
    lines = [lines[number - file.first_line] for number in numbers]
    table = TextTable(file.name, [line.rstrip("\r\n") for line in lines])
    table.numbers = numbers
    table.rewrite = lambda rows: file.encode("".join(lines[row] for row in rows.tolist()), encoding)
    return [table]


def read_parts(file: File, reading: Reading) -> Iterator[Table]:
    for part in text_parts(file):
        yield from read(part, reading)
