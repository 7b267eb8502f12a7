"""Gives vectors the labels of examples, by any of the three methods."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from nearkin import join
from nearkin.errors import OptionError
from nearkin.join import Pairs
from nearkin.join.scores import MILLION, millionths
from nearkin.learning import linear
from nearkin.learning.linear import Model
from nearkin.runtime import threads
from nearkin.runtime.arrays import Floats, Rows
from nearkin.weights.matrices import SparseVectors, Vectors, as_sparse

Method = Literal["linear", "knn", "centroid"]
Metric = Literal["cosine", "euclidean", "manhattan"]
Entries = tuple[NDArray[Any], Floats]

_MOST_NEIGHBOURS = 64
#: Weights, or votes, that are held at a time.
_CELLS = 1 << 25
#: Turns the linear model's values into chances that are about right.
_SHARPNESS = 3.5


class Settings(NamedTuple):
    method: Method
    k: int | None
    metric: Metric
    explain: bool = False


class Examples(Protocol):
    """Vectors to learn from, wherever they are kept."""

    def nearest(
        self, left: Vectors, k: int, threshold: float, allowed: NDArray[np.bool_] | None
    ) -> Pairs: ...

    def holders(self, columns: Rows) -> SparseVectors:
        """For each column, the rows that hold it and their values."""


class HeldExamples:
    """Examples in memory."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors

    def nearest(
        self, left: Vectors, k: int, threshold: float, allowed: NDArray[np.bool_] | None
    ) -> Pairs:
        return join.nearest_among(left, self.vectors, k, threshold, allowed)

    def holders(self, columns: Rows) -> SparseVectors:
        return self.transposed.take(columns)

    @functools.cached_property
    def transposed(self) -> SparseVectors:
        return as_sparse(self.vectors).transposed()


class Verdicts(NamedTuple):
    """For a run of texts."""

    rows: slice
    strengths: Floats  #: by text and label: from 0 to 1, and all 0 where there is no evidence
    reasons: list[Entries] | None = None  #: by text: what each column adds for the best label

    @property
    def codes(self) -> Rows:
        """Each text's label, or -1."""
        return np.where(self.strengths.any(axis=1), self.strengths.argmax(axis=1), -1)

    @property
    def scores(self) -> Floats:
        return millionths(self.strengths.max(axis=1)) / MILLION


def chosen_method(method: Method | None, k: int | None, metric: Metric) -> Method:
    """`k` and a distance mean nothing to the other methods, so they choose `knn`."""
    if k is None and metric == "cosine":
        return method or "linear"
    if method not in (None, "knn"):
        raise OptionError(f"-k and --metric go with --method knn, not with {method}.")
    return "knn"


def _usual_k(examples: int) -> int:
    return min(max(round(examples**0.5 / 2), 1), _MOST_NEIGHBOURS)


def fit(examples: HeldExamples, codes: Rows, labels: int, method: Method) -> Model:
    """`codes` has each example's label, or -1, as a blank one must."""
    vectors = examples.vectors
    if method == "knn" or (codes < 0).all():
        unweighted = np.zeros((len(codes), 0), np.float32)
        return Model(codes, unweighted, np.zeros(labels), np.zeros(labels), 0.0)
    if method == "centroid":
        return linear.centroids(as_sparse(vectors), codes, labels)
    of_terms = isinstance(vectors, SparseVectors) and not vectors.signed
    return linear.train(
        as_sparse(vectors), examples.transposed if of_terms else None, codes, labels
    )


def judged(
    model: Model,
    examples: Examples,
    texts: Vectors,
    settings: Settings,
    unscaled: Callable[[], tuple[Any, Any]],
    *,
    of_terms: bool,
) -> tuple[Iterator[Verdicts], Pairs | None]:
    """The verdicts and, for `knn`, the voters. Distances go by both sides `unscaled`."""
    if settings.method != "knn":
        return _by_model(model, examples, texts, explain=settings.explain), None
    allowed = model.codes >= 0
    k = settings.k or _usual_k(int(allowed.sum()))
    if settings.metric == "cosine":
        near = examples.nearest(texts, k, 0, allowed)
        return _by_votes(model, texts.height, near, near.scores), near
    near, votes = _by_distance(model, *unscaled(), k, settings.metric)
    if of_terms:  # a text that shares no term with the examples has no neighbours
        kept = np.isin(near.left, examples.nearest(texts, 1, 0, allowed).left)
        near, votes = near.take(kept), votes[kept]
    return _by_votes(model, texts.height, near, votes), near


def _by_model(
    model: Model, examples: Examples, texts: Vectors, *, explain: bool = False
) -> Iterator[Verdicts]:
    sparse, labels = as_sparse(texts), len(model.shares)
    few = (min(sparse.width, int(sparse.sizes.sum())) + sparse.height) * labels <= _CELLS
    for rows in threads.cut((sparse.sizes + 1) * labels, np.iinfo(np.int64).max if few else _CELLS):
        own, columns = sparse.take(rows).narrowed()
        weights = linear.term_weights(model, examples.holders(columns))
        values, lengths = linear.decide(model, weights, own)
        if model.coefficients.shape[1]:
            strengths = np.exp(_SHARPNESS * (values - values.max(axis=1, keepdims=True)))
            strengths *= ((lengths > 0) / strengths.sum(axis=1))[:, None]
        else:
            strengths = np.maximum(millionths(values), 0) / MILLION
        reasons = None
        if explain:
            reasons = [
                _reasons(weights, own.row(i), values[i], lengths[i]) for i in range(own.height)
            ]
            reasons = [(columns[terms], shares) for terms, shares in reasons]
        yield Verdicts(rows, strengths, reasons)


def _reasons(weights: linear.Weights, text: Entries, values: Floats, length: float) -> Entries:
    """What each term adds to the lead of the best label over the next."""
    terms, amounts = text
    by_label = weights.plain[terms]
    if weights.machine.shape[1] and length:
        by_label = by_label + weights.machine[terms] / length
    best, *others = np.argsort(-values, kind="stable")[:2]
    leads = amounts * (by_label[:, best] - (by_label[:, others[0]] if others else 0))
    return terms[leads > 0], leads[leads > 0]


def _by_votes(model: Model, texts: int, near: Pairs, votes: Floats) -> Iterator[Verdicts]:
    """From each text's neighbours, best first. In a tie, the label of the nearer one wins."""
    labels, left, right, ranks = len(model.shares), near.left, near.right, near.ranks()
    votes = votes * (1 + 1e-9 / ranks**2)
    for rows in threads.cut(np.full(texts, labels), _CELLS):
        own = slice(*np.searchsorted(left, [rows.start, rows.stop]))
        cells = (left[own] - rows.start) * labels + model.codes[right[own]]
        sums = np.bincount(cells, votes[own], (rows.stop - rows.start) * labels).reshape(-1, labels)
        yield Verdicts(rows, sums / np.maximum(sums.sum(axis=1, keepdims=True), 1e-300))


def _by_distance(
    model: Model, examples: Any, texts: Any, k: int, metric: Metric
) -> tuple[Pairs, Floats]:
    """Each text's `k` nearest examples, and their votes: 1 / (1 + distance), which is also their
    score. The texts and examples are matrices, whose rows may have any length."""
    from sklearn.metrics import pairwise_distances_chunked

    rows = np.flatnonzero(model.codes >= 0)
    k = min(k, len(rows))
    if not k or not texts.shape[0]:
        return Pairs.concatenate([]), np.zeros(0)

    def nearest(distances: Floats, _: int) -> tuple[Rows, Floats]:
        distances = distances.astype(np.float32)  # so that rounding noise breaks no tie
        order = np.argsort(distances, kind="stable")[:, :k]
        return order, np.take_along_axis(distances, order, 1)

    chunks = pairwise_distances_chunked(
        texts, examples[rows], reduce_func=nearest, metric=metric, working_memory=128
    )
    orders, distances = map(np.concatenate, zip(*chunks, strict=True))
    left, votes = (
        np.repeat(np.arange(len(orders)), k),
        1 / (1 + distances.ravel().astype(np.float64)),
    )
    return Pairs(left, rows[orders.ravel()], millionths(votes)), votes
