"""`Classifier`: `classify` as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin import options
from nearkin.estimators.vectorizer import Vectorizer
from nearkin.learning import labelling
from nearkin.learning.labelling import HeldExamples, Method, Metric
from nearkin.options import By, FilePath, TermOptions, Tf
from nearkin.runtime import threads
from nearkin.runtime.arrays import Floats
from nearkin.sources.tables import as_text
from nearkin.tasks.classify import classify
from nearkin.weights.matrices import unit_vectors
from nearkin.weights.presets import refuse_for_vectors


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Labels texts, or the rows of a matrix, as `classify` does.

    The parameters are `classify`'s options of the same names. scikit-learn's scorers need a class
    for every row, so one that shares nothing with the examples gets the commonest, unless
    `no_label` gives another value. Its `predict_proba` is the classes' shares of the examples.

    >>> classifier = Classifier(no_label="?").fit(["red apple", "red brick"], ["fruit", "wall"])
    >>> classifier.predict(["green apples", "zebra"]).tolist()
    ['fruit', '?']
    """

    def __init__(
        self,
        *,
        method: Method | None = None,
        k: int | None = None,
        metric: Metric = "cosine",
        no_label: Any = None,
        by: By | None = None,
        tf: Tf | None = None,
        idf: bool | None = None,
        stem: bool | None = None,
        stop_words: FilePath | Collection[str] | None = None,
        language: str | None = None,
        min_df: float | None = None,
        max_df: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.method = method
        self.k = k
        self.metric = metric
        self.no_label = no_label
        self.by = by
        self.tf = tf
        self.idf = idf
        self.stem = stem
        self.stop_words = stop_words
        self.language = language
        self.min_df = min_df
        self.max_df = max_df
        self.threads = threads

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the examples `X` and their labels. `k` and `metric` matter only to `knn`."""
        given = self.get_params()
        for name, declared in options.declared_options(classify).items():
            if given.get(name) is not None:
                options.check(name, declared.option, given[name])
        self._method = self.method or labelling.chosen_method(None, self.k, self.metric)
        terms: Any = {
            name: given[name] for name in TermOptions.__annotations__ if given.get(name) is not None
        }
        self._vectorizer = None
        if _are_texts(X):
            self._vectorizer = Vectorizer(**terms, threads=self.threads)
            own = self._vectorizer
            X = own.fit(X).unscaled(X) if self._by_distance else own.fit_transform(X)
        else:
            refuse_for_vectors(terms)
        X, y = validate_data(
            self,
            X,
            y,
            accept_sparse="csr",
            dtype=np.float64,
            ensure_min_features=int(not self._vectorizer),
        )
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._shares = np.bincount(codes) / len(codes)
        with threads.limit(self.threads):
            vectors = unit_vectors(X)
            self._examples = HeldExamples(vectors)
            self._given = X if self._by_distance else None
            keeps_zeros = self._by_distance and not self._vectorizer
            codes = codes if keeps_zeros else np.where(vectors.blank, -1, codes)
            self._model = labelling.fit(self._examples, codes, len(self.classes_), self._method)
        if self._vectorizer:
            del self.n_features_in_  # a text has no number of features
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        strengths = self._strengths(X)
        known = strengths.any(axis=1)
        labels = self.classes_[np.where(known, strengths.argmax(axis=1), self._shares.argmax())]
        if self.no_label is None:
            return labels
        if isinstance(self.no_label, str) != (labels.dtype.kind == "U"):
            labels = labels.astype(object)
        return np.where(known, labels, np.array(self.no_label))

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the evidence: chances for `linear`, votes for `knn`, and cosines
        for `centroid`."""
        strengths = self._strengths(X)
        strengths[~strengths.any(axis=1)] = self._shares
        return strengths / strengths.sum(axis=1, keepdims=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _by_distance(self) -> bool:
        return self._method == "knn" and self.metric != "cosine"

    def _strengths(self, X: Any) -> Floats:
        check_is_fitted(self)
        if not self._vectorizer:
            X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        with threads.limit(self.threads):
            if vectorizer := self._vectorizer:
                X = vectorizer.unscaled(X) if self._by_distance else vectorizer.transform(X)
            verdicts, _ = labelling.judged(
                self._model,
                self._examples,
                unit_vectors(X),
                labelling.Settings(self._method, self.k, self.metric),
                lambda: (self._given, X),
                of_terms=bool(vectorizer),
            )
            return np.concatenate(
                [np.zeros((0, len(self.classes_))), *(own.strengths for own in verdicts)]
            )


def _are_texts(X: Any) -> bool:
    """Judged by the first item that is not blank, of a list or of a single column."""
    if (
        hasattr(X, "tocsr")
        or not hasattr(X, "__len__")
        or getattr(X, "shape", (0, 1))[1:] not in ((), (1,))
    ):
        return False
    items = X if isinstance(X, list | tuple) else np.asarray(X).ravel()
    return isinstance(next((own for own in items if as_text(own)), None), str)
