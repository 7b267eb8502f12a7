"""Which documents are alike."""

import dataclasses
from typing import Annotated, Any, Unpack

import numpy as np

from nearkin import join
from nearkin.errors import OptionError
from nearkin.options import (
    COUNT,
    FLAG,
    SCORE,
    Block,
    Explain,
    Ignore,
    Option,
    Options,
    Source,
    TermOptions,
    flag,
    listed,
    verb,
)
from nearkin.results.columns import pair_columns
from nearkin.results.result import Links, Reference
from nearkin.sources.blocks import block_codes
from nearkin.sources.columns import Reading
from nearkin.store.loading import load
from nearkin.tasks.evidence import explain_pairs
from nearkin.tasks.passages import passage_pairs, phrases_of
from nearkin.weights.parted_space import embed_at_any_size, within_blocks
from nearkin.weights.space import note_blanks

DEFAULT_THRESHOLD = 0.5


@verb
def pairs(
    source: Source,
    *,
    threshold: Annotated[
        float | None,
        Option(
            SCORE,
            "T",
            f"the least score (default: {DEFAULT_THRESHOLD}, or none with -k or --passages)",
        ),
    ] = None,
    k: Annotated[
        int | None, Option(COUNT, "K", "give each document's K nearest others instead")
    ] = None,
    block: Block = None,
    passages: Annotated[
        bool, Option(FLAG, "", "find copied passages, and score how much of a document they cover")
    ] = False,
    ignore: Ignore = None,
    explain: Explain = False,
    **options: Unpack[Options],
) -> Links:
    """Find every alike pair, each document's nearest, or copied passages.

    Rows have `left`, `right` and `score`. Without `k`, each pair comes once, with the earlier
    document on the left. With `passages`, the best come first, and they also have the `left_share`
    and `right_share` that the passages cover, and their `words`.

    >>> list(pairs(["red fox", "blue jay", "red hen"], by="counts"))
    [Row(left=0, right=2, score=0.5)]
    """
    if ignore is not None and not passages:
        raise OptionError("--ignore leaves text out of shared passages. Add --passages.")
    reading = dataclasses.replace(Reading.of(options), aside=tuple(listed(block)))
    documents = load(source, reading)
    blocks = block_codes((documents, listed(block))) if block else None
    if passages:
        for name in TermOptions.__annotations__.keys() & options.keys():
            if options.get(name) != "wording":
                raise OptionError(f"Passages go by their exact words. Leave out {flag(name)}.")
        phrases = phrases_of(documents, ignore, reading)
        return passage_pairs(
            documents, phrases, threshold or 0, k, blocks[0] if blocks else None, explain=explain
        )

    threshold = DEFAULT_THRESHOLD * (k is None) if threshold is None else threshold
    screened = k is None and threshold >= join.SURE_THRESHOLD
    space = embed_at_any_size(documents, options, "topic", named=explain, screened=screened)
    note_blanks(space.source.blank, documents)
    vectors = within_blocks([space.source], blocks)[0] if blocks else space.source
    column = pair_columns(join.strips(vectors, k, threshold))
    columns: dict[str, Any] = {
        "left": Reference(documents, column(lambda found: found.left)),
        "right": Reference(documents, column(lambda found: found.right)),
        "score": column(lambda found: found.scores),
    }
    if explain:
        columns["terms"] = column(
            lambda found: np.fromiter(explain_pairs(space, space.source, found), object, found.size)
        )
    return Links(columns, documents, rules=space.rules)
