"""How alike two things are, and why."""

import math
import os
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple, Unpack

import numpy as np

from nearkin.errors import InputError, OptionError
from nearkin.join.scores import MILLION, millionths
from nearkin.neural.encoding import Encoder
from nearkin.options import FLAG, SOURCE, Explain, Ignore, Option, Options, Source, verb
from nearkin.results import reports, saving, views
from nearkin.results.result import Drawn, Passage, Share
from nearkin.runtime import feedback
from nearkin.sources import numbers as number_sources
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.sources.files import endings
from nearkin.sources.images import ImageText, as_document
from nearkin.sources.loading import load_text
from nearkin.sources.objects import refuse_file_names
from nearkin.sources.tables import printable
from nearkin.store.loading import load
from nearkin.tasks.evidence import heaviest, products
from nearkin.tasks.passages import locator, phrases_of
from nearkin.text.terms import TermRules
from nearkin.weights.matrices import DenseVectors, unit_vectors
from nearkin.weights.space import Space, embed


class Component(NamedTuple):
    """A term's weight in each of the two vectors, before they are scaled to unit length."""

    term: str
    a: float
    b: float


class _Fields(NamedTuple):
    score: float  #: the cosine
    angle: float  #: in degrees
    terms: list[Share]  #: what the two share, largest first; the shares sum to the score
    vectors: list[Component]  #: side by side, the shared terms first
    passages: list[Passage]  #: by wording: where the two have the same words in the same order


class Comparison(_Fields):
    """One named row, which can be saved like any result."""

    fields, endings = _Fields._fields, Drawn.endings
    #: What was compared, by which rules, and the files that were read.
    _pair: Documents
    _rules: TermRules | None
    _inputs: list[str]

    def records(self) -> Iterator[dict[str, Any]]:
        lists = {name: getattr(self, name) for name in ("terms", "vectors", "passages")}
        yield self._asdict() | {name: [own._asdict() for own in lists[name]] for name in lists}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the row, or with the ending .html a report."""
        saving.check_target(path, self._inputs, self.endings)
        if endings(os.fspath(path))[0] in reports.ENDINGS:
            reports.save_report(path, self.view())
        else:
            saving.save(path, saving.Sheet(self._fields, self.records(), report=True))

    def view(self) -> views.View:
        """What the page needs to draw it. Any two texts have their passages marked."""
        pair, cards, shared = self._pair, views.Cards(), self.passages
        for card in cards.of(pair, (0, 1)):
            cards.terms[card] = {own.term for own in self.terms}
        if pair.fields and not pair.images and not (self._rules and self._rules.pairs):
            shared = locator(pair.fields[0].texts, phrases_of(pair, None, Reading()))(0, 1)
        passages, sides = [own[:4] for own in shared], cards.listed(rules=self._rules)
        about = {"score": self.score, "angle": self.angle, "terms": self.terms[: views.MOST_ROWS]}
        return {"kind": "compare", **about, "passages": passages, "cards": sides}


@verb
def compare(
    a: Any,
    b: Any,
    *,
    numbers: Annotated[bool, Option(FLAG, "", "take A and B as vectors, such as 5,1")] = False,
    corpus: Annotated[
        Source, Option(SOURCE, "SOURCE", "documents that tell rare terms from common ones")
    ] = None,
    ignore: Ignore = None,
    explain: Explain = False,
    **options: Unpack[Options],
) -> Comparison:
    """Score two texts, files or vectors against each other.

    A `str` is a text, a `pathlib.Path` is a file, and a sequence of numbers is a vector. Terms get
    no idf unless there is a `corpus`: two documents cannot tell rare from common. The result
    always holds its evidence; `explain` makes the command's table show all of it.

    >>> compare("we want to walk to town", "we want to walk to work", by="counts").score
    0.875
    >>> round(compare([5, 1], [2, 8]).angle, 1)
    64.7
    """
    reading, (a, b) = Reading.of(options), map(as_document, (a, b))
    files = [os.fspath(own) if isinstance(own, os.PathLike) else "" for own in (a, b)]
    if numbers or not all(isinstance(own, str | os.PathLike | None) for own in (a, b)):
        pair = _vectors(a, b)
    else:
        if not reading.text:
            refuse_file_names([a, b], "Pass pathlib.Path to read it, or text=True to use the name.")
        texts = [load_text(own, reading) if isinstance(own, os.PathLike) else own for own in (a, b)]
        if isinstance(texts[0], ImageText) != isinstance(texts[1], ImageText):
            raise InputError("An image cannot be compared with a text.")
        pair = load(texts, Reading(text=True))
        pair.ids = list(map(printable, files))
    worded = options.get("by") == "wording"
    if ignore is not None and not worded:
        raise OptionError(
            "--ignore leaves text out of the shared passages, which need --by wording."
        )
    if corpus is None and "dimensions" in options:
        raise OptionError("Two texts have no latent dimensions of their own. Give a --corpus.")
    if corpus is not None:
        if len(reading.columns) > 1:
            raise OptionError("compare takes one --column of its --corpus.")
        known = load(corpus, reading)
        space, read = embed(known, options, "topic", pair, named=True), known.paths
    else:
        neural = Encoder.of(options, {}, images=pair.images)
        own: Options = options if neural or pair.matrix is not None else {"idf": False, **options}
        space, read = embed(pair, own, "topic", named=True), []

    vectors = space.queries
    if isinstance(vectors, DenseVectors):  # terms that the corpus lacks have no dimension
        vectors = unit_vectors(vectors.values)
    for name, blank in zip("AB", vectors.blank, strict=True):
        if blank:
            lacks = "has no words" if pair.matrix is None else "is all zeros"
            feedback.notice(f"{name} {lacks}, so it matches nothing.")
    columns, shares = products(vectors.row(0), vectors.row(1))
    cosine = math.fsum(shares)
    score = int(millionths(cosine)) / MILLION
    angle = math.degrees(math.acos(score if abs(score) == 1 else cosine))
    [terms] = heaviest(space, [(columns, shares * (score / cosine if score else 1))], None, Share)
    shared = (
        locator(pair.fields[0].texts, phrases_of(pair, ignore, reading))(0, 1) if worded else []
    )
    result = Comparison(score, round(angle, 4), terms, _side_by_side(space), shared)
    result._pair, result._rules = pair, space.rules
    result._inputs = [*filter(None, files), *pair.paths, *read]
    return result


def _vectors(a: Any, b: Any) -> Documents:
    rows = [number_sources.vector(own) for own in (a, b)]
    if len(rows[0]) != len(rows[1]):
        raise InputError(
            f"Vectors of {len(rows[0])} and {len(rows[1])} numbers cannot be compared."
        )
    return load(np.array(rows), Reading())


def _side_by_side(space: Space) -> list[Component]:
    if space.opaque:
        return []
    assert space.weights
    assert space.names
    sides = [space.queries.row(row)[0] for row in (0, 1)]
    columns, firsts, places = np.unique(np.concatenate(sides), True, True)
    weights = np.zeros((2, len(columns)))
    for row, own in enumerate(np.split(places, [len(sides[0])])):
        weights[row, own] = space.weights(row)
    sizes = np.abs(weights)
    order = np.lexsort((firsts, -sizes.max(axis=0), -sizes.prod(axis=0)))
    names = space.names(columns[order].astype(np.int64))
    return list(map(Component, names, *weights[:, order].round(6).tolist()))
