"""The definitions that the fast paths must agree with."""

import numpy as np


def scores(left, right):
    a, b = (np.asarray(m.toarray() if hasattr(m, "toarray") else m, float) for m in (left, right))
    a, b = (m / np.maximum(np.linalg.norm(m, axis=1, keepdims=True), 1e-300) for m in (a, b))
    return np.floor((a @ b.T) * 1e6 + 0.500001).astype(int)


def join(left, right, threshold, k=None):
    """(left row, right row, millionths), by left row and then best first."""
    table = scores(left, left if right is None else right)
    if right is None:
        np.fill_diagonal(table, 0)
        table = table if k else np.triu(table)
    least = max(round(threshold * 1e6), 1)
    return [
        (i, int(j), int(row[j]))
        for i, row in enumerate(table)
        for j in np.argsort(-row, kind="stable")[: min(k or len(row), (row >= least).sum())]
    ]


def dedup(matrix, threshold):
    kept, found = [], []
    for i, row in enumerate(scores(matrix, matrix)):
        best = max(kept, key=row.__getitem__, default=None)
        if best is not None and row[best] >= max(round(threshold * 1e6), 1):
            found.append((i, best, row[best] / 1e6))
        else:
            kept.append(i)
    return found
