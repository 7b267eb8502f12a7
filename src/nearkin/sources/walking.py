"""Finds the files under folders and inside archives."""

from __future__ import annotations

import collections
import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from nearkin.errors import InputError
from nearkin.sources import remote
from nearkin.sources.files import File, blamed, damaged, names_no_format
from nearkin.sources.streams import identify

ARCHIVES = (".zip", ".tar")
DEEPEST_NESTING = 4
_SAMPLED_BYTES = 1 << 24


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


def walk_remotely(address: str, wanted: Wanted, encoding: str | None) -> Iterator[Found]:
    """As `walk`. Spark's `_SUCCESS` and the like are hidden too."""
    with blamed(address):
        listed = list(remote.listed(address))
    for name, size, inner in listed:
        if inner and not all(_visible(own) and own[0] != "_" for own in inner.parts):
            continue
        shard = str(inner or PurePosixPath(name).name)
        file = File(name, size, None, shard, encoding, incidental=bool(inner), location=name)
        yield file if wanted(name) or not inner else Skipped(name)


def unpack(found: Found, wanted: Wanted, depth: int = 0) -> Iterator[Found]:
    """An archive's files in sorted path order, and anything else as it is.

    Members are read into memory and never written to the disk, so their names can do no harm.
    """
    if not isinstance(found, File):
        yield found
        return
    try:
        if found.incidental and names_no_format(found.ending):
            identify(found)
        members = _members(found, wanted, depth) if found.ending in ARCHIVES else None
    except InputError as error:
        yield Unread(found.name, error)
        return
    if members is None:
        yield found
    while members:
        yield from unpack(members.popleft(), wanted, depth + 1)


def first_names(archive: File) -> list[str]:
    """Of some of an archive's files, at little cost. Reading the archive tells of any damage."""
    import tarfile
    import zipfile

    names: list[str] = []
    with contextlib.suppress(InputError), blamed(archive.name), archive.open() as stream:
        if archive.ending == ".zip" and not archive.compression:
            names = [own for own in zipfile.ZipFile(stream).namelist() if not own.endswith("/")]
        elif archive.ending == ".tar":
            for member in tarfile.open(fileobj=stream, mode="r|*"):  # noqa: SIM115
                names += [member.name] * member.isfile()
                if member.offset_data + member.size > _SAMPLED_BYTES:
                    break
    return [own for own in names if all(map(_visible, PurePosixPath(own).parts))]


def _members(archive: File, wanted: Wanted, depth: int) -> collections.deque[Found]:
    """An archive may hold one name twice. The second is then `name#2`."""
    if depth == DEEPEST_NESTING:
        raise InputError(
            f"{archive.name} lies inside {depth} archives, which is the limit. Unpack them first."
        )
    with blamed(archive.name):
        members = list((_zip if archive.ending == ".zip" else _tar)(archive, wanted))
    members.sort(key=lambda own: PurePosixPath(own.name))
    seen = collections.Counter[str]()
    for member in members:
        seen[member.name] += 1
        if isinstance(member, File) and seen[member.name] > 1:
            member.name += f"#{seen[member.name]}"
    return collections.deque(members)


def _visible(name: str) -> bool:
    """Hidden files, the lock files of Office and the resource forks of macOS are not."""
    return not name.startswith((".", "~$", "__MACOSX"))


def _member(
    archive: File, path: str, size: int, wanted: Wanted, opener: Callable[[], IO[bytes] | None]
) -> Iterator[Found]:
    archive.allowance.spend(size + 512, archive.name)
    parts = [part for part in PurePosixPath(path).parts if part not in ("/", "..")]
    if not all(map(_visible, parts)):
        return
    inner = "/".join(parts)
    name = f"{archive.name}/{inner}"
    if not wanted(name):
        yield Skipped(name)
        return
    try:
        with blamed(name):
            stream = opener()
            content = stream.read(size) if stream else b""  # no more than has been paid for
    except InputError as error:
        yield Unread(name, error)
        return
    shard = os.path.join(archive.shard + ".d", inner)
    file = File(name, size, content, shard, archive.encoding, incidental=True)
    file.allowance = archive.allowance
    yield file


def _zip(archive: File, wanted: Wanted) -> Iterator[Found]:
    import functools
    import io
    import zipfile

    # A zip is read from its end, which a compressed stream cannot seek to.
    opened = io.BytesIO(archive.read()) if archive.compression else archive.open()
    with opened as stream, zipfile.ZipFile(stream) as members:
        for member in members.infolist():
            if member.flag_bits & 1:
                raise InputError(f"{archive.name} is encrypted. Unpack it first.")
            if not member.is_dir():
                opener = functools.partial(members.open, member)
                yield from _member(archive, member.filename, member.file_size, wanted, opener)


def _tar(archive: File, wanted: Wanted) -> Iterator[Found]:
    import functools
    import tarfile

    with archive.open() as stream, tarfile.open(fileobj=stream, mode="r|*") as members:
        for member in members:
            if member.isfile():
                opener = functools.partial(members.extractfile, member)
                yield from _member(archive, member.name, member.size, wanted, opener)
        # tarfile takes a missing or damaged header for the end. The true end is a run of zeros.
        rest = archive.allowance.read(members.fileobj, archive.name)
        if not rest or rest.strip(b"\0"):
            raise damaged(archive.name, "its list of files breaks off")
