"""What `dedup` gives at every threshold of a range, so that a page can follow a drag at once."""

from collections.abc import Iterator
from typing import Annotated, Unpack

import numpy as np

from nearkin import join
from nearkin.join import Pairs
from nearkin.join.scores import MILLION, least_score
from nearkin.options import SCORE, Option, Options, Source, verb
from nearkin.results.views import View
from nearkin.sources.columns import Reading
from nearkin.store.loading import load
from nearkin.tasks.dedup import DEFAULT_THRESHOLD, PAIRS_PER_ROW, duplicates
from nearkin.weights.matrices import Vectors
from nearkin.weights.space import embed

#: So many pairs are quick to go through for each step, however few the rows.
FEW_PAIRS = 1 << 20
_COARSE_STEP = 5


@verb
def sweep(
    source: Source,
    *,
    lowest: Annotated[float, Option(SCORE, "T", "the lowest threshold")] = 0.7,
    **options: Unpack[Options],
) -> View:
    """Each of `rows` has a duplicate and its kept document, as places in `ids`; their score; and
    the first and last of the `steps` at which that holds. A step is a threshold in hundredths."""
    documents = load(source, Reading.of(options, guess=False))
    vectors = embed(documents, options, "wording").source
    steps: list[int] = []
    # By document: what it is now a duplicate of, with which score, and from which step on.
    kept, scores, since = np.full((3, len(documents)), -1)
    ended = []

    def end(rows: np.ndarray) -> None:
        rows = rows[kept[rows] >= 0]
        last = np.full(len(rows), steps[-1] if steps else 0)
        ended.append(np.column_stack([rows, kept[rows], scores[rows], since[rows], last]))

    for step, found in _at_each_step(vectors, round(lowest * 100)):
        now = np.full(len(documents), -1)
        now[found.left] = found.right
        changed = np.flatnonzero(now != kept)
        end(changed)
        kept, scores[found.left], since[changed] = now, found.millionths, step
        steps.append(step)
    end(np.arange(len(documents)))

    rows = np.concatenate(ended)
    named, places = np.unique(rows[:, :2], return_inverse=True)
    return {
        "documents": len(documents),
        "default": round(DEFAULT_THRESHOLD * 100),
        "steps": steps,
        "ids": list(map(str, documents.ids_at(named).tolist())),
        "rows": [
            (*pair, score / MILLION, first, last)
            for pair, (score, first, last) in zip(
                places.reshape(-1, 2).tolist(), rows[:, 2:].tolist(), strict=True
            )
        ],
    }


def _at_each_step(vectors: Vectors, lowest: int) -> Iterator[tuple[int, Pairs]]:
    """One join serves all steps, unless it has too many pairs. Then fewer steps have one each."""
    try:
        links = join.above(vectors, None, lowest / 100, PAIRS_PER_ROW * vectors.height + FEW_PAIRS)
    except join.TooManyPairs:
        for step in reversed(range(100, lowest - 1, -_COARSE_STEP)):
            yield step, duplicates(vectors, np.arange(vectors.height), step / 100)
        return
    for step in range(lowest, 101):
        links = links.take(links.millionths >= least_score(step / 100))
        yield step, links.to_kept(vectors.height)
