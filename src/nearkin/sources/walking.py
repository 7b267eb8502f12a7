"""Finds the files under folders and inside archives."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from nearkin.errors import InputError
from nearkin.sources.files import File, blamed

ARCHIVES = (".zip", ".tar")
DEEPEST_NESTING = 4


class Skipped(NamedTuple):
    """A file of a kind that nearkin does not read."""

    name: str


class Unread(NamedTuple):
    name: str
    error: InputError


Found = File | Skipped | Unread
#: Whether to read a file, by its name.
Wanted = Callable[[str], bool]


def walk(root: str, wanted: Wanted, encoding: str | None) -> Iterator[Found]:
    """A folder's files in sorted path order, without hidden ones.

    A link is followed only out of the folder, and only once: a file and a link to it are one
    document, and calling them duplicates could cost the user the file.
    """
    inside = Path(os.path.realpath(root))
    seen = {inside}
    pending = [(root, "")]
    while pending:
        path, shard = pending.pop()
        try:
            with blamed(path):
                if shard and os.path.islink(path):
                    target = Path(os.path.realpath(path))
                    if inside.is_relative_to(target) or not seen.isdisjoint(
                        [target, *target.parents]
                    ):
                        continue
                    seen.add(target)
                if os.path.isdir(path):
                    names = sorted(filter(_visible, os.listdir(path)), reverse=True)
                    pending += [
                        (os.path.join(path, own), os.path.join(shard, own)) for own in names
                    ]
                elif wanted(path) and (os.path.isfile(path) or not os.path.exists(path)):
                    file = File.at(path, encoding)
                    file.shard, file.incidental = shard, True
                    yield file
                else:
                    yield Skipped(path)
        except InputError as error:
            yield Unread(path, error)


def unpack(found: Found, wanted: Wanted, depth: int = 0) -> Iterator[Found]:
    """An archive's files in sorted path order, and anything else as it is.

    Members are read into memory and never written to the disk, so their names can do no harm.
    """
    if not isinstance(found, File) or found.ending not in ARCHIVES:
        yield found
        return
    try:
        if depth == DEEPEST_NESTING:
            raise InputError(
                f"{found.name} lies inside {depth} archives, which is the limit. Unpack them first."
            )
        with blamed(found.name):
            members = dict((_zip if found.ending == ".zip" else _tar)(found, wanted))
    except InputError as error:
        yield Unread(found.name, error)
        return
    for name in sorted(members, key=PurePosixPath):
        yield from unpack(members.pop(name), wanted, depth + 1)


def _visible(name: str) -> bool:
    """Hidden files, the lock files of Office and the resource forks of macOS are not."""
    return not name.startswith((".", "~$", "__MACOSX"))


def _member(
    archive: File, path: str, size: int, wanted: Wanted, opener: Callable[[], IO[bytes] | None]
) -> Iterator[tuple[str, Found]]:
    archive.allowance.spend(size + 512, archive.name)  # readers stop at the size that is declared
    parts = [part for part in PurePosixPath(path).parts if part not in ("/", "..")]
    if not all(map(_visible, parts)):
        return
    inner = "/".join(parts)
    name = f"{archive.name}/{inner}"
    if not wanted(name):
        yield path, Skipped(name)
        return
    try:
        with blamed(name):
            stream = opener()
            content = stream.read() if stream else b""
    except InputError as error:
        yield path, Unread(name, error)
        return
    shard = os.path.join(archive.shard + ".d", inner)
    file = File(name, size, content, shard, archive.encoding, incidental=True)
    file.allowance = archive.allowance
    yield path, file


def _zip(archive: File, wanted: Wanted) -> Iterator[tuple[str, Found]]:
    import functools
    import zipfile

    with archive.open() as stream, zipfile.ZipFile(stream) as members:
        for member in members.infolist():
            if member.flag_bits & 1:
                raise InputError(f"{archive.name} is encrypted. Unpack it first.")
            if not member.is_dir():
                opener = functools.partial(members.open, member)
                yield from _member(archive, member.filename, member.file_size, wanted, opener)


def _tar(archive: File, wanted: Wanted) -> Iterator[tuple[str, Found]]:
    import functools
    import tarfile

    with archive.open() as stream, tarfile.open(fileobj=stream, mode="r|*") as members:
        for member in members:
            if member.isfile():
                opener = functools.partial(members.extractfile, member)
                yield from _member(archive, member.name, member.size, wanted, opener)
