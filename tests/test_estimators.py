"""`Vectorizer` and `Classifier` among scikit-learn's tools."""

import pickle

import corpora
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from nearkin import Classifier, OptionError, Vectorizer, classify

WAYS = [{}, {"method": "knn"}, {"method": "centroid"}, {"metric": "euclidean"}]
TEXTS, CODES = corpora.on_subjects(45, 3)

each_way = pytest.mark.parametrize("way", WAYS, ids=str)


@estimator_checks.parametrize_with_checks([Classifier(**way) for way in WAYS])
def test_scikit_learn_s_checks(estimator, check, compiled):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_valid_tag_types,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
    ],
)
def test_the_checks_that_need_no_numbers(check):
    check("Vectorizer", Vectorizer())


@each_way
def test_the_classifier_labels_as_classify_does(way):
    texts, codes = corpora.on_subjects(60, 3, own_words=2, other_words=5)
    new = [*(text[: 6 * (1 + row % 7)] for row, text in enumerate(texts[40:])), "zebra", ""]
    texts[0] = ""
    fitted = clone(Classifier(no_label=-1, **way)).fit(texts[:40], codes[:40])
    fitted, expected = (
        pickle.loads(pickle.dumps(fitted)),
        classify(texts[:40], new, label=codes[:40], **way),
    )
    assert fitted.predict(new).tolist() == [-1 if r.label is None else r.label for r in expected]
    chances = fitted.predict_proba(new)
    assert chances.sum(axis=1) == pytest.approx(1)
    assert chances[-1] == pytest.approx(np.bincount(codes[:40]) / 40)


@pytest.mark.parametrize("form", [tuple, np.array, pd.Series, pd.DataFrame])
def test_texts_in_any_container(form):
    fitted = Classifier().fit(form(["", "apple", "brick", "wall"]), ["b", "a", "b", "b"])
    assert fitted.predict(form(["apples", "zebra"])).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("classes", "no_label"), [([1, 2], "?"), (["a", "b"], -1), (["a", "b"], "none")]
)
def test_no_label_leaves_the_classes_as_they_are(classes, no_label):
    fitted = Classifier(no_label=no_label).fit(["apple", "brick"], classes)
    assert fitted.predict(["apple", "zebra"]).tolist() == [classes[0], no_label]


@each_way
def test_a_pipeline_in_a_grid_search(way, compiled):
    pipeline = make_pipeline(Vectorizer(), Classifier(**way))
    search = GridSearchCV(pipeline, {"vectorizer__idf": [True, False]}, cv=3, error_score="raise")
    assert search.fit(TEXTS, CODES).best_score_ > 0.85
    assert pickle.loads(pickle.dumps(search)).predict(TEXTS[:3]).tolist() == CODES[:3]


def test_a_grid_may_cross_methods_with_k(compiled):
    grid = {"method": ["linear", "knn", "centroid"], "k": [1, 3], "by": ["topic", "counts"]}
    search = GridSearchCV(Classifier(), grid, cv=2, error_score="raise").fit(TEXTS, CODES)
    assert search.cv_results_["mean_test_score"].min() > 0.8


@pytest.mark.parametrize("bad", [{"method": "forest"}, {"k": 0}, {"metric": "l7"}, {"by": "mood"}])
def test_a_bad_parameter(bad):
    with pytest.raises(OptionError, match=str(*bad.values())):
        Classifier(**bad).fit(TEXTS, CODES)
