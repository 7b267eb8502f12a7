"""Which label a document should have, going by examples."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Set, Sized
from typing import Annotated, Any, Unpack, get_args

import numpy as np

from nearkin import join
from nearkin.errors import InputError
from nearkin.join import Pairs
from nearkin.learning import labelling, linear
from nearkin.learning.labelling import Examples, HeldExamples, Method, Metric, Settings
from nearkin.learning.linear import Model
from nearkin.options import COUNT, FLAG, Kind, Option, Options, Source, one_of, verb
from nearkin.results.evaluation import Evaluation, Labelled
from nearkin.results.result import Example, Reference, Share
from nearkin.runtime import feedback, threads
from nearkin.runtime.arrays import Rows
from nearkin.runtime.keys import mix
from nearkin.sources import labels as label_sources
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.sources.labels import Labels
from nearkin.sources.texts import ListTexts
from nearkin.store import models
from nearkin.store.documents import StoredDocuments
from nearkin.store.loading import load
from nearkin.store.searching import Probe, postings_of
from nearkin.tasks.evidence import EXPLAINED_TERMS, heaviest
from nearkin.text.terms import TermRules
from nearkin.weights.matrices import Vectors
from nearkin.weights.parted_space import AnySpace, embed_at_any_size
from nearkin.weights.presets import inherited, portable
from nearkin.weights.space import Space, as_given, check_comparable, embed, note_blanks

FOLDS = 5
_EXPLAINED_EXAMPLES = 3
_LABEL = Kind(
    "a column's name, or a list of labels",
    lambda value: isinstance(value, Sized) and not isinstance(value, Mapping | Set),
    sent=str | list[str | int | None],
)


@verb
def classify(
    labelled: Source,
    new: Source = None,
    *,
    label: Annotated[
        Any, Option(_LABEL, "COL", "the column of labels (default: label, or else subfolder names)")
    ] = None,
    method: Annotated[
        Method | None,
        Option(
            one_of(*get_args(Method)),
            "NAME",
            "linear (the default, and the most accurate), knn (the nearest examples vote) or "
            "centroid (the nearest label's mean)",
        ),
    ] = None,
    k: Annotated[
        int | None, Option(COUNT, "K", "for knn: examples that vote (default: by their number)")
    ] = None,
    metric: Annotated[
        Metric, Option(one_of(*get_args(Metric)), "NAME", "for knn: cosine, euclidean or manhattan")
    ] = "cosine",
    explain: Annotated[
        bool, Option(FLAG, "", "add the nearest examples and the deciding terms")
    ] = False,
    **options: Unpack[Options],
) -> Labelled:
    """Give documents the labels of the examples that they are like.

    Rows have `id`, `label` and `score`. A document that shares nothing with the examples gets no
    label. Without `new`, the documents are those of `labelled` whose label is blank or `?`. If
    there are none, the examples are cross-validated, and the result is an `Evaluation`.

    >>> examples = [{"text": "red apple", "label": "fruit"}, {"text": "red brick", "label": "wall"}]
    >>> [row.label for row in classify(examples, ["green apples", "zebra"])]
    ['fruit', None]
    """
    settings = Settings(labelling.chosen_method(method, k, metric), k, metric, explain)
    aside = label if isinstance(label, str) else label_sources.USUAL_COLUMN
    reading = dataclasses.replace(Reading.of(options), aside=(aside,))
    documents = load(labelled, reading)
    asked = None if new is None else load(new, reading.like(documents.recorded))
    if asked is not None:
        check_comparable(documents, asked)
    job = _Job(documents, asked, label, settings, options)

    if asked is not None:
        labels, model = job.learned()
        rows = np.arange(len(asked))
    else:
        labels = job.labels
        rows = np.flatnonzero(labels.codes < 0)
        if not len(rows):
            return _cross_validate(job)
        labels, model = job.learned()
    if len(documents) and not labels.names:
        raise InputError("No example has a label: each is blank or ?. Label some of them.")
    columns, codes = job.label(labels, model, rows)
    if unknown := int((codes < 0).sum()):
        has = (
            "shares nothing with the examples, and has"
            if unknown == 1
            else "share nothing with the examples, and have"
        )
        feedback.notice(f"{feedback.counted(unknown, 'document')} {has} no label.")
    shown = {"id": Reference(asked or documents, rows), **columns}
    return Labelled(shown, documents, *filter(None, [asked]), rules=job.rules)


class _Job:
    """One call's examples and documents. An index's vectors are made only if there is need."""

    def __init__(
        self,
        documents: Documents,
        asked: Documents | None,
        label: Any,
        settings: Settings,
        options: Options,
    ) -> None:
        self.documents, self._asked, self._label = documents, asked, label
        self.settings, self._options = settings, options
        self.rules: TermRules | None = None  #: of the terms, once something has been labelled

    @functools.cached_property
    def labels(self) -> Labels:
        return label_sources.read_labels(self.documents, self._label)

    @functools.cached_property
    def _whole(self) -> AnySpace:
        """New documents may be in parts. The examples must fit in memory."""
        by_distance = self.settings.metric != "cosine"
        embedded = embed if by_distance or self._asked is None else embed_at_any_size
        named = self.settings.explain or by_distance
        space = embedded(self.documents, self._options, "topic", self._asked, named=named)
        note_blanks(space.source.blank, self.documents)
        return space

    @functools.cached_property
    def space(self) -> Space:
        whole = self._whole
        return whole if isinstance(whole, Space) else whole.held(np.zeros(0, np.int64))

    def fit(self, codes: Rows) -> Model:
        source, count = self.space.source, len(self.labels.names)
        keeps_zeros = self.settings.metric != "cosine" and not self.documents.fields
        known = codes if keeps_zeros else np.where(source.blank, -1, codes)
        return labelling.fit(self._held, known, count, self.settings.method)

    def learned(self) -> tuple[Labels, Model]:
        """An index's model is trained once for each state of its documents."""
        documents, label = self.documents, self._label
        if not isinstance(documents, StoredDocuments) or not isinstance(label, str | None):
            return self.labels, self.fit(self.labels.codes)

        def learn() -> models.Named:
            labels = self.labels
            arrays = {"samples": labels.samples, "depth": labels.depth, "given": labels.codes}
            return {
                name: np.asarray(own)
                for name, own in (arrays | self.fit(labels.codes)._asdict()).items()
            }

        terms = sorted(portable(inherited(self._options, "topic", documents.recorded)).items())
        recipe = linear.EDITION, self.settings.method, self.settings.metric, label, terms
        arrays = models.remembered(documents, ascii(recipe), learn)
        samples, depth = arrays["samples"], int(arrays["depth"])
        names = label_sources.names_at(documents.tables[0], samples, depth, label)
        parts: dict[str, Any] = {name: arrays[name] for name in Model._fields}
        model = Model(**parts)._replace(smoothing=float(arrays["smoothing"]))
        return Labels(arrays["given"], names, samples, depth), model

    def label(self, labels: Labels, model: Model, rows: Rows) -> tuple[dict[str, Any], Rows]:
        """The columns for these rows of the documents to label, and their labels' codes."""
        runs = [self._label_run(labels, model, *own) for own in self._runs(rows)]
        if len(runs) == 1:
            return runs[0]
        columns = {name: [cell for own, _ in runs for cell in own[name]] for name in runs[0][0]}
        return columns | {"score": np.array(columns["score"])}, np.concatenate(
            [own for _, own in runs]
        )

    def _label_run(
        self, labels: Labels, model: Model, examples: Examples, space: Space, rows: Rows
    ) -> tuple[dict[str, Any], Rows]:
        def unscaled() -> tuple[Any, Any]:
            source, asked = as_given(space, self.documents, self._asked)
            return source, asked[rows]

        self.rules = space.rules
        texts, explain = space.queries.take(rows), self.settings.explain
        codes, scores = np.full(len(rows), -1), np.zeros(len(rows))
        reasons: list[labelling.Entries] = []
        allowed = model.codes >= 0
        verdicts, near = labelling.judged(
            model, examples, texts, self.settings, unscaled, of_terms=bool(self.documents.fields)
        )
        for own in verdicts if allowed.any() else ():
            codes[own.rows], scores[own.rows] = own.codes, own.scores
            reasons += own.reasons or []
        columns: dict[str, Any] = {"label": labels.at(codes), "score": scores}
        if explain:
            if near is not None:
                reasons = _voted_terms(
                    examples, texts, near.take(model.codes[near.right] == codes[near.left])
                )
            near = (
                examples.nearest(texts, _EXPLAINED_EXAMPLES, 0, allowed) if near is None else near
            )
            columns["nearest"] = self._listed(near, labels, len(rows))
            reasons += [(np.zeros(0, np.int64), np.zeros(0))] * (len(rows) - len(reasons))
            columns["terms"] = heaviest(space, reasons, EXPLAINED_TERMS, Share)
        return columns, codes

    def _runs(self, rows: Rows) -> Iterator[tuple[Examples, Space, Rows]]:
        """The rows, as those of spaces that are in memory."""
        usable = self._asked and "space" not in vars(self) and self.settings.metric == "cosine"
        snapshot = postings_of(self.documents, self._options, "topic") if usable else None
        if snapshot and self._asked:
            probe = Probe(
                snapshot, ListTexts([]), self._asked.fields[0].texts, named=self.settings.explain
            )
            yield probe, probe.space, rows
        elif isinstance(whole := self._whole, Space) or not len(rows):
            yield self._held, self.space, rows
        else:
            for run in threads.cut(whole.queries.sizes[rows] + 1, whole.queries.most_entries):
                space = whole.held(rows[run])
                yield HeldExamples(space.source), space, np.arange(space.queries.height)

    @functools.cached_property
    def _held(self) -> HeldExamples:
        return HeldExamples(self.space.source)

    def _listed(self, near: Pairs, labels: Labels, height: int) -> list[list[Example]]:
        near = near.take(near.ranks() <= _EXPLAINED_EXAMPLES)
        ids, names = self.documents.ids_at(near.right).tolist(), labels.at(labels.codes[near.right])
        listed: list[list[Example]] = [[] for _ in range(height)]
        for row, example in zip(
            near.left.tolist(), map(Example, ids, names, near.scores.tolist()), strict=True
        ):
            listed[row].append(example)
        return listed


def _voted_terms(examples: Examples, texts: Vectors, voters: Pairs) -> list[labelling.Entries]:
    """What each term adds to the cosines of the examples that voted for the winner."""
    edges, reasons = np.searchsorted(voters.left, np.arange(texts.height + 1)), []
    for row in range(texts.height):
        columns, values = texts.row(row)
        holders = examples.holders(columns.astype(np.int64))
        offsets, rows, amounts = holders.packed()
        amounts = amounts * np.isin(rows, voters.right[edges[row] : edges[row + 1]])
        terms = np.repeat(np.arange(len(columns)), np.diff(offsets))
        shares = values * np.bincount(terms, amounts, len(columns))
        reasons.append((columns[shares > 1e-9], shares[shares > 1e-9]))
    return reasons


def _cross_validate(job: _Job) -> Evaluation:
    """Each fold has its share of every label. Copies stay together, or they would give it away."""
    labels, documents = job.labels, job.documents
    firsts = join.first_copies(job.space.source)
    leaders = np.flatnonzero(firsts == np.arange(len(firsts)))
    order = leaders[np.lexsort((mix(leaders.astype(np.uint64)), labels.codes[leaders]))]
    folds = np.zeros(len(firsts), np.int64)
    folds[order] = np.arange(len(order)) % FOLDS
    given, columns = np.full(len(firsts), -1), {"label": np.empty(0, object), "score": np.zeros(0)}
    for fold in range(min(FOLDS, len(order))):
        left_out = folds[firsts] == fold
        rows = np.flatnonzero(left_out)
        own, given[rows] = job.label(labels, job.fit(np.where(left_out, -1, labels.codes)), rows)
        for name, values in own.items():
            if fold == 0:
                columns[name] = np.empty(len(firsts), object if isinstance(values, list) else float)
            columns[name][rows] = np.fromiter(values, columns[name].dtype, len(rows))
    shown = {
        "id": Reference(documents, np.arange(len(documents))),
        **columns,
        "true": labels.at(labels.codes),
    }
    return Evaluation(shown, documents, labels.names, labels.codes, given, job.rules)
