"""How often given labels are the true ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from nearkin.results import display
from nearkin.results.result import Result
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Rows
from nearkin.sources.documents import Documents

#: With more labels than this, the report lists the commonest mistakes in place of the table.
_TABLED_LABELS = 20


class Evaluation(Result):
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
    ) -> None:
        super().__init__(columns, documents)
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
