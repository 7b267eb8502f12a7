"""Latent semantic analysis: vectors in the few directions that tell a collection's documents apart.

Terms that occur together share directions, so texts can be alike without a word in common.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.errors import OptionError
from nearkin.runtime import feedback, threads
from nearkin.runtime.arrays import Floats
from nearkin.weights.matrices import DenseVectors, Vectors, as_sparse

Namer = Callable[[NDArray[Any]], list[str]]

MOST_DIMENSIONS = 4096
#: Of a unit vector that keeps less than this, what is left is the error of the method.
_LEAST_LENGTH = 0.01
_NAMING_TERMS = 3


def reduced(
    source: Vectors, queries: Vectors, dimensions: int, names: Namer | None, *, shared: bool
) -> tuple[DenseVectors, DenseVectors, Namer | None]:
    """The directions come from `source`, and if `shared` from the queries too.

    Terms that have no part in them still count in a query's length.
    """
    from scipy.sparse import vstack
    from sklearn.utils.extmath import randomized_svd
    from threadpoolctl import threadpool_limits

    if dimensions > MOST_DIMENSIONS:
        raise OptionError(f"--dimensions {dimensions} is past the limit of {MOST_DIMENSIONS}.")
    sides = [
        as_sparse(own).to_scipy() for own in ([source] if queries is source else [source, queries])
    ]
    whole = vstack(sides, "csr") if shared else sides[0]
    known = np.flatnonzero(whole.getnnz(axis=0))
    directions = np.zeros((1, len(known)))
    if len(known):
        with feedback.progress("Finding dimensions", 1), threadpool_limits(threads.count(), "blas"):
            count = min(dimensions, whole.shape[0], len(known))
            _, strengths, directions = randomized_svd(
                whole[:, known], count, n_iter=5, random_state=0
            )
        directions = directions[strengths > 1e-6 * strengths[0]]
    projected = [_projected(side[:, known], directions) for side in sides]

    def dimension_names(columns: NDArray[Any]) -> list[str]:
        assert names
        used, places = np.unique(columns, return_inverse=True)
        heaviest = np.argsort(-np.abs(directions[used]), axis=1)[:, :_NAMING_TERMS]
        terms = np.array(names(known[heaviest].ravel()), object).reshape(heaviest.shape)
        spelled = [f"{number + 1}:{'/'.join(own)}" for number, own in zip(used, terms, strict=True)]
        return [spelled[place] for place in places]

    return projected[0], projected[-1], dimension_names if names else None


def _projected(rows: Any, directions: Floats) -> DenseVectors:
    values = np.ascontiguousarray(rows @ directions.T)
    lengths = np.linalg.norm(values, axis=1)
    known = np.sqrt(np.asarray(rows.multiply(rows).sum(axis=1)).ravel())
    values *= np.divide(known, lengths, out=np.zeros(len(known)), where=lengths > _LEAST_LENGTH)[
        :, None
    ]
    return DenseVectors(values)
