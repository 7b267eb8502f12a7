"""Writes matrices in the files that NumPy and SciPy load."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearkin.errors import OutputError
from nearkin.results import saving

MATRIX_ENDINGS = (".npz", ".npy")


def save_matrix(path: saving.Target, ending: str, matrix: Any, **labels: Sequence[Any]) -> None:
    """`.npz` is SciPy's sparse format or one dense array, with each list of `labels` beside it."""
    dense = isinstance(matrix, np.ndarray)
    if ending == ".npy" and not dense:
        raise OutputError(f"{path} cannot hold sparse vectors. End the name with .npz instead.")
    arrays = {"vectors": matrix}
    if not dense:
        arrays = {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")}
        arrays["format"] = b"csr"
    strings: dict[str, Any] = {
        name: np.array(list(map(str, own)), np.str_) for name, own in labels.items()
    }
    with saving.writing(path) as stream:
        if ending == ".npy":
            np.save(stream, matrix)
        else:
            np.savez(stream, **arrays, **strings)
