"""The two joins against brute force, under every strategy that a plan can pick."""

import brute_force
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import nearkin
from nearkin import join
from nearkin.join import pairs as pairs_module
from nearkin.join import plan, tiles
from nearkin.join import sparse as sparse_plan
from nearkin.join.dense import DensePlan
from nearkin.runtime import threads
from nearkin.tasks import dedup as dedup_module
from nearkin.weights.matrices import unit_vectors

THRESHOLDS = st.sampled_from([0, 0.2, 1 / 3, 0.5, 0.8, 0.95, 1])


def small_matrices(width):
    """Few values in few columns: full of ties, copies, blanks and exact cancellations."""
    values = st.sampled_from([0, 0, 0, 1, 1, 2, -1, 0.001])
    return arrays(float, st.tuples(st.integers(0, 12), st.just(width)), elements=values)


def collection(seed, height, *, signed=False):
    """Zipf terms, lengths from none to long, and rows that copy or nearly copy others."""
    random = np.random.default_rng(seed)
    width = int(random.choice([40, 400, 4000]))
    odds = 1 / np.arange(1, width + 1) ** random.uniform(0.3, 1.3)
    matrix, usual = np.zeros((height, width)), random.choice([2, 8, 40])
    for row in range(height):
        length = random.geometric(1 / usual) - 1
        if row and random.random() < 0.3:
            matrix[row], length = matrix[random.integers(row)], random.integers(3)
        terms = random.choice(width, length, p=odds / odds.sum())
        np.add.at(matrix[row], terms, random.choice([-1, 1, 1] if signed else [1], length))
    return matrix * np.log(1 + 1 / odds)


def check(left, right, threshold, k, form):
    a, b = (None if side is None else unit_vectors(form(side)) for side in (left, right))
    found = join.nearest(a, b, k, threshold) if k else join.above(a, b, threshold)
    assert list(zip(*found, strict=True)) == brute_force.join(left, right, threshold, k)


@pytest.mark.usefixtures("each_mode")
@pytest.mark.parametrize("form", [sparse.csr_matrix, np.asarray])
@given(small_matrices(4), st.none() | small_matrices(4), THRESHOLDS, st.sampled_from([0, 1, 3, 99]))
def test_small_matrices(form, left, right, threshold, k):
    check(left, right, threshold, k, form)


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("form", [sparse.csr_matrix, np.asarray])
@pytest.mark.parametrize("seed", range(24))
def test_collections_as_planned(seed, form, monkeypatch):
    monkeypatch.setattr(plan, "_SMALLEST_JOB_CYCLES", 1)
    monkeypatch.setattr(join.joins, "LARGE_RANKINGS", 0 if seed % 5 else 1e9)
    monkeypatch.setattr(DensePlan, "block_rows", 640 if seed % 4 else 64)
    matrix = collection(seed, 700, signed=seed % 3 == 0)
    sides = (matrix, None) if seed % 2 else (matrix[:200], matrix[150:])
    with threads.limit(1 + seed % 5):
        for threshold, k in [(0, 1), (0, 10), (0.3, 0), (0.8, 0), (0.7, 3), (1, 0), (0, 100)]:
            check(*sides, threshold, k, form)


@pytest.mark.usefixtures("each_mode")
@pytest.mark.parametrize("seed", range(36))
def test_any_strategy_is_exact(seed, monkeypatch):
    random = np.random.default_rng(seed)

    def any_strategy(sides, order, least, signed):
        head = np.flatnonzero(random.random(order.size) < random.choice([0, 0.05, 1]))
        tail = random.choice([0, 0.5, 0.96]) * least / 1e6 * (least > 10_000)
        return sparse_plan._Strategy(tail, head, random.choice([64, 128, 999]), 1, 1)

    monkeypatch.setattr(sparse_plan, "_choose", any_strategy)
    monkeypatch.setattr(tiles, "_CACHED_HEAD_BYTES", random.choice([0, 1 << 30]))
    matrix = collection(seed, 150, signed=seed % 3 == 0)
    sides = (matrix, None) if seed % 2 else (matrix[:70], matrix[20:])
    for threshold, k in [(0, 4), (0.4, 0), (0.9, 0), (0.6, 2)]:
        check(*sides, threshold, k, sparse.csr_matrix)


@pytest.mark.usefixtures("each_mode")
@pytest.mark.parametrize("seed", range(6))
def test_a_few_rows_against_many(seed, monkeypatch):
    monkeypatch.setattr(threads, "_SMALLEST_SHARE", 1)
    monkeypatch.setattr(join.joins, "planned", None)
    matrix = collection(seed, 400, signed=seed % 3 == 0)
    for threshold, k in [(0, 1), (0, 10), (0.5, 3), (1, 50)]:
        check(matrix[::20], matrix, threshold, k, sparse.csr_matrix)


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("form", [sparse.csr_matrix, np.asarray])
def test_scores_closer_than_float32_can_tell(form):
    random = np.random.default_rng(0)
    matrix = random.random(300) + random.normal(0, 0.002, (400, 300))
    check(matrix, None, 0, 5, form)
    check(matrix, None, 0.999988, 0, form)


@pytest.mark.usefixtures("each_mode")
def test_a_tiny_score_is_still_a_hit():
    matrix = np.array([[1, 0, 0], [2e-6, 1, 0], [1e-7, 0, 1]])
    assert list(nearkin.pairs(sparse.csr_matrix(matrix), threshold=0)) == [(0, 1, 0.000002)]


def test_sparse_rows_meet_dense_ones():
    hits = nearkin.search(sparse.csr_matrix([[1, 0], [1, 1]]), queries=np.array([[0, 3.0]]))
    assert [(hit.id, hit.score) for hit in hits] == [(1, 0.707107)]


@pytest.mark.parametrize("form", [sparse.csr_matrix, np.asarray])
def test_any_norm(form):
    matrix = np.array([[1e-300, 1e-300], [1e300, 1e300], [5e-324, 0]])
    assert [row.score for row in nearkin.pairs(form(matrix))] == [1, 0.707107, 0.707107]


def test_repeated_sparse_entries_add_up_and_the_input_is_unchanged():
    matrix = sparse.csr_matrix(([1.0, 2, 4, 0, 3, 4], [0, 0, 1, 2, 0, 1], [0, 4, 6]), (2, 3))
    assert list(nearkin.pairs(matrix)) == [(0, 1, 1)]
    assert matrix.data.tolist() == [1, 2, 4, 0, 3, 4]


def test_rows_too_high_to_pack_sort_the_same(monkeypatch):
    monkeypatch.setattr(pairs_module, "PACKED_ROWS", 4)
    check(collection(1, 40), None, 0.2, 0, sparse.csr_matrix)


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("form", [sparse.csr_matrix, np.asarray])
@pytest.mark.parametrize("pairs_per_row", [0.5, 16])
@pytest.mark.parametrize("seed", range(8))
def test_dedup(seed, pairs_per_row, form, monkeypatch):
    monkeypatch.setattr(dedup_module, "PAIRS_PER_ROW", pairs_per_row)
    matrix = collection(seed, 300, signed=seed % 3 == 0)
    for threshold in (0.3, 0.7, 0.95):
        found = nearkin.dedup(form(matrix), threshold=threshold)
        assert list(found) == brute_force.dedup(matrix, threshold)


@pytest.mark.usefixtures("compiled")
def test_dedup_scores_few_pairs_among_thousands_of_near_copies(monkeypatch):
    scored = []
    exact = tiles.score_exactly
    monkeypatch.setattr(tiles, "score_exactly", lambda *a: (scored.append(a[-1].size), exact(*a)))
    page = " ".join(f"w{i}" for i in range(200))
    stamps = np.random.default_rng(0).integers(0, 60, (8000, 3))
    assert len(nearkin.dedup([f"{page} {a} {b} {c}" for a, b, c in stamps])) == 7999
    assert sum(scored) < 100 * 8000  # of 32 million


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("mixed", [False, True])
def test_dedup_never_lists_all_pairs_of_copies_and_kept_rows(mixed, monkeypatch):
    sizes, above = [], join.above
    monkeypatch.setattr(join, "above", lambda *a: sizes.append((found := above(*a)).size) or found)
    page = " ".join(f"p{i}" for i in range(200))
    variants = [" ".join([page, *(f"u{i}x{j}" for j in range(14))]) for i in range(600)]
    texts = [t for own in variants for t in (own, page)] if mixed else variants + [page] * 600
    assert {row.kept for row in nearkin.dedup(texts)} == {0}
    assert max(sizes) <= 16 * 1200


def test_a_large_k_takes_no_memory_for_rankings_that_stay_empty(monkeypatch):
    monkeypatch.delattr("nearkin.join.best.empty_rankings")
    assert len(nearkin.pairs([f"w{i // 2} v{i}" for i in range(20_000)], k=2000)) == 20_000
