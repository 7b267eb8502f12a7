"""What `classify` says: the rules in docs/classify.md."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import corpora
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics

import nearkin
from nearkin import InputError, OptionError, classify
from nearkin.learning import labelling, linear, svm
from nearkin.store import models

EXAMPLES = Path(__file__).parents[1] / "examples"
SHOP = [{"text": "red apple", "label": "fruit"}, {"text": "red brick", "label": "wall"}]
NEW = [*corpora.on_subjects(12, 3, seed=1, own_words=2)[0], "zebra", ""]

each_method = pytest.mark.parametrize("method", ["linear", "knn", "centroid"])
each_way = pytest.mark.parametrize(
    "way",
    [{"method": own} for own in ("linear", "knn", "centroid")] + [{"metric": "manhattan"}],
    ids=str,
)


def labels(result):
    return [row.label for row in result]


@each_way
def test_a_text_that_shares_nothing_gets_no_label(way, notices):
    found = classify(SHOP, ["zebra", "green apples", None, "bricks"], **way)
    assert labels(found) == [None, "fruit", None, "wall"]
    assert [row.score > 0 for row in found] == [False, True, False, True]
    assert "2 documents share nothing" in notices()


@each_way
@pytest.mark.parametrize("explain", [False, True])
def test_tiny_inputs(way, explain):
    def given(texts, new=None):
        return labels(classify(texts, new, label=["a"] * len(texts), explain=explain, **way))

    assert given([]) == given([], []) == given(["solo"], []) == []
    assert given([], ["solo"]) == given(["solo"]) == given([""], ["solo"]) == [None]
    assert given(["same", "same"]) == given(["", ""]) == [None, None]
    assert given(["solo"], ["solo"]) == given(["same", "same"], ["same"]) == ["a"]


@pytest.mark.parametrize(
    ("metric", "label"),
    [("cosine", "informatics"), ("euclidean", "mathematics"), ("manhattan", "mathematics")],
)
def test_the_angle_and_the_distances_disagree(metric, label):
    found = classify(EXAMPLES / "points.csv", vectors=["x", "y"], k=1, metric=metric)
    assert list(found) == [("13", label, 1)]


@each_way
def test_rows_marked_blank_are_labelled(way):
    texts = ["red apple", "apples", "red brick", "bricks", "apple pie", "zebra"]
    found = classify(texts, label=["fruit", "?", "wall", None, " ", np.nan], **way)
    assert [row[:2] for row in found] == [(1, "fruit"), (3, "wall"), (4, "fruit"), (5, None)]


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pa.array])
@pytest.mark.parametrize("names", [[0, 7], [False, True], [0.5, 1.5], ["007", "7"]], ids=str)
def test_labels_keep_their_type(form, names):
    found = labels(classify(["apple", "brick"], ["apple", "brick"], label=form(names)))
    assert [(type(own), own) for own in found] == [(type(own), own) for own in names]


def test_a_label_takes_its_commonest_spelling():
    given = ["SOFT  FRUIT", "Soft fruit ", "Soft fruit", "wall"]
    found = classify(["apple", "pear", "plum", "brick"], ["apple"], label=given)
    assert labels(found) == ["Soft fruit"]


@pytest.mark.parametrize("stored", [False, True])
def test_labels_from_subfolders(stored, write):
    write("all/en/fruit/old/a.txt", "red apple"), write("all/en/wall/b.txt", "red brick")
    write("all/en/loose.txt", "apples")
    nearkin.add("index", Path("all"))
    source = Path("index" if stored else "all")
    assert [(Path(row.id).name, row.label) for row in classify(source)] == [("loose.txt", "fruit")]
    assert labels(classify(source, ["bricks"])) == ["wall"]


def test_the_label_column_is_never_the_text(write):
    table = write(
        "a.csv", "Kind,words\nsoft ripe orchard fruit,apple\nhard old garden wall,brick\n"
    )
    assert labels(classify(table, ["brick", "garden"], label="kind")) == [
        "hard old garden wall",
        None,
    ]


@pytest.mark.parametrize(
    ("examples", "options", "error", "said"),
    [
        (SHOP, {"label": "kind"}, InputError, "no column 'kind'"),
        (["apple"], {}, InputError, "--label"),
        (SHOP, {"label": ["a"]}, InputError, "1 label for 2 documents"),
        (SHOP, {"label": ["?", ""]}, InputError, "No example has a label"),
        (SHOP, {"label": [["a", "b"], "c"]}, InputError, "needs one"),
        (SHOP, {"method": "centroid", "k": 2}, OptionError, "--method knn"),
        (SHOP, {"method": "linear", "metric": "euclidean"}, OptionError, "--method knn"),
        (np.eye(2), {"label": [1, 2]}, InputError, "ready vectors"),
    ],
)
def test_refusals(examples, options, error, said):
    with pytest.raises(error, match=said):
        classify(examples, ["apple"], **options)


def test_the_limits(monkeypatch):
    assert list(map(labelling._usual_k, [0, 1, 100, 10**6])) == [1, 1, 5, 64]
    monkeypatch.setattr(linear, "LARGEST", 3)
    with pytest.raises(OptionError, match="--method knn"):
        classify(SHOP, ["apple"])


@each_way
@pytest.mark.parametrize("signed", [False, True])
def test_ready_vectors_dense_or_sparse(way, signed):
    rng, codes = np.random.default_rng(0), np.arange(36) % 3
    centres = np.array([[4, 0, 1], [-4, 0, 1], [0, -4, 1]]) if signed else 4 * np.eye(3)
    points = centres[codes] + rng.random((36, 3))
    for form in (np.asarray, np.float32, sparse.csr_matrix, sparse.coo_array):
        found = classify(
            form(points[:30]), form(points[30:]), label=codes[:30], explain=True, **way
        )
        assert labels(found) == codes[30:].tolist()


@each_way
def test_explain(way):
    rows = [*SHOP, {"text": "apple pie", "label": "fruit"}, {"text": "apple", "label": "?"}]
    new = ["red apples and zebras", "zebra"]
    found, none = classify(rows, new, explain=True, **way)
    assert [found[:3], none[:3]] == list(classify(rows, new, **way))
    assert found.nearest[0][:2] == (0, "fruit")
    assert {"appl"} <= {term for term, _ in found.terms} <= {"appl", "red"}
    assert 3 not in [own.id for own in found.nearest]
    assert all(share > 0 for _, share in found.terms)
    assert none.nearest == none.terms == []


def test_the_terms_of_knn_sum_to_its_voters_cosines():
    for row in classify(corpora.examples(30, 3), NEW[:-2], k=3, explain=True):
        voters = sum(own.score for own in row.nearest if own.label == row.label)
        assert sum(own.share for own in row.terms) == pytest.approx(voters, abs=1e-4)


@each_way
@pytest.mark.parametrize("subjects", [3, 21])
def test_cross_validation_has_scikit_learn_s_figures(way, subjects, compiled):
    rows = [*corpora.examples(84, subjects), {"id": "z", "text": "zebra", "label": "subject 0"}]
    found = classify(rows, **way)
    true, given = [row["label"] for row in rows], [own or "none" for own in labels(found)]
    names = [row.label for row in found.labels]
    assert ([row.true for row in found], given[-1]) == (true, "none")
    assert 0 < found.accuracy == metrics.accuracy_score(true, given) < 1
    precision, recall, _, examples = metrics.precision_recall_fscore_support(
        true, given, labels=names, zero_division=0
    )
    expected = np.column_stack([examples, precision, recall])
    np.testing.assert_allclose([row[1:] for row in found.labels], expected, atol=1e-6)
    table = metrics.confusion_matrix(true, given, labels=[*names, "none"])
    assert {(own.true, own.label): own[2] for own in found.confusion} == {
        (names[i], [*names, None][j]): table[i, j] for i, j in np.argwhere(table)
    }
    assert ("commonest confusions" in found.table()) == (subjects > 20)


@each_method
def test_a_copy_does_not_give_its_label_away(method):
    texts = ["apple", "brick", "cloud", "drum"] * 5
    assert labels(classify(texts, label=list("abab") * 5, method=method)) == [None] * 20


def test_the_command(command):
    status, out, said = command("classify", EXAMPLES / "sections.csv")
    assert (status, list(json.loads(out.splitlines()[0]))) == (0, ["id", "label", "score", "true"])
    assert all(word in said for word in ("accuracy", "precision", "recall", "confusion"))
    assert command("classify", EXAMPLES / "sections.csv", "--format", "table")[1] in said
    status, out, _ = command(
        "classify", EXAMPLES / "sections.csv", EXAMPLES / "news.csv", "--explain"
    )
    ferry, library = map(json.loads, out.splitlines()[:2])
    assert (status, ferry["id"], ferry["label"], library["label"]) == (0, "101", "travel", None)
    assert list(ferry["nearest"][0]) == ["id", "label", "score"]
    assert isinstance(ferry["nearest"][0]["id"], str)


@pytest.fixture
def trainings(monkeypatch, folder):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    calls, train = [], svm.train
    monkeypatch.setattr(svm, "train", lambda *given: calls.append(1) or train(*given))
    return calls


@each_way
@pytest.mark.parametrize("options", [{}, {"by": "wording"}, {"min_df": 6}], ids=str)
def test_an_index_gives_the_labels_of_its_documents(way, options, folder, compiled):
    rows = corpora.examples(60, 3)
    rows[4]["label"], rows[5]["text"] = "?", ""
    with nearkin.Index("index", language="en", **options) as index:
        index.add(rows[:50]), index.add(rows[50:]), index.remove("e0", "e7", "e55")
        assert index.info().segments == 2
    rows = [row for row in rows if row["id"] not in ("e0", "e7", "e55")]
    for new in (NEW, NEW, None):
        expected = classify(rows, new, language="en", explain=True, **way, **options)
        found = classify(Path("index"), new, explain=True, **way)
        assert [(*row[:2], row.nearest) for row in found] == [
            (*row[:2], row.nearest) for row in expected
        ]
        assert [row.score for row in found] == pytest.approx([r.score for r in expected], abs=2e-6)


def test_an_index_is_trained_once_for_each_state(trainings, folder):
    def files():
        return {
            own: own.read_bytes() for own in Path("index").iterdir() if "sqlite-" not in own.name
        }

    nearkin.add("index", SHOP)
    before = files()
    with nearkin.Index("index") as index:
        assert (
            labels(classify(index, ["apples"])) == labels(classify(index, ["apple"])) == ["fruit"]
        )
    assert labels(classify(Path("index"), ["bricks"])) == ["wall"]
    assert (len(trainings), files()) == (1, before)
    [model] = folder.glob("cache/nearkin/models/*")
    assert not any(word in model.read_bytes() for word in (b"appl", b"fruit"))

    nearkin.add("index", [{"id": 0, "text": "red apple", "label": "food"}], replace=True)
    assert (labels(classify(Path("index"), ["apples"])), len(trainings)) == (["food"], 2)
    nearkin.remove("index", 0)
    assert (labels(classify(Path("index"), ["apples"])), len(trainings)) == ([None], 3)


def test_another_process_does_not_train_again(trainings):
    nearkin.add("index", SHOP)
    script = "import nearkin, pathlib; nearkin.classify(pathlib.Path('index'), ['red'])"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert (labels(classify(Path("index"), ["apples"])), trainings) == (["fruit"], [])


def test_a_model_goes_with_its_options_and_its_index(trainings):
    nearkin.add("index", [row | {"colour": row["text"][4:]} for row in SHOP])
    assert labels(classify(Path("index"), ["apples"])) == ["fruit"]
    assert labels(classify(Path("index"), ["apples"], label="colour")) == ["apple"]
    assert labels(classify(Path("index"), ["apples"], stem=False)) == [None]
    shutil.rmtree("index"), nearkin.add("index", SHOP[::-1])
    assert labels(classify(Path("index"), ["apples"])) == ["fruit"]


@pytest.mark.parametrize("harm", ["empty", "cut", "altered", "unwritable"])
def test_a_bad_cache_is_harmless(harm, trainings, folder):
    nearkin.add("index", SHOP)
    expected = list(classify(Path("index"), ["apples"]))
    [model] = folder.glob("cache/nearkin/models/*")
    content = bytearray(model.read_bytes())
    content[content.index(b"NUMPY", content.index(b"coefficients")) + 130] ^= 0x40
    model.write_bytes(content[: {"empty": 0, "cut": 500}.get(harm)])
    if harm == "unwritable":
        shutil.rmtree("cache"), Path("cache").touch()
    assert (list(classify(Path("index"), ["apples"])), len(trainings)) == (expected, 2)


def test_old_models_are_dropped(trainings, folder, monkeypatch):
    monkeypatch.setattr(models, "_MOST_FILES", 2)
    for name in "abcde":
        nearkin.add(name, SHOP), classify(Path(name), ["apples"])
    assert 2 <= len(list(folder.glob("cache/nearkin/models/*"))) <= 3
