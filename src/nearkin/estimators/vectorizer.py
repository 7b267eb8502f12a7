"""`Vectorizer`: nearkin's text vectors as a scikit-learn transformer."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearkin import options
from nearkin.options import By, FilePath, RunOptions, TermOptions, Tf
from nearkin.runtime import threads
from nearkin.runtime.keys import ABSENT, KeyTable
from nearkin.sources.objects import plain_texts
from nearkin.text.counting import TermNames, count_terms
from nearkin.text.words import Words
from nearkin.weights.presets import recipe
from nearkin.weights.weighting import Placed, Spelling, Vocabulary, column_names, row_lengths, weigh


class Vectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns texts into a SciPy CSR matrix of unit rows, whose dot products are nearkin's scores.

    The parameters are the verbs' options of the same names; `None` leaves a part of the preset
    `by` as it is. Like `TfidfVectorizer`, `transform` ignores terms that `fit` did not see.

    >>> vectorizer = Vectorizer(by="counts")
    >>> matrix = vectorizer.fit_transform(["red fox", "red hen"])
    >>> round(float(matrix[0].multiply(matrix[1]).sum()), 6)
    0.5
    >>> sorted(vectorizer.get_feature_names_out())
    ['fox', 'hen', 'red']

    After `fit`, `idf_` holds each column's idf (1 without idf), and `language_` the code of the
    language in use, if any.
    """

    def __init__(
        self,
        *,
        by: By = "topic",
        tf: Tf | None = None,
        idf: bool | None = None,
        stem: bool | None = None,
        stop_words: FilePath | Collection[str] | None = None,
        language: str | None = None,
        min_df: float | None = None,
        max_df: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.by = by
        self.tf = tf
        self.idf = idf
        self.stem = stem
        self.stop_words = stop_words
        self.language = language
        self.min_df = min_df
        self.max_df = max_df
        self.threads = threads

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        """Learn the terms of the texts `X`, and their weights."""
        self._fit(X)
        return self

    def fit_transform(self, X: Iterable[str], y: object = None) -> Any:
        """`fit` and `transform`, counting the texts once."""
        return self._matrix(self._fit(X))

    def transform(self, X: Iterable[str]) -> Any:
        """One row for each text. A text without a known term is all zeros."""
        return self._matrix(self._count(X))

    def unscaled(self, X: Iterable[str]) -> Any:
        """As `transform`, with each row at its own length."""
        blocks = self._count(X)
        lengths = row_lengths(blocks, self.idf_, self._recipe.weighting)
        return self._matrix(blocks).multiply(lengths[:, None]).tocsr()

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        """Each column's term."""
        check_is_fitted(self)
        return np.array(column_names(self._spellings, np.arange(len(self.idf_))), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _fit(self, X: Iterable[str]) -> list[Placed]:
        given = self.get_params()
        for name, annotation in (TermOptions.__annotations__ | RunOptions.__annotations__).items():
            if given.get(name) is not None:
                options.check(name, annotation.__metadata__[0], given[name])
        texts, vocabulary = plain_texts(X), Vocabulary(named=True)
        with threads.limit(self.threads):
            self._recipe = recipe(cast(TermOptions, given), "topic", texts)
            blocks = [vocabulary.add(block) for block in count_terms(texts, self._recipe.terms)]
        factors, keys = vocabulary.factors(self._recipe.weighting), vocabulary.table.keys

        # In the order of their keys, the columns depend on neither threads nor the texts' order.
        kept = np.flatnonzero(factors)
        kept = kept[np.argsort(keys[kept])]
        final = np.full(len(keys) + 1, ABSENT)
        final[kept] = np.arange(len(kept))
        for block in blocks:  # in place, since the spellings share these arrays
            block.columns[:] = final.take(block.columns, mode="clip")
        self._table = KeyTable(len(kept))
        self._table.add(keys[kept])
        self._spellings = vocabulary.spellings
        if len(kept) < len(keys):  # a pickle must not hold the rare words that `min_df` removed
            columns = np.arange(len(kept), dtype=np.uint32)
            words = Words.from_strings(column_names(self._spellings, columns))
            self._spellings = [Spelling(TermNames(words, keys[:0].copy()), columns)]
        self.idf_, self.language_ = factors[kept], self._recipe.language
        return blocks

    def _count(self, X: Iterable[str]) -> list[Placed]:
        check_is_fitted(self)
        with threads.limit(self.threads):
            blocks = count_terms(plain_texts(X), self._recipe.terms)
            return [Placed.of(own, self._table.find(own.keys)) for own in blocks]

    def _matrix(self, blocks: list[Placed]) -> Any:
        with threads.limit(self.threads):
            return weigh(blocks, self.idf_, self._recipe.weighting).to_scipy()
