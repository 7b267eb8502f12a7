"""Ready vectors as the catalogue holds them: float64, and if sparse, each after its column."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from nearkin.store.manifest import Shape

_ENTRY = np.dtype([("column", "<u4"), ("value", "<f8")])


def to_bytes(matrix: Any, shape: Shape) -> list[bytes]:
    """A NumPy array's or SciPy matrix's rows."""
    if not shape.sparse:
        dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        return [row.tobytes() for row in dense.astype("<f8")]
    from scipy.sparse import csr_matrix

    matrix = csr_matrix(matrix)
    entries = np.empty(matrix.nnz, _ENTRY)
    entries["column"], entries["value"] = matrix.indices, matrix.data
    return [entries[start:stop].tobytes() for start, stop in itertools.pairwise(matrix.indptr)]


def from_bytes(vectors: list[bytes], shape: Shape) -> Any:
    if not shape.sparse:
        return np.frombuffer(b"".join(vectors), "<f8").reshape(len(vectors), shape.width)
    from scipy.sparse import csr_matrix

    entries = np.frombuffer(b"".join(vectors), _ENTRY)
    offsets = np.cumsum([0, *map(len, vectors)]) // _ENTRY.itemsize
    content = entries["value"].copy(), entries["column"].astype(np.int64), offsets
    return csr_matrix(content, (len(vectors), shape.width))
