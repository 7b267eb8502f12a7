"""Remembers what has been learned from a commit of an index, so that it is learned only once.

Only `add`, `remove` and `--save` change an index, so models go to the user's cache folder. They
hold numbers for rows and labels, and no text. A model that is lost is simply trained again.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.store.documents import StoredDocuments

Named = dict[str, NDArray[Any]]

_MOST_FILES = 16


def remembered(documents: StoredDocuments, recipe: str, learn: Callable[[], Named]) -> Named:
    """`recipe` spells out everything but the documents that the result depends on."""
    derived = documents.snapshot.derived
    if recipe not in derived:
        path = _path(f"{documents.folder} {recipe}") if documents.folder else None
        contents = documents.snapshot.manifest.contents
        derived[recipe] = (path and _read(path, contents)) or _written(path, contents, learn())
    return derived[recipe]


def _path(key: str) -> Path:
    import platformdirs

    name = hashlib.sha256(os.fsencode(key)).hexdigest()[:32]
    return platformdirs.user_cache_path("nearkin", False) / "models" / f"{name}.npz"


def _read(path: Path, contents: str) -> Named | None:
    # A zip has checksums, and a damaged one raises errors of many kinds.
    with contextlib.suppress(Exception), open(path, "rb") as file, np.load(file) as arrays:
        if arrays["contents"] == contents:
            return dict(arrays)
    return None


def _written(path: Path | None, contents: str, arrays: Named) -> Named:
    if path:
        with contextlib.suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_MOST_FILES]:
                old.unlink()
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                np.savez(file, allow_pickle=False, contents=contents, **arrays)
            os.replace(file.name, path)
    return arrays
