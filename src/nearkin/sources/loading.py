"""Any source to `Documents`."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterator, Sequence
from typing import Any

from nearkin.errors import InputError
from nearkin.options import FilePath, Source, TypedPath
from nearkin.runtime import feedback
from nearkin.sources import formats, remote, streaming, streams
from nearkin.sources.columns import Reading, Selection, gather, note_guess, select
from nearkin.sources.documents import Documents
from nearkin.sources.files import File, endings
from nearkin.sources.objects import refuse_file_names, table_of
from nearkin.sources.reading import of_one_kind, read_all
from nearkin.sources.tables import DocumentTable, Table, TextTable
from nearkin.sources.walking import Found, Skipped, Unread, walk, walk_remotely


def load(source: Source, reading: Reading) -> Documents:
    """Read a path, a list of paths, or a Python object that holds the documents itself."""
    documents = _load(source, reading)
    documents.paths += reading.other_inputs
    return documents


def _load(source: Source, reading: Reading) -> Documents:
    if isinstance(source, Iterator):
        source = list(source)
    if paths := paths_in(source):
        return _load_paths(paths, reading)
    if type(source).__module__.startswith("dask") and hasattr(source, "partitions"):
        return gather([streaming.of_frame(source, reading)], reading, from_files=False)
    return gather([select(object_table(source, reading), reading)], reading, from_files=False)


def paths_in(source: Source) -> Sequence[FilePath]:
    """The paths that a source consists of, or none."""
    items = source if isinstance(source, list | tuple) else [source]
    if items and all(type(own).__module__ == "fsspec.core" for own in items):
        return [TypedPath(own.full_name) for own in items]
    return items if all(isinstance(own, os.PathLike) for own in items) else ()


def object_table(source: Source, reading: Reading) -> Table:
    table = source if isinstance(source, Table) else table_of(source)
    if isinstance(table, TextTable) and not reading.text:
        remedy = "Pass pathlib.Path objects to read the files, or text=True to use the names."
        refuse_file_names(table.values(0), remedy)
    return table


def load_text(path: FilePath, reading: Reading) -> str:
    """One file as one text. A table is all its cells."""
    if os.path.isdir(path):
        raise InputError(f"{os.fspath(path)} is a folder, and one file is needed here.")
    return text_of(_named_file(path, Reading(encoding=reading.encoding), document=True), reading)


def text_of(file: File, reading: Reading) -> str:
    if formats.format_of(file, Reading()).module == "delimited":
        return file.text()
    tables = list(formats.read(file, Reading(encoding=reading.encoding)))
    if isinstance(tables[0], DocumentTable):
        return tables[0].documents[0][1]
    texts = [table.texts(range(len(table.header))) for table in tables if table.header]
    return "\n".join(own[row] for own in texts for row in range(len(own)))


def _named_file(path: FilePath, reading: Reading, *, document: bool = False) -> File:
    """A file that the user named is read whatever its ending, and may be a pipe."""
    name = os.fspath(path)
    if name == "-" or (os.path.exists(name) and not os.path.isfile(name)):
        return streams.piped(name, reading, document=document)
    return recognised(File.at(name, reading.encoding), reading)


def recognised(file: File, reading: Reading) -> File:
    """With its format set from its content, if its ending names none."""
    if file.ending not in formats.FORMATS:
        streams.recognise(file, reading, document=True)
    return file


def files_at(path: FilePath, reading: Reading) -> list[Found]:
    """A file, or those under a folder."""
    if remote.is_remote(os.fspath(path)):
        return list(walk_remotely(os.fspath(path), formats.readable, reading.encoding))
    if os.path.isdir(path):
        return list(walk(os.fspath(path), formats.readable, reading.encoding))
    return [_named_file(path, reading)]


def _load_paths(paths: Sequence[FilePath], reading: Reading) -> Documents:
    found = each_once([own for path in paths for own in files_at(path, reading)])
    reading = of_one_kind(found, reading)
    read = streaming.of_files if streaming.is_due(found, reading) else _read_whole
    outcomes = list(read(found, reading))
    selections = [own for own in outcomes if isinstance(own, Selection)]
    unread = [own for own in outcomes if isinstance(own, Unread)]
    report(
        bool(selections), unread, [own.name for own in outcomes if isinstance(own, Skipped)], paths
    )
    for name in dict.fromkeys(own.guessed for own in selections if own.guessed):
        note_guess(name)
    if len(selections) == 1 and (table := selections[0].table).of_files:
        hint = "; --lines makes each of its lines one" * (table.ending in (".txt", ""))
        if len(table) == 1 and not reading.images:
            feedback.notice(f"{table.name} is one document{hint}.")
    documents = gather(selections, reading, from_files=True)
    documents.paths = [own.name for own in found]
    documents.folders = any(map(os.path.isdir, paths))
    documents.unread = [own.name for own in unread]
    return documents


def _read_whole(found: Sequence[Found], reading: Reading) -> Iterator[Selection | Skipped | Unread]:
    tables: list[Table] = []
    for outcome in (own for _, outcomes in read_all(found, reading) for own in outcomes):
        if not isinstance(outcome, Table):
            yield outcome
        elif (
            isinstance(outcome, DocumentTable) and tables and isinstance(tables[-1], DocumentTable)
        ):
            tables[-1].documents += outcome.documents  # a run of documents is one table
        else:
            tables.append(outcome)
    for table in tables:
        try:
            yield select(table, reading)
        except InputError as error:
            yield Unread(table.name, error)


def each_once(found: list[Found]) -> list[Found]:
    """A file that two sources reach is not its own duplicate."""
    first: dict[Any, Found] = {}
    for own in found:
        first.setdefault(os.path.realpath(own.name), own)
    return list(first.values())


def report(
    some_read: bool, unread: list[Unread], skipped: list[str], paths: Sequence[FilePath]
) -> None:
    """Tell of the files that gave nothing. That is an error if no other gave anything."""
    kinds = collections.Counter("".join(endings(name)) or "no ending" for name in skipped)
    listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(6))
    listed += ", ..." * (len(kinds) > 6)
    others = f"{feedback.counted(len(skipped), 'file')} of other kinds ({listed})"
    if not some_read and unread:
        for own in unread[:-1]:
            feedback.unread(str(own.error))
        raise unread[-1].error
    if not some_read and skipped:
        hint = " Images and texts do not go together." * any(map(formats.readable, skipped))
        raise InputError(f"{os.fspath(paths[0])} holds nothing to read, only {others}.{hint}")
    for own in unread:
        feedback.unread(str(own.error))
    if skipped:
        feedback.notice(f"Passed over {others}.")
    if not some_read:
        feedback.notice(f"{os.fspath(paths[0])} holds no files.")
