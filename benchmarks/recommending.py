"""Recommending: quality on MovieLens, and speed beside implicit and similaripy."""

import warnings

import harness
import numpy as np
import pandas as pd
import similaripy
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix

import nearkin
from nearkin.learning.recommending import NEIGHBOURS

warnings.filterwarnings("ignore", module="implicit")  # about its own conversion of the matrix


def as_matrix(frame):
    """What the peers need from a table: a matrix, and the ids of its rows and columns."""
    (rows, users), (columns, items) = pd.factorize(frame.user), pd.factorize(frame["item"])
    return csr_matrix((np.ones(len(frame), np.float32), (rows, columns))), users, items


def by_nearkin(frame):
    return nearkin.recommend(frame, threads=harness.THREADS)


def by_implicit(frame):
    matrix, users, items = as_matrix(frame)
    model = CosineRecommender(NEIGHBOURS, num_threads=harness.THREADS)
    model.fit(matrix, show_progress=False)
    found, _ = model.recommend(np.arange(len(users)), matrix, N=10)
    return pd.DataFrame({"user": users.repeat(10), "item": items[found.ravel()]}, copy=False)


def by_similaripy(frame):
    matrix, users, items = as_matrix(frame)
    options = {"verbose": False, "num_threads": harness.THREADS}
    model = similaripy.cosine(matrix.T, k=NEIGHBOURS + 1, **options)
    found = similaripy.dot_product(matrix, model.T, k=10, filter_cols=matrix, **options).tocoo()
    order = np.lexsort((-found.data, found.row))
    return pd.DataFrame({"user": users[found.row[order]], "item": items[found.col[order]]})


def movielens(data):
    """Ratings of 4 and up, with each user's last fifth by time held out."""
    frame = pd.read_csv(data / "movielens.ratings.tsv", sep="\t")
    frame = frame[frame.rating >= 4].sort_values(["user_id", "timestamp"], kind="stable")
    frame = pd.DataFrame({"user": frame.user_id, "item": frame.movie_id})
    late = frame.groupby("user").cumcount() >= 0.8 * frame.groupby("user").user.transform("size")
    return frame[~late], frame[late]


def generated(ratings=10_000_000, users=100_000, items=20_000, tastes=50):
    """Log-normal appetites and Zipf popularity; half of each user's items follow a taste."""
    random = np.random.default_rng(0)
    appetites = random.lognormal(0, 1, users)
    who = random.choice(users, int(1.25 * ratings), p=appetites / appetites.sum())
    what = (20 * np.expm1(random.random(len(who)) * np.log1p(items / 20))).astype(int)
    what = np.where(random.random(len(who)) < 0.5, what, (what + who % tastes * 397) % items)
    frame = pd.DataFrame({"user": who, "item": what}).drop_duplicates()[:ratings]
    assert len(frame) == ratings
    return frame.sort_values("user", kind="stable")


def ndcg(found, held_out):
    found = found.to_pandas() if isinstance(found, nearkin.Result) else found
    gains = 1 / np.log2(np.arange(2, 12))
    found = found.assign(gain=gains[found.groupby("user").cumcount()])
    earned = found.merge(held_out, on=["user", "item"]).groupby("user").gain.sum()
    ideal = held_out.groupby("user").size().clip(upper=10).map(lambda count: gains[:count].sum())
    return f"{(earned / ideal).fillna(0).mean():.4f}"


def recommending(data):
    """From a data frame to ten items for every user, with 30 neighbours an item"""
    harness.header("Set", "nearkin", "implicit", "similaripy", "Ratio to the faster")
    train, held_out = movielens(data)
    for name, frame, rounds in (("MovieLens", train, 25), ("10 million generated", generated(), 1)):
        seconds, found = harness.race(
            *(
                lambda by=by, frame=frame: by(frame)
                for by in (by_nearkin, by_implicit, by_similaripy)
            ),
            rounds=rounds,
        )
        assert len(found[0]) >= 0.99 * len(found[2])
        harness.row(
            name, *(f"{own:.3f} s" for own in seconds), f"{min(seconds[1:]) / seconds[0]:.1f}x"
        )
        if frame is train:
            harness.row("its nDCG@10", *(ndcg(own, held_out) for own in found), "")


if __name__ == "__main__":
    harness.run(__doc__, {"recommending": recommending})
