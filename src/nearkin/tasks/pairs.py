"""Which documents are alike."""

from typing import Annotated, Any, Unpack

from nearkin import join
from nearkin.options import COUNT, SCORE, Explain, Option, Options, Source, verb
from nearkin.results.result import Reference, Result
from nearkin.sources.columns import Reading
from nearkin.store.loading import load
from nearkin.tasks.evidence import explain_pairs
from nearkin.weights.space import embed, note_blanks

DEFAULT_THRESHOLD = 0.5


@verb
def pairs(
    source: Source,
    *,
    threshold: Annotated[
        float | None,
        Option(SCORE, "T", f"the least score (default: {DEFAULT_THRESHOLD}, or none with -k)"),
    ] = None,
    k: Annotated[
        int | None, Option(COUNT, "K", "give each document's K nearest others instead")
    ] = None,
    explain: Explain = False,
    **options: Unpack[Options],
) -> Result:
    """Find every pair of documents that are alike, or each document's nearest.

    Rows have `left`, `right` and `score`. Without `k`, each pair comes once, with the earlier
    document on the left.

    >>> list(pairs(["red fox", "blue jay", "red hen"], by="counts"))
    [Row(left=0, right=2, score=0.5)]
    """
    documents = load(source, Reading.of(options))
    space = embed(documents, options, "topic", named=explain)
    note_blanks(space.source.blank, documents)
    if k is None:
        found = join.above(
            space.source, None, DEFAULT_THRESHOLD if threshold is None else threshold
        )
    else:
        found = join.nearest(space.source, None, k, threshold or 0)
    columns: dict[str, Any] = {
        "left": Reference(documents, found.left),
        "right": Reference(documents, found.right),
        "score": found.scores,
    }
    if explain:
        columns["terms"] = explain_pairs(space, space.source, found)
    return Result(columns, documents)
