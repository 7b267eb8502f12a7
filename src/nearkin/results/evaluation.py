"""The labels that documents were given, and how often those are the true ones."""

from __future__ import annotations

import collections
from typing import Any

import numpy as np

from nearkin.results import display, views
from nearkin.results.result import Columns, Drawn, Result
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Rows
from nearkin.sources.documents import Documents
from nearkin.text.terms import TermRules

#: With more labels than this, the report lists the commonest mistakes in place of the table.
_TABLED_LABELS = 20
_SHOWN_CHARACTERS = 2000


class Labelled(Drawn):
    """Each document's label."""

    def __init__(
        self, columns: Columns, examples: Documents, *others: Documents, rules: TermRules | None
    ) -> None:
        super().__init__(columns, examples, *others, rules=rules)
        self._examples = examples

    def view(self) -> views.View:
        """With the nearest examples and the deciding terms, if they were asked for."""
        cards = views.Cards()
        rows = self._carded(self._notable_first()[: views.MOST_ROWS], cards)
        nearest = [example for row in rows for example in row.get("nearest", ())]
        found = self._examples.find([str(own["id"]) for own in nearest])
        for example in nearest:
            [example["id"]] = cards.of(self._examples, [found.get(str(example["id"]), -1)])
        return {
            "kind": "classify",
            "total": len(self),
            "counts": collections.Counter(self._columns["label"].tolist()).most_common(),
            "rows": rows,
            "cards": cards.listed(_SHOWN_CHARACTERS, self._rules),
        }

    def _notable_first(self) -> Rows:
        return np.arange(len(self))


class Evaluation(Labelled):
    """The label that each example gets when it is left out, beside its `true` one.

    `accuracy` is the share that is right. `labels` has each `label`'s `examples`, `precision` and
    `recall`. `confusion` has the `count` of each `true` label that was given each `label`.
    """

    def __init__(
        self,
        columns: dict[str, Any],
        documents: Documents,
        names: list[Any],
        true: Rows,
        given: Rows,
        rules: TermRules | None,
    ) -> None:
        super().__init__(columns, documents, rules=rules)
        self.accuracy = float((true == given).mean()) if len(true) else 0.0
        examples, right = (
            np.bincount(own, minlength=len(names)) for own in (true, true[true == given])
        )
        claimed = np.bincount(given[given >= 0], minlength=len(names))
        self.labels = Result(
            {
                "label": names,
                "examples": examples,
                "precision": (right / np.maximum(claimed, 1)).round(6),
                "recall": (right / np.maximum(examples, 1)).round(6),
            }
        )
        self._names = [*names, None]
        cells = true * len(self._names) + given % len(self._names)
        cells, self._counts = np.unique(cells, return_counts=True)
        self._true, self._given = np.divmod(cells, len(self._names))
        self.confusion = self._confused(np.arange(len(cells)))

    def table(self, most: int | None = None, width: int = 120) -> str:
        """The accuracy, each label's figures, and the confusion table."""
        examples = feedback.counted(len(self), "example")
        headline = f"accuracy {self.accuracy:.1%} on {examples}, cross-validated"
        if len(self.labels) > _TABLED_LABELS:
            wrong = np.flatnonzero(self._true != self._given)
            worst = wrong[np.argsort(-self._counts[wrong], kind="stable")]
            confusion = (
                f"commonest confusions\n{self._confused(worst).table(_TABLED_LABELS, width)}"
            )
        else:
            confusion = f"confusion: a row for each true label\n{self._grid(width)}"
        return f"{headline}\n\n{self.labels.table(most, width)}\n\n{confusion}"

    def view(self) -> views.View:
        tables = {name: list(getattr(self, name).records()) for name in ("labels", "confusion")}
        return super().view() | {"accuracy": self.accuracy, **tables}

    def _notable_first(self) -> Rows:
        return np.argsort(self._columns["label"] == self._columns["true"], kind="stable")

    def _repr_html_(self) -> str:
        return display.html_text(self.table())

    def _confused(self, which: Rows) -> Result:
        true, given = (
            [self._names[own] for own in codes[which]] for codes in (self._true, self._given)
        )
        return Result({"true": true, "label": given, "count": self._counts[which]})

    def _grid(self, width: int) -> str:
        labels = len(self.labels)
        grid = np.zeros((labels, labels + 1), np.int64)
        grid[self._true, self._given] = self._counts
        headings = [display.harmless(str(name)) for name in self._names[:-1]]
        rows = headings
        if sum(map(len, headings)) + max(map(len, headings), default=0) + 2 * labels > width:
            rows = [f"{number:2} {name}" for number, name in enumerate(headings, 1)]
            headings = [str(number) for number in range(1, labels + 1)]
        headings = headings + ["none"] * bool(grid[:, -1].any())
        columns = [
            display.Column(own, list(map(str, grid[:, i])), numeric=True)
            for i, own in enumerate(headings)
        ]
        return display.text_table([display.Column("", rows), *columns], labels, width)
