"""Put documents into an index."""

import itertools
import os
from collections.abc import Iterator
from typing import Annotated, Any, Unpack, cast

from nearkin.errors import InputError, OptionError
from nearkin.options import FLAG, InputOptions, Merge, Option, Options, Source, flag, verb
from nearkin.results.result import Summary
from nearkin.runtime import feedback
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.sources.files import File
from nearkin.sources.loading import paths_in
from nearkin.sources.web import Address, Fetched, fetch_all, is_address
from nearkin.store import holdings
from nearkin.store.adding import Adding
from nearkin.store.change import Change
from nearkin.store.folder import IndexLike, Store, exists, store_of
from nearkin.store.holdings import Holdings
from nearkin.store.loading import load, names_an_index
from nearkin.store.refreshing import Refreshing, overlaid
from nearkin.weights.presets import differing, portable, refuse_for_vectors

_COUNTS = ("added", "updated", "unchanged", "removed")


@verb
def add(
    index: IndexLike,
    *sources: Source,
    replace: Annotated[
        bool, Option(FLAG, "", "overwrite documents whose ids came from another source")
    ] = False,
    prune: Annotated[
        bool, Option(FLAG, "", "remove documents that have vanished from these files and folders")
    ] = False,
    merge: Merge = False,
    rebuild: Annotated[
        bool, Option(FLAG, "", "make the vectors again from the stored texts, with any new options")
    ] = False,
    **options: Unpack[Options],
) -> Summary:
    """Add documents to an index, or bring it up to date with its sources.

    A source may also be the http or https address of a feed or page. The index is made if it does
    not exist, and records the options that it is first given. All of the call's changes are
    committed at once. The result counts the documents that were `added`, `updated`, `unchanged`
    and `removed`, and the `documents` that the index now has.
    """
    if isinstance(index, str | os.PathLike) and is_address(os.fspath(index)):
        raise OptionError("add takes the index first, then addresses: nearkin add library ADDRESS.")
    given, terms = _input_options(options), portable(options)
    if "dimensions" in terms:
        raise OptionError("An index keeps terms. Give --dimensions to the verbs that read it.")
    items = [own for source in sources for own in _items(source, options)]
    paths = [own for own in items if isinstance(own, os.PathLike) and not names_an_index(own)]
    addresses = [own for own in items if isinstance(own, Address)]
    if prune and not (paths or addresses):
        raise OptionError("--prune compares the index with files and folders. Name some.")
    for path in paths:  # a slip of the name should not leave an empty index behind
        if os.fspath(path) != "-" and not (prune and exists(index)):
            File.at(path)
    store, unread = store_of(index, create=True), []
    # Before the write lock, since servers can be slow and an index may be added to itself.
    fetched = _fetch(store, addresses, given) if addresses else {}
    items = [load(own, Reading()).tables[0] if names_an_index(own) else own for own in items]

    with store.changing(merge=merge, rebuild=rebuild) as change:
        if rebuild and not items and given:
            raise OptionError(
                f"{flag(next(iter(given)))} needs a source to read: --rebuild keeps the texts."
            )
        _record(change, terms, given, store.name, may_change=rebuild)
        adding = Adding(change, Holdings(change.transaction, store.folder), replace=replace)
        for named, run in itertools.groupby(
            items, lambda own: isinstance(own, os.PathLike | Address | File)
        ):
            if named:
                refreshing = Refreshing(adding, given)
                refreshing.add(list(run), fetched, prune=prune)
                unread += [own.name for own in refreshing.unread]
            for source in () if named else run:
                add_rows = adding.add_loaded if isinstance(source, Documents) else adding.add_object
                add_rows(source, given)
        if change.manifest.shape and not change.manifest.shape.fields:
            refuse_for_vectors(change.manifest.recorded)
    counts = {name: adding.tally[name] for name in _COUNTS}
    for id, error in change.unread:
        feedback.unread(str(error))
        unread.append(str(id))
        counts["added" if counts["added"] else "updated"] -= 1
    return Summary(counts | {"documents": change.documents}, unread)


def _items(source: Source, options: Options) -> list[Any]:
    """A list of paths is so many sources."""
    if is_address(source):
        return [Address(source)]
    if isinstance(source, Iterator):
        first = list(itertools.islice(source, 1))
        source = itertools.chain(first, source)
        source = list(source) if paths_in(first) else source
    listed = isinstance(source, list | tuple) and source and not options.get("text")
    if listed and all(is_address(own) and len(own.split()) == 1 for own in source):
        raise InputError(
            "Strings in a list are taken as texts. To fetch addresses, give each as a source of "
            "its own: add(index, *addresses). To store them as texts, pass text=True."
        )
    return list(paths_in(source)) or [source]


def _fetch(store: Store, addresses: list[Address], given: InputOptions) -> dict[Address, Fetched]:
    """A server need not send again what the index has, read in the same way."""
    with store.catalogue.reading() as transaction:
        last = {own: holdings.last_fetch(transaction, own.name) for own in addresses}
    return fetch_all(
        {
            own: stamp if overlaid(used, given) == used else None
            for own, (used, stamp) in last.items()
        }
    )


def _input_options(options: Options) -> InputOptions:
    """Checked, and in one spelling."""
    reading = Reading.of(options)
    own = {name: value for name, value in options.items() if name in InputOptions.__annotations__}
    own |= {"column": list(reading.columns), "vectors": list(reading.vectors)}
    return cast(InputOptions, {name: value for name, value in own.items() if value != []})


def _record(
    change: Change, terms: Any, given: InputOptions, name: str, *, may_change: bool
) -> None:
    """The first documents settle an index's options. After that only a rebuild changes them."""
    recorded = change.manifest.options
    if change.manifest.shape is None:
        columns = {own: given.get(own) for own in ("column", "vectors", "id") if own in given}
        change.amend(options=recorded | terms | columns)
    elif changed := differing(change.manifest.recorded | terms, change.manifest.recorded):
        if not may_change:
            raise OptionError(
                f"{name} was made with another {flag(changed[0])} (see nearkin info). Leave the "
                "option out, or add --rebuild to change it for every document."
            )
        if "by" in changed:  # the overrides went with the old preset
            kept = ("language", "column", "id")
            recorded = {own: value for own, value in recorded.items() if own in kept}
        if "model" in changed:
            recorded = {own: value for own, value in recorded.items() if own != "revision"}
        change.amend(options=recorded | terms)
