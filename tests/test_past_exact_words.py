"""`--dimensions` and `search --expand`."""

import brute_force
import numpy as np
import pytest
from corpora import on_subjects

import nearkin
from nearkin.errors import OptionError

TEXTS = on_subjects(36, 3)[0]
QUERIES = on_subjects(4, 3, seed=1, own_words=2, other_words=0)[0]
DIMENSIONS = 14


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def weighted(source, *others):
    vectorizer = nearkin.Vectorizer().fit(source)
    return [vectorizer.transform(own).toarray() for own in (source, *others)]


def latent(source, *others):
    """By a full SVD. The randomized one is exact here: its spare directions fill the space."""
    sides = weighted(source, *others)
    directions = np.linalg.svd(sides[0])[2][:DIMENSIONS]
    return [unit(own @ directions.T) for own in sides]


def expanded(query, vectors, allowed):
    scores = brute_force.scores([query], vectors)[0].clip(0) * allowed / 1e6
    hits = np.argsort(-scores, kind="stable")[:5]
    return unit(query + unit(scores[hits] ** 3 @ vectors[hits]))


def assert_same(rows, fields, expected):
    assert [tuple(getattr(row, own) for own in fields) for row in rows] == [
        own[-1 - len(fields) : -1] for own in expected
    ]
    assert [row.score * 1e6 for row in rows] == pytest.approx([own[-1] for own in expected], abs=2)
    assert expected


@pytest.fixture(params=["rows", "index"])
def source(request):
    rows = {"text": TEXTS, "half": [at % 2 for at in range(len(TEXTS))]}
    if request.param == "rows":
        return rows
    index = nearkin.Index()
    index.add(rows)
    return index


def test_dimensions_in_pairs_search_and_dedup(source):
    vectors, queries = latent(TEXTS, QUERIES)
    found = nearkin.pairs(source, dimensions=DIMENSIONS)
    assert_same(found, ["left", "right"], brute_force.join(vectors, None, 0.5))
    found = nearkin.search(source, queries=QUERIES, dimensions=DIMENSIONS)
    assert_same(found, ["query", "id"], brute_force.join(queries, vectors, 0, 10))
    found = nearkin.dedup(source, by="topic", threshold=0.7, dimensions=DIMENSIONS)
    expected = [(*own[:2], own[2] * 1e6) for own in brute_force.dedup(vectors, 0.7)]
    assert_same(found, ["id", "kept"], expected)


def test_match_takes_its_dimensions_from_both_sides():
    [vectors] = latent(TEXTS)
    found = nearkin.match(TEXTS[:9], TEXTS[9:], by="topic", threshold=0, dimensions=DIMENSIONS)
    assert_same(found, ["left", "right"], brute_force.join(vectors[:9], vectors[9:], 0, 1))


def test_compare_takes_its_dimensions_from_the_corpus():
    _, (a, b) = latent(TEXTS, [QUERIES[0], QUERIES[3]])
    found = nearkin.compare(QUERIES[0], QUERIES[3], corpus=TEXTS, dimensions=DIMENSIONS)
    assert found.score == pytest.approx(a @ b, abs=2e-6)
    with pytest.raises(OptionError, match="--corpus"):
        nearkin.compare("oak", "elm", dimensions=2)


def test_vectors_name_a_direction_by_three_terms():
    for row, vector in zip(
        nearkin.vectors(TEXTS, dimensions=DIMENSIONS), *latent(TEXTS), strict=True
    ):
        number, terms = row.terms[0].term.split(":")
        assert abs(row.terms[0].weight) == pytest.approx(abs(vector[int(number) - 1]), abs=2e-6)
        assert len(terms.split("/")) == 3


def test_cluster_and_classify_find_the_subjects():
    texts, subjects = on_subjects(30, 3, other_words=0)
    assert [row.story - 1 for row in nearkin.cluster(texts, dimensions=3)] == subjects
    found = nearkin.classify({"text": texts, "label": subjects}, QUERIES, dimensions=3)
    assert [int(row.label) for row in found] == [0, 1, 2, 0]


def test_texts_are_alike_without_a_word_in_common():
    texts = ["ferry boat", "ferry boat", "boat", "plum jam", "plum jam", "violin"]
    assert sorted(row.id for row in nearkin.search(texts, "ferry", dimensions=2)) == [0, 1, 2]
    assert not len(nearkin.search(texts, "violin", dimensions=2))
    assert next(iter(nearkin.search(texts, "ferry zebra", dimensions=2))).score < 0.9


@pytest.mark.parametrize(
    ("texts", "scores"), [([], []), (["solo"], []), (["", ""], []), (["same", "same"], [1])]
)
def test_more_dimensions_than_texts(texts, scores):
    assert [row.score for row in nearkin.pairs(texts, dimensions=200)] == scores


@pytest.mark.parametrize("where", [None, "half=1"])
@pytest.mark.parametrize("dimensions", [None, DIMENSIONS])
def test_expand_follows_the_formula(source, where, dimensions):
    vectors, queries = (latent if dimensions else weighted)(TEXTS, QUERIES)
    allowed = np.arange(len(TEXTS)) % 2 >= bool(where)
    options = {"expand": True, "where": where, "dimensions": dimensions}
    drawn = [expanded(own, vectors, allowed) for own in queries]
    found = nearkin.search(source, queries=QUERIES, **options)
    assert_same(found, ["query", "id"], brute_force.join(drawn, vectors * allowed[:, None], 0, 10))
    allowed[[1, 4, 2]] = False
    drawn = [expanded(unit((vectors[1] + vectors[4]) / 2 - vectors[2]), vectors, allowed)]
    found = nearkin.search(source, like=[1, 4], unlike=2, **options)
    assert_same(found, ["id"], brute_force.join(drawn, vectors * allowed[:, None], 0, 10))


def test_expand_explains_by_the_added_words(source):
    word = TEXTS[0].split()[0]
    found = list(nearkin.search(source, word, expand=True, explain=True, k=36))
    assert any(word not in TEXTS[row.id] for row in found)
    for row in found:
        assert {own.term for own in row.terms} <= set(TEXTS[row.id].split())
        assert sum(own.share for own in row.terms) == pytest.approx(row.score, abs=1e-5)


@pytest.mark.parametrize("query", ["zebra", ""])
def test_expand_without_hits(source, query):
    assert list(nearkin.search(source, query, expand=True, explain=True)) == []
