"""The two joins beside the faster of sp_matmul_rs and sparse_dot_topn, with every score checked.

All sides get one matrix. The peers also get its transpose for free, and are told how many pairs
the fullest row has.
"""

from functools import partial

import numpy as np
import sp_matmul_rs
import sparse_dot_topn
from harness import THREADS, race

import nearkin


def _race(ours, left, right, most, rounds, **options):
    arguments = left, right.T.tocsr(), most
    peers = [
        partial(peer.sp_matmul_topn, *arguments, sort=True, n_threads=THREADS, **options)
        for peer in (sp_matmul_rs, sparse_dot_topn)
    ]
    # The peers have nothing to warm up, and a round of theirs can take a minute.
    ours()
    seconds, (found, expected, _) = race(ours, *peers, rounds=rounds, warm=False)
    return seconds[0], min(seconds[1:]), found.to_arrow(), expected


def _same_scores(found, expected):
    """nearkin gives no score that rounds to 0."""
    scores = found["score"].to_numpy()
    return np.allclose(scores[scores > 2e-5], expected[expected > 2.05e-5], atol=2e-5)


def nearest(matrix, k, rounds=3):
    """Our seconds, and the peer's."""
    join = partial(nearkin.pairs, matrix, k=k, threads=THREADS)
    ours, theirs, found, expected = _race(join, matrix, matrix, k + 1, rounds)
    # A row's best in the peer's result is itself, or a copy with the same score.
    others = np.delete(expected.data, expected.indptr[:-1][np.diff(expected.indptr) > 0])
    assert _same_scores(found, others)
    return ours, theirs


def across(left, right, rounds=3):
    """For the 10 nearest. A user with a small table would have to transpose the huge one."""
    join = partial(nearkin.search, right, queries=left, threads=THREADS)
    peers = [
        lambda peer=peer: peer.sp_matmul_topn(left, right.T, 10, sort=True, n_threads=THREADS)
        for peer in (sp_matmul_rs, sparse_dot_topn)
    ]
    seconds, (found, expected, _) = race(join, *peers, rounds=rounds)
    assert _same_scores(found.to_arrow(), expected.data)
    return seconds[0], min(seconds[1:])


def above(matrix, threshold, rounds=3):
    """Our seconds, the peer's, and the number of pairs."""
    join = partial(nearkin.pairs, matrix, threshold=threshold, threads=THREADS)
    left, right, scores = (own.to_numpy() for own in join().to_arrow().columns)
    most = int(np.bincount(np.append(left, right)).max(initial=0)) + 10
    ours, theirs, _, expected = _race(join, matrix, matrix, most, rounds, threshold=threshold)
    expected, clear = expected.tocoo(), threshold + 1e-4  # the peers sum in float32
    pairs, wanted = left << 32 | right, expected.row.astype(np.int64) << 32 | expected.col
    assert np.isin(wanted[(expected.row < expected.col) & (expected.data > clear)], pairs).all()
    assert np.isin(pairs[scores > clear], wanted).all()
    return ours, theirs, f"{len(pairs):,}"
