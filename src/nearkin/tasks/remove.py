"""Take documents out of an index."""

from typing import Any, Unpack

from nearkin.options import Merge, RunOptions, listed, verb
from nearkin.results.result import Summary
from nearkin.runtime import feedback
from nearkin.sources.tables import as_text
from nearkin.store import rows
from nearkin.store.folder import IndexLike, store_of

_NAMED_IDS = 10


@verb
def remove(
    index: IndexLike, *ids: Any, merge: Merge = False, **options: Unpack[RunOptions]
) -> Summary:
    """Remove documents from an index, by their ids.

    The result counts the documents `removed`, lists the ids that were `unknown`, and gives the
    `documents` that remain.
    """
    wanted = {rows.storable(as_text(own)): own for given in ids for own in listed(given)}
    store = store_of(index)
    with store.changing(merge=merge) as change:
        numbers = rows.numbers_of(change.transaction, list(wanted))
        change.delete(list(numbers.values()))
    if unknown := [given for own, given in wanted.items() if own not in numbers]:
        some = ", ".join(map(repr, unknown[:_NAMED_IDS])) + ", ..." * (len(unknown) > _NAMED_IDS)
        count = feedback.counted(len(unknown), "unknown id")
        feedback.missed(f"Nothing to remove for {count} in {store.name}: {some}")
    return Summary({"removed": len(numbers), "unknown": unknown, "documents": change.documents})
