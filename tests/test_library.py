"""The verbs as Python callers meet them: sources, options and results."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import nearkin
from nearkin import InputError, OptionError, Vectorizer, compare, dedup, pairs, search
from nearkin.runtime import threads

TEXTS = ["oak desk", "pine bed", None, "Oak desk!"]
CUSTOMERS = [
    {"name": "Ann Lee", "address": "4 Mill Street"},
    {"name": "Ann Lee", "address": "9 Quay Road"},
]


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        iter,
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda texts: pd.Series(texts, dtype="string", index=[9, 8, 7, 6]),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pa.array(texts).dictionary_encode(),
        lambda texts: pa.chunked_array([texts[:1], texts[1:]]),
        lambda texts: [{"Text": text, "n": 1} for text in texts],
        lambda texts: {"text": texts},
        lambda texts: pd.DataFrame({"n": 1, "text": texts}),
        lambda texts: pl.DataFrame({"title": texts, "text": ""}),
        lambda texts: pl.LazyFrame({"text": texts}),
        lambda texts: pa.table({"text": texts}),
    ],
)
def test_every_form_of_source(form):
    assert list(dedup(form(TEXTS))) == [(3, 0, 1)]


def test_ids_keep_their_type():
    frame = pd.DataFrame({"ID": [7, 8, 9, 10], "text": TEXTS})
    assert list(dedup(frame)) == [(10, 7, 1)]
    assert list(dedup(dict(zip("abcd", TEXTS, strict=True)))) == [("d", "a", 1)]


def test_a_string_is_never_opened(write):
    write("a.txt", "oak desk")
    write("b.txt", "oak desk")
    with pytest.raises(InputError, match=r"pathlib\.Path"):
        pairs("a.txt")
    for call in (
        lambda **o: pairs(["a.txt", "b.txt"], **o),
        lambda **o: compare("a.txt", "b.txt", **o),
    ):
        with pytest.raises(InputError, match="text=True"):
            call()
        call(text=True)
    assert compare(Path("a.txt"), "oak desk").score == 1
    assert list(pairs([Path("a.txt"), Path("b.txt")])) == [("a.txt", "b.txt", 1)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.array([[1, np.nan]]), "row 0 .* NaN"),
        (sparse.csr_matrix([[0, 0], [0, np.inf]]), "row 1 .* infinity"),
        (np.ones(3), "one row for each document"),
        ([[1, 2], [1]], "differ in length"),
        (["oak", {"text": "oak"}], "Item 1"),
        (None, "cannot be None"),
        ([{"id": 1, "text": "a"}, {"id": "1", "text": "b"}], "row 0 .* and on row 1"),
        ([{"id": 1, "text": "a"}, {"text": "b"}], "row 1 has no id"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(InputError, match=message):
        pairs(source)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 80}, "from 0 to 1, not 80"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"k": 0}, "at least 1"),
        ({"k": 2.5}, "whole number"),
        ({"by": "vibes"}, "one of topic"),
        ({"treshold": 1}, "no option 'treshold'"),
        ({"stop_words": "english"}, "list of words"),
        ({"language": "elvish"}, "Unknown language"),
        ({"min_df": 3, "max_df": 2}, "no term is left"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(OptionError, match=message):
        pairs(["oak"], **options)


def test_text_options_are_refused_for_ready_vectors():
    with pytest.raises(OptionError, match="--idf applies to texts"):
        pairs(np.eye(2), idf=True)


def test_overrides(write):
    assert compare("walking", "walks").score == 1
    assert compare("walking", "walks", stem=False).score == 0
    assert compare("walking", "walks", by="counts", stem=True).score == 1
    assert compare("the fox", "the hen", stop_words="none").score == 0.5
    assert compare("the fox", "the hen", stop_words=write("stop.txt", "FOX\nhen")).score == 1


def test_dedup_never_guesses_among_columns(notices):
    with pytest.raises(InputError, match=r"--column.*'name', 'address'"):
        dedup(CUSTOMERS)
    assert not dedup(CUSTOMERS, column=["name", "address"])
    assert len(dedup(CUSTOMERS, column="name")) == 1


def test_weighted_columns():
    [pair] = pairs(CUSTOMERS, column=["name:3", "address"], explain=True)
    assert pair.score == 0.75
    assert pair.terms == [("name:ann", 0.375), ("name:lee", 0.375)]
    assert [hit.id for hit in search(CUSTOMERS, "quay", column=["name", "address"])] == [1]


def test_vector_columns():
    rows = [{"x": 5, "y": 1, "both": [5, 1]}, {"x": 2, "y": 8, "both": [2, 8]}]
    for named in ("x,y", ["x", "y"], "both"):
        assert list(pairs(rows, vectors=named, threshold=0)) == [(0, 1, 0.428086)]
    assert search(rows, [1, 4], vectors="x,y", explain=True)[0].terms[0].term == "y"


def test_like_and_unlike():
    source = ["jaguar car engine", "jaguar jungle cat", "car engine oil", "jungle cat", "jaguar"]
    assert [hit.id for hit in search(source, like=4)] == [0, 1]
    assert [hit.id for hit in search(source, like=["4"], unlike=2)] == [1]
    assert [hit.id for hit in search(source, like=[2, 3])] == [1, 0]
    with pytest.raises(InputError, match="No document has the id 9"):
        search(source, like=9)
    with pytest.raises(OptionError, match="exactly one"):
        search(source, "cat", like=1)


def test_many_queries():
    found = search(CUSTOMERS, queries={"q": "quay", "m": "mill", "z": "zebra"}, column="address")
    assert [(row.query, row.rank, row.id) for row in found] == [("q", 1, 1), ("m", 1, 0)]


def test_a_result_converts():
    result = pairs(TEXTS, explain=True)
    terms = [{"term": "oak", "share": 0.5}, {"term": "desk", "share": 0.5}]
    rows = [{"left": 0, "right": 3, "score": 1, "terms": terms}]
    assert result.to_arrow().to_pylist() == result.to_polars().to_dicts() == rows
    assert result.to_pandas().to_dict("records") == rows
    assert pickle.loads(pickle.dumps(result[-1])).terms[0].term == "oak"
    assert (
        list(pairs([]).to_pandas()) == pairs([]).to_polars().columns == ["left", "right", "score"]
    )


def test_a_result_shows_text_as_text():
    result = pairs(["<b>oak</b> \x1b[2J\u202e desk"] * 8)
    assert "&lt;b&gt;oak" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
    assert all(map(str.isprintable, repr(result).splitlines()))
    assert repr(result).endswith("and 8 more")


def test_the_saved_matrix_loads_in_scipy_and_in_nearkin(folder):
    source = {"a": "red fox", "b": "red hen", "c": ""}
    nearkin.vectors(source, by="counts").save("v.npz")
    assert np.load("v.npz")["terms"].tolist() == ["fox", "hen", "red"]
    assert (sparse.load_npz("v.npz").toarray() > 0).tolist() == [[1, 0, 1], [0, 1, 1], [0, 0, 0]]
    assert list(pairs(Path("v.npz"))) == [("a", "b", 0.5)]


@pytest.mark.parametrize("by", ["topic", "wording", "spelling", "counts"])
def test_vectorizer_gives_the_verbs_scores(by):
    texts = ["the red foxes", "a red hen", "fox and hen 北京", "the"]
    vectorizer = pickle.loads(pickle.dumps(Vectorizer(by=by).fit(texts)))
    matrix = vectorizer.transform(texts)
    assert (matrix != Vectorizer(by=by).fit_transform(texts)).nnz == 0
    for left, right, score in pairs(texts, by=by, threshold=0):
        assert matrix[left].multiply(matrix[right]).sum() == pytest.approx(score, abs=1e-6)
    names = vectorizer.get_feature_names_out()[matrix[1].indices]
    assert set(names) == {term for term, _ in nearkin.vectors(texts, by=by, k=99)[1].terms}


def test_vectorizer_ignores_unseen_terms():
    vectorizer = Vectorizer().fit(["garden hose", "knife"])
    assert vectorizer.transform(["hose lawsuit", "zebra"]).sum(axis=1).tolist() == [[1], [0]]
    with pytest.raises(NotFittedError):
        Vectorizer().transform(["hose"])
    with pytest.raises(ValueError, match="--tf must be"):
        Vectorizer(tf="binary").fit(["hose"])


@pytest.mark.usefixtures("compiled")
def test_vectorizer_columns_do_not_depend_on_threads(monkeypatch):
    monkeypatch.setattr(threads, "_SMALLEST_SHARE", 1)
    texts = [f"w{i % 7} w{i % 11} w{i}" for i in range(50)]
    one, four = (Vectorizer(by="wording", threads=n).fit_transform(texts) for n in (1, 4))
    assert (one != four).nnz == 0


def test_vectorizer_in_a_grid_search():
    texts, labels = ["red apple", "green apples", "red brick", "grey bricks"] * 2, [0, 0, 1, 1] * 2
    pipeline = make_pipeline(clone(Vectorizer()), KNeighborsClassifier(1))
    grid = GridSearchCV(pipeline, {"vectorizer__by": ["topic", "spelling"]}, cv=2)
    assert grid.fit(texts, labels).predict(["an apple", "a brick"]).tolist() == [0, 1]


def test_a_dict_of_series_is_columns():
    assert list(dedup({"text": pd.Series(TEXTS)})) == [(3, 0, 1)]


def test_like_and_unlike_that_cancel_find_nothing():
    assert not search(
        np.array([[1, 2, 3], [0.1, 0.2, 0.3], *np.eye(3), *-np.eye(3)]), like=0, unlike=1
    )


def test_numpy_scalars_are_options():
    assert not pairs(["red fox", "red hen"], threshold=np.float16(0.9), idf=np.False_)


def test_a_pickle_does_not_hold_words_under_min_df():
    vectorizer = Vectorizer(by="wording", min_df=2).fit(["red fox secret", "red fox"])
    assert b"secret" not in pickle.dumps(vectorizer)
    assert sorted(vectorizer.get_feature_names_out()) == ["fox", "red", "red fox"]
