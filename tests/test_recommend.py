"""`recommend`, and the join by sums that it runs on."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from nearkin import recommend
from nearkin.errors import InputError, OptionError
from nearkin.join import sums
from nearkin.learning.recommending import NEIGHBOURS, SHRINKAGE
from nearkin.weights.matrices import DenseVectors, as_sparse

LIKES = {"user": [1, 1, 2, 2, 3], "item": ["tea", "jam", "tea", "bun", "jam"]}
TITLES = {"tea": "green tea", "jam": "plum jam", "bun": "iced bun", "pie": "plum pie"}


def rounded(scores):
    return np.floor(scores * 1e6 + 0.500001).astype(int)


def best(scores, k):
    """(row, column, millionths), by row and then best first."""
    return [
        (i, int(j), int(row[j]))
        for i, row in enumerate(rounded(scores))
        for j in np.argsort(-row, kind="stable")[: min(k, (row > 0).sum())]
    ]


def stars(users, items, density, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(1, 6, (users, items)) * (rng.random((users, items)) < density)


def cosines(liked):
    appetite = liked.sum(axis=1).clip(1)
    items = liked.T * (appetite.mean() / appetite) ** 0.25
    items /= np.sqrt((items**2).sum(axis=1, keepdims=True) + SHRINKAGE)
    return items @ items.T * (1 - np.eye(len(items)))


def assert_same(found, expected):
    assert [(row[0], row.item) for row in found] == [own[:2] for own in expected]
    assert [row.score * 1e6 for row in found] == pytest.approx(
        [own[2] for own in expected], abs=1.1
    )


def check_sums(height, width, density, k, *, valued=True):
    rng = np.random.default_rng(k)
    left, right, excluded = (
        rng.random(shape) * (rng.random(shape) < density)
        for shape in ((height, 30), (30, width), (height, width))
    )
    right, scales = right if valued else np.ceil(right), rng.integers(1, 3, width) / 60
    rows, holders, barred = (as_sparse(DenseVectors(own)) for own in (left, right, excluded))
    holders = holders if valued else holders._replace(values=np.zeros(0))
    found = sums.nearest_by_sums(rows, sums.Holders(holders, scales), barred, k)
    assert list(zip(*found, strict=True)) == best(left @ right * scales * (excluded == 0), k) != []


@pytest.mark.parametrize("valued", [True, False])
@pytest.mark.parametrize("density", [0.05, 0.6])
@pytest.mark.parametrize("k", [1, 7, 40, 10**9])
def test_sums_are_those_of_a_dense_product(density, k, valued, each_mode):
    check_sums(12, 131, density, k, valued=valued)


@pytest.mark.parametrize("threads", [1, 3])
def test_sums_in_many_jobs(threads, compiled, monkeypatch):
    monkeypatch.setattr(sums, "_FEWEST_STEPS", 50)
    check_sums(200, 500, 0.1, 20)
    ratings = stars(80, 60, 0.2)
    assert list(recommend(ratings, threads=threads)) == list(recommend(ratings, threads=2))


@pytest.mark.parametrize("k", [3, 100])
def test_more_like_an_item(k, each_mode):
    ratings = stars(40, 30, 0.3)
    assert_same(recommend(ratings, item=list(range(30)), k=k), best(cosines(ratings > 3), k))


@pytest.mark.parametrize(("density", "k"), [(0.05, 10), (0.5, 5), (0.5, 42), (0.3, 1000)])
def test_users_get_their_mean_cosines_with_items_that_they_lack(density, k, compiled):
    ratings = stars(60, 90, density)
    liked = ratings > 3
    every, near = cosines(liked), np.zeros((90, 90))
    for item, other, score in best(every, NEIGHBOURS):
        near[item, other] = score / 1e6
    means = liked / liked.sum(axis=1, keepdims=True).clip(1)
    few, wide = (means @ own.T * (ratings == 0) for own in (near, every))
    enough = (rounded(few) > 0).sum(axis=1, keepdims=True) >= k
    found = recommend(ratings, k=k, explain=True)
    assert_same(found, best(np.where(enough, few, wide), k))
    for row in found:
        shares = means[row.user] * (near if enough[row.user] else every)[row.item]
        expected = np.sort(shares[shares > 0])[::-1][:3]
        assert [own.share for own in row.because] == pytest.approx(expected, abs=2e-6)
        assert [shares[own.item] for own in row.because] == pytest.approx(expected, abs=2e-6)
    assert [row[:4] for row in recommend(ratings, user=7, k=k)] == [
        row[:4] for row in found if row.user == 7
    ]


@pytest.mark.parametrize(
    ("values", "options", "liked"),
    [
        ([1, 3, 3.5, 5], {}, [2, 3]),
        ([2, 6, 7, 9], {}, [2, 3]),
        ([40, 60, 61, 90], {}, [2, 3]),
        ([0, 1, -1, 1], {}, [1, 3]),
        (["no", "Yes", "dislike", "TRUE"], {}, [1, 3]),
        ([0, 1, 1, 2, 400], {}, [1, 2, 3, 4]),
        ([1, None, 5], {}, [1, 2]),
        ([1, 2, 5], {"liked": 2}, [1, 2]),
        ([1, 2, 5], {"ratings": "none"}, [0, 1, 2]),
    ],
)
def test_what_counts_as_liking(values, options, liked):
    rows = [{"user": 1, "item": item, "rating": own} for item, own in enumerate(values)]
    rows.append({"user": 1, "item": "tea", "rating": None})
    assert [row.item for row in recommend(rows, item="tea", **options)] == liked


@pytest.mark.parametrize(("ratings", "expected"), [([1, 5], ["jam"]), ([5, 1], [])])
def test_the_later_row_counts(ratings, expected):
    rows = {"user": [1, 1, 1, 2], "item": ["jam", "jam", "tea", "tea"], "rating": [*ratings, 5, 5]}
    assert [row.item for row in recommend(rows)] == expected


def test_ratings_under_another_name_are_not_passed_over_in_silence(notices):
    recommend({**LIKES, "mark": [5, 1, 5, 1, 5]})
    assert "Taking every row as liking; --ratings" in notices()


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns).astype("category"),
        lambda columns: pd.DataFrame(columns).to_dict("records"),
        lambda columns: sparse.csr_array(
            (columns["Stars"], (columns["userId"], columns["Movie ID"]))
        ),
    ],
)
def test_every_kind_of_source(make):
    ratings = stars(15, 12, 0.4)
    users, items = np.nonzero(ratings)
    source = make({"userId": users, "Movie ID": items, "Stars": ratings[users, items]})
    found, expected = (
        sorted((row.user, row.item, row.score) for row in recommend(own, k=12))
        for own in (source, ratings)
    )
    assert found == expected != []


def test_a_spreadsheets_file(command, write):
    path = write("r.csv", "Who;What;Mark\n007;tea;4,5\n007;jam;5\n007;bun;1,5\n 7 ;tea;4\n;jam;5\n")
    status, out, err = command("recommend", path, "--users=who", "--items=what", "--ratings=mark")
    assert (status, json.loads(out)["user"], json.loads(out)["item"]) == (0, "7", "jam")
    assert "Passed over 1 row" in err


def test_unrated_items_are_reached_through_their_texts():
    found = list(recommend(LIKES, user=3, catalogue=TITLES, explain=True))
    assert [(row.item, row.title) for row in found] == [("tea", "green tea"), ("pie", "plum pie")]
    assert found[1].because == [("jam", "plum jam", found[1].score)]
    [alike] = recommend(LIKES, item="pie", catalogue=TITLES)
    assert (alike.item, alike.score) == ("jam", found[1].score)
    assert [row.item for row in recommend(LIKES, item="jam", catalogue=TITLES)] == ["tea", "pie"]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,title\n2,Plum\n1,Pear\n", {}),
        ("movieId,title\n2,Plum\n1,Pear\n", {}),
        ("Product ID,name\n2,Plum\n,Fig\n1,Pear\n", {}),
        ("id,movieId,title\na,2,Plum\nb,1,Pear\n", {}),
        ("id,movie\n2,Plum\n1,Pear\n", {"column": "movie"}),
        ("code,title\n2,Plum\n1,Pear\n", {"id": "code"}),
    ],
)
def test_a_catalogues_column_of_items_is_found(content, options, write):
    likes = {"userId": [1, 1, 2], "movieId": [1, 2, 1]}
    [row] = recommend(likes, catalogue=write("films.csv", content), **options)
    assert (row.item, row.title) == (2, "Plum")


def test_items_that_the_catalogue_lacks_have_no_title(notices):
    assert [row.title for row in recommend(LIKES, user=3, catalogue={"jam": "plum jam"})] == [None]
    assert "lacks 2 of the 3" in notices()


@pytest.mark.parametrize("source", [[], {"user": [], "item": []}, {"user": [1], "item": [1]}])
def test_too_little_to_go_on(source):
    assert list(recommend(source, explain=True)) == []


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (LIKES, {"user": 9}, "no user 9. The users are like: 1, 2, 3"),
        (LIKES, {"item": "ale"}, "no item 'ale'"),
        ([], {"user": 1}, "has no ratings"),
        (LIKES, {"user": 1, "item": "tea"}, "not both"),
        (LIKES, {"users": "item"}, "both 'item'"),
        (LIKES, {"dimensions": 2}, "apply to --catalogue"),
        ({"who": [], "item": []}, {}, "with --users"),
        ({"user": [1], "item": [1], "rating": ["fine"]}, {}, "row 1 has 'fine'"),
    ],
)
def test_wrong_usage(source, options, message):
    with pytest.raises((InputError, OptionError), match=message):
        recommend(source, **options)
