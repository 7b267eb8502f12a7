"""Labels by a weight for each term and label: the default model, and the nearest centroid.

The default is a support vector machine plus a little naive Bayes, which errs in other places.
For the machine, terms count for more the fewer labels they are spread over.

A model holds numbers only for the examples and the labels. A term's weights are worked out, when
a text needs them, from the examples that hold it. So a model is small, holds no trace of any word,
and works as well from an index's postings as from vectors in memory.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nearkin.errors import OptionError
from nearkin.learning import svm
from nearkin.runtime import jit, threads
from nearkin.runtime.arrays import Floats, Floats32, Rows
from nearkin.runtime.jit import kernel, subroutine
from nearkin.weights.groups import Groups, summed_cosines
from nearkin.weights.matrices import SparseVectors

#: Raised whenever training changes, so that remembered models are trained again.
EDITION = 1
#: The most coefficients that a model may have: examples times labels.
LARGEST = 1 << 29

_BAYES_SHARE = 0.1
_SMOOTHING = 0.02
#: What a term that is spread evenly over the labels keeps of its square.
_LEAST_FOCUS = 0.05


class Model(NamedTuple):
    codes: Rows  #: by example: its label, or -1 if it takes no part
    coefficients: Floats32  #: by example and label; without columns for centroids
    intercepts: Floats  #: by label
    #: By label: one over the sum of its examples' values, or for centroids over their sum's length.
    shares: Floats
    smoothing: float  #: 0 where the vectors are not of terms, and for centroids


class Weights(NamedTuple):
    """By term."""

    machine: Floats  #: by label too; these apply to the text at unit length under `focus`
    plain: Floats  #: by label too
    focus: Floats  #: a factor for the term's square; 0 if no example holds it


def train(vectors: SparseVectors, holders: SparseVectors | None, codes: Rows, labels: int) -> Model:
    """`holders` is the transpose of `vectors`, if their columns are terms."""
    rows = np.flatnonzero(codes >= 0)
    if len(codes) * labels > LARGEST:
        raise OptionError(
            f"{len(codes):,} examples of {labels:,} labels are too many for a linear model. Use "
            "--method knn."
        )
    own = vectors.take(rows)
    model = Model(
        codes, np.zeros((len(codes), labels), np.float32), np.zeros(labels), np.zeros(labels), 0.0
    )
    scales = np.ones(vectors.width)
    if holders:
        totals = np.bincount(codes[rows], own.row_sums(), labels)
        np.divide(1, totals, out=model.shares, where=totals > 0)
        model = model._replace(smoothing=_SMOOTHING / totals[totals > 0].mean())
        _focus(holders, codes, model.shares, np.zeros(labels), scales)
    model.coefficients[rows], model.intercepts[:] = svm.train(
        own, np.sqrt(scales), codes[rows], labels
    )
    model.intercepts[np.bincount(codes[rows], minlength=labels) == 0] = -np.inf
    return model


def centroids(vectors: SparseVectors, codes: Rows, labels: int) -> Model:
    rows = np.flatnonzero(codes >= 0)
    groups, every = Groups.of(codes[rows], labels), np.arange(len(rows))
    cosines = summed_cosines(vectors.take(rows), groups, every, codes[rows])
    lengths = np.sqrt(np.maximum(np.bincount(codes[rows], cosines, labels), 0))
    shares = np.divide(1, lengths, out=np.zeros(labels), where=lengths > 1e-6)
    return Model(codes, np.zeros((len(codes), 0), np.float32), np.zeros(labels), shares, 0.0)


def term_weights(model: Model, holders: SparseVectors) -> Weights:
    """`holders` has a row for each term, whose columns are the examples that hold it."""
    labels = len(model.shares)
    jit.expect((int(holders.sizes.sum()) + 4 * holders.height) * labels)
    shape = holders.height, model.coefficients.shape[1]
    weights = Weights(np.zeros(shape), np.zeros((holders.height, labels)), np.zeros(holders.height))
    threads.run(
        lambda terms: _weigh(holders.take(terms), model, Weights(*(own[terms] for own in weights))),
        threads.shares((holders.sizes + 4) * labels),
    )
    return weights


def decide(model: Model, weights: Weights, texts: SparseVectors) -> tuple[Floats, Floats]:
    """Each text's value for each label, and its length under `focus`: 0 if nothing is known of it.

    The columns of `texts` are the terms of `weights`.
    """
    jit.expect(2 * int(texts.sizes.sum()) * len(model.shares))
    values, lengths = np.tile(model.intercepts, (texts.height, 1)), np.empty(texts.height)
    threads.run(
        lambda rows: _decide(texts.take(rows), weights, values[rows], lengths[rows]),
        threads.shares((texts.sizes + 1) * len(model.shares)),
    )
    return values, lengths


@subroutine
def _spread(holders: SparseVectors, term: int, codes: Rows, shares: Floats, rates: Floats) -> float:
    """Add up how much each label uses a term. Returns the total, whatever the signs."""
    total = 0.0
    for at in range(np.uint64(holders.starts[term]), np.uint64(holders.stops[term])):
        label = codes[holders.columns[at]]
        if label >= 0:
            rates[label] += holders.values[at] * shares[label]
            total += abs(holders.values[at]) * (shares[label] if shares[label] else 1)
    return total


@subroutine
def _focus_of(rates: Floats, total: float) -> float:
    """From 1 for a term of one label to 0 for one of all alike, plus the least."""
    entropy = 0.0
    for rate in rates:
        if 0 < rate < total:
            entropy -= rate / total * np.log(rate / total)
    return 1 + _LEAST_FOCUS - (entropy / np.log(len(rates)) if entropy else 0.0)


@kernel
def _focus(
    holders: SparseVectors, codes: Rows, shares: Floats, rates: Floats, focus: Floats
) -> None:
    for term in range(len(focus)):
        focus[term] = 1 + _LEAST_FOCUS
        if holders.stops[term] > holders.starts[term] + 1:
            focus[term] = _focus_of(rates, _spread(holders, term, codes, shares, rates))
            for label in range(len(rates)):
                rates[label] = 0


@kernel
def _weigh(holders: SparseVectors, model: Model, weights: Weights) -> None:
    for term in range(len(weights.focus)):
        rates, machine = weights.plain[term], weights.machine[term]
        total = _spread(holders, term, model.codes, model.shares, rates)
        if total == 0:
            continue
        focus = weights.focus[term] = _focus_of(rates, total) if model.smoothing else 1.0
        for at in range(np.uint64(holders.starts[term]), np.uint64(holders.stops[term])):
            own, value = model.coefficients[holders.columns[at]], holders.values[at] * focus
            for label in range(len(machine)):
                machine[label] += own[label] * value
        if model.smoothing:
            for label in range(len(rates)):
                if rates[label]:
                    rates[label] = _BAYES_SHARE * np.log(1 + rates[label] / model.smoothing)


@kernel
def _decide(texts: SparseVectors, weights: Weights, values: Floats, lengths: Floats) -> None:
    for row in range(len(lengths)):
        start, stop = np.uint64(texts.starts[row]), np.uint64(texts.stops[row])
        squares, own = 0.0, values[row]
        for at in range(start, stop):
            squares += texts.values[at] ** 2 * weights.focus[texts.columns[at]]
        lengths[row] = np.sqrt(squares)
        for at in range(start, stop if squares else start):
            machine, plain = weights.machine[texts.columns[at]], weights.plain[texts.columns[at]]
            value = texts.values[at]
            scaled = value / lengths[row]
            for label in range(len(machine)):
                own[label] += scaled * machine[label]
            for label in range(len(plain)):
                own[label] += value * plain[label]
