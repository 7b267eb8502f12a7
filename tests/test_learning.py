"""The kernels of `classify` and `cluster`, against their definitions."""

import math

import brute_force
import corpora
import numpy as np
import pytest
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from nearkin import classify, cluster
from nearkin.learning import communities, labelling, linear, svm
from nearkin.runtime import jit, threads
from nearkin.weights.groups import Groups, heaviest_columns, summed_cosines
from nearkin.weights.matrices import as_sparse, unit_vectors


def matrix(height, width, seed=0, *, signed=False):
    """Unit rows, the last of whose columns few rows hold."""
    rng = np.random.default_rng(seed)
    values = rng.random((height, width)) - 0.4 * signed
    values *= rng.random(values.shape) < np.geomspace(0.5, 1 / height, width)
    values[np.arange(height), rng.integers(width // 2, size=height)] = 1
    return normalize(values)


def vectors(values):
    return as_sparse(unit_vectors(sparse.csr_matrix(values)))


def liblinear(rows, codes):
    """The weights by column and label, and the intercepts."""
    machine = LinearSVC(C=svm._COST, intercept_scaling=svm._BIAS, dual=False, tol=1e-10)
    fitted = [
        np.append(machine.fit(rows, codes == own).coef_, machine.intercept_)
        for own in range(codes.max() + 1)
    ]
    return np.transpose(fitted)[:-1], np.transpose(fitted)[-1]


@pytest.fixture
def converged(monkeypatch, compiled):
    """Training goes on for all of its passes."""
    descend = svm._descend
    monkeypatch.setattr(svm, "_descend", lambda *given: descend(*given) or True)


@pytest.mark.parametrize("labels", [2, 16, 17, 40, 64, 70])
def test_the_machines_are_liblinear_s(labels, converged):
    rows, codes = matrix(70, 30, labels, signed=labels % 2), np.arange(70) % labels
    scales = np.linspace(0.5, 1, 30)
    coefficients, intercepts = svm.train(vectors(rows), scales, codes, labels)
    weights, expected = liblinear(normalize(rows * scales), codes)
    np.testing.assert_allclose((rows * scales).T @ coefficients, weights, atol=2e-3)
    np.testing.assert_allclose(intercepts, expected, atol=2e-3)


def test_the_linear_model_is_its_formula(converged):
    rows, new, codes = matrix(40, 30), matrix(9, 30, 1), np.arange(40) % 4 - 1
    found = classify(
        sparse.csr_matrix(rows), sparse.csr_matrix(new), label=np.where(codes < 0, None, codes)
    )
    rows, codes = rows[codes >= 0], codes[codes >= 0]
    sums = np.eye(3)[codes].T @ rows
    rates = sums / sums.sum(axis=1, keepdims=True)
    entropy = special.entr(normalize(rates, "l1", axis=0)).sum(axis=0) / np.log(3)
    scales = np.sqrt(1 + linear._LEAST_FOCUS - entropy) * sums.any(axis=0)
    weights, intercepts = liblinear(normalize(rows * scales), codes)
    bayes = np.log1p(rates * sums.sum(axis=1).mean() / linear._SMOOTHING)
    values = normalize(new * scales) @ weights + intercepts + linear._BAYES_SHARE * new @ bayes.T
    agree(found, special.softmax(labelling._SHARPNESS * values, axis=1), 2e-3)


def agree(found, strengths, tolerance=2e-6):
    assert [row.label for row in found] == [
        own.argmax() if own.max() > 0 else None for own in strengths
    ]
    assert [row.score for row in found] == pytest.approx(strengths.max(axis=1), abs=tolerance)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("signed", [False, True])
def test_centroids_votes_and_distances(form, signed, each_mode):
    rows, new = matrix(40, 12, signed=signed), matrix(15, 12, 1, signed=signed)
    codes, long = np.arange(40) % 4, rows * np.linspace(0.5, 3, 40)[:, None]
    members = np.eye(4)[codes]

    def found(**options):
        return classify(form(long), form(new), label=codes, **options)

    agree(found(method="centroid"), np.maximum(new @ normalize(members.T @ rows).T, 0))
    votes = np.zeros((15, 4))
    for left, right, score in brute_force.join(new, rows, 0, 5):
        votes[left, codes[right]] += score
    agree(found(k=5), normalize(votes, "l1"))
    for metric, name in (("euclidean", "euclidean"), ("manhattan", "cityblock")):
        distances = cdist(new, long, name)
        votes = (distances <= np.sort(distances)[:, 4:5]) / (1 + distances)
        agree(found(k=5, metric=metric), normalize(votes @ members, "l1"))


@pytest.mark.parametrize("subjects", [3, 20, 70])
def test_modes_threads_and_batches_change_nothing(subjects, monkeypatch):
    def results(steps, count):
        monkeypatch.setattr(jit, "_steps_left", steps)
        return [
            *(
                list(classify(rows, new, method=own, explain=True, threads=count))
                for own in ("linear", "knn", "centroid")
            ),
            list(cluster(rows, threads=count)),
        ]

    rows, new = corpora.examples(75, subjects), corpora.on_subjects(20, subjects, 1)[0]
    expected = results(math.inf, 1)
    assert results(-1, 1) == expected
    monkeypatch.setattr(threads, "_SMALLEST_SHARE", 1)
    monkeypatch.setattr(labelling, "_CELLS", 10 * subjects)
    monkeypatch.setattr(svm, "_ENTRIES", 100)
    assert results(-1, 3) == expected


@pytest.mark.parametrize("signed", [False, True])
def test_sums_of_groups(signed, each_mode):
    rows, rng = matrix(30, 12, signed=signed), np.random.default_rng(0)
    codes, asked, targets = rng.integers(6, size=30), *rng.integers([[30], [7]], size=(2, 50))
    groups, sums = Groups.of(codes, 7), np.eye(7)[codes].T @ rows
    assert groups.members.tolist() == np.argsort(codes, kind="stable").tolist()
    found = summed_cosines(vectors(rows), groups, asked, targets)
    np.testing.assert_allclose(found, (rows[asked] * sums[targets]).sum(axis=1), atol=1e-12)
    order = np.argsort(-sums)[:, :8]
    expected = np.where(np.take_along_axis(sums, order, 1) > 0, order, -1)
    assert heaviest_columns(vectors(rows), groups, 8).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(20))
def test_communities_are_a_local_best_of_the_potts_objective(seed, each_mode):
    def earned(found):
        return np.triu((links - threshold) * (found[:, None] == found), 1).sum()

    rng, links = np.random.default_rng(seed), np.zeros((24, 24))
    left, strengths = rng.integers(24, size=60), rng.integers(1, 64, size=60) / 64
    right = (left + rng.integers(1, 6, size=60)) % 24
    np.add.at(links, (left, right), strengths)
    links += links.T
    graph, found = communities.Graph.of(24, left, right, strengths), np.arange(24)
    for threshold in (0.6, 0.3, 0.1, 0.03):
        start, found = found, communities.improved(graph, found, threshold)
        assert earned(found) >= earned(start) - 1e-9
        parts = communities.connected(graph, found)
        assert earned(parts) >= earned(found) - 1e-9
        assert parts.tolist() == connected_components(links * (found[:, None] == found))[1].tolist()
        settled = found
        while earned(again := communities.improved(graph, settled, threshold)) > earned(settled):
            settled = again
        moves = (
            np.where(np.arange(24) == node, other, settled)
            for node in range(24)
            for other in range(settled.max() + 2)
        )
        assert max(map(earned, moves)) <= earned(settled) + 1e-9
