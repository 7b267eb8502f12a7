"""Files on storage that fsspec reaches, such as `s3://bucket/crawl/*.parquet`."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from nearkin.errors import InputError


def is_remote(name: str) -> bool:
    """Pages and feeds are fetched by `add` alone."""
    return bool(re.match(r"(?!https?:)[a-z][a-z0-9]+://", name))


def opened(address: str) -> IO[bytes]:
    storage, path = _storage(address)
    return storage.open(path, "rb")


def listed(address: str) -> Iterator[tuple[str, int, PurePosixPath | None]]:
    """The file, or those under a folder or that match a pattern, in sorted path order: each one's
    address, size and, unless it was itself named, its path from the folder."""
    storage, path = _storage(address)
    root = PurePosixPath(re.split(r"[^/]*[*?\[]", path)[0])
    if storage.isfile(path):
        yield address, storage.size(path), None
        return
    found = (storage.find if storage.isdir(path) else storage.glob)(path, detail=True)
    if not found:
        raise InputError(f"{address} does not exist, or holds no files.")
    for own in sorted(found, key=PurePosixPath):
        if found[own]["type"] == "file":
            yield (
                storage.unstrip_protocol(own),
                found[own]["size"],
                PurePosixPath(own).relative_to(root),
            )


def _storage(address: str) -> tuple[Any, str]:
    if not importlib.util.find_spec("fsspec"):
        raise InputError(
            f"{address} needs the extra dask. Install it with: pip install 'nearkin[dask]'"
        )
    import fsspec

    try:
        return fsspec.url_to_fs(address)
    except (ImportError, ValueError) as error:
        raise InputError(f"{address} cannot be read: {str(error).rstrip('.')}.") from error
