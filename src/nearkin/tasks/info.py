"""What an index holds."""

from typing import Annotated

from nearkin.options import FLAG, Option, verb
from nearkin.results.result import Summary
from nearkin.runtime import feedback
from nearkin.store import checking
from nearkin.store.catalogue import FORMAT
from nearkin.store.folder import IndexLike, store_of


@verb
def info(
    index: IndexLike,
    *,
    check: Annotated[bool, Option(FLAG, "", "read every byte against its checksum")] = False,
) -> Summary:
    """Describe an index, or check it for damage.

    The result has the number of `documents`, their `fields`, the number of `files` that they came
    from, the recorded `by`, `language` and other `options`, and the index's `segments`, `bytes`
    and `format`.
    """
    store = store_of(index)
    with store.reading(afresh=check) as (transaction, snapshot):
        if check:
            checking.check(transaction, snapshot, store.encodings)
            feedback.remark(f"Every checksum of {store.name} is right.")
        [(files, pages)] = transaction.run(
            "SELECT (SELECT count(*) - 1 FROM sources), page_count * page_size"
            " FROM pragma_page_count, pragma_page_size"
        )
    manifest = snapshot.manifest
    options = dict(manifest.options)
    by = options.pop("by", "topic" if not manifest.shape or manifest.shape.fields else None)
    return Summary(
        {
            "documents": snapshot.documents,
            "fields": list(manifest.columns),
            "files": files,
            "by": by,
            "language": options.pop("language", None),
            "options": options,
            "segments": len(snapshot.parts),
            "bytes": pages + sum(receipt.size for receipt in manifest.receipts),
            "format": FORMAT,
        }
    )
