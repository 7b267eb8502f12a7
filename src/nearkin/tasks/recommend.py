"""Which items a user is likely to like, and which items are like another."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, Any, Unpack

import numpy as np

from nearkin.errors import OptionError
from nearkin.join import Pairs
from nearkin.learning.recommending import Recommender, Texts, marked
from nearkin.options import (
    COUNT,
    FLAG,
    IDS,
    NAME,
    NUMBER,
    SOURCE,
    Option,
    Options,
    Source,
    TermOptions,
    listed,
    verb,
)
from nearkin.results.result import Reason, Result
from nearkin.runtime import feedback
from nearkin.runtime.arrays import Rows
from nearkin.sources.columns import Reading
from nearkin.sources.documents import Documents
from nearkin.sources.ratings import USUAL, Ratings, catalogue_ids, read_ratings
from nearkin.store.loading import load
from nearkin.tasks.keywords import headlines
from nearkin.weights.matrices import as_sparse
from nearkin.weights.space import embed

_EXPLAINED_ITEMS = 3


@verb
def recommend(
    source: Source,
    *,
    users: Annotated[str | None, Option(NAME, "COL", "the column of users (default: user)")] = None,
    items: Annotated[str | None, Option(NAME, "COL", "the column of items (default: item)")] = None,
    ratings: Annotated[
        str | None,
        Option(NAME, "COL|none", "the column of ratings (default: rating, if there is one)"),
    ] = None,
    liked: Annotated[
        float | None,
        Option(NUMBER, "R", "the lowest rating that is a liking (default: by the scale)"),
    ] = None,
    user: Annotated[Any, Option(IDS, "ID", "recommend to this user only; can be repeated")] = None,
    item: Annotated[
        Any, Option(IDS, "ID", "find more like this item instead; can be repeated")
    ] = None,
    k: Annotated[int, Option(COUNT, "K", "items for each")] = 10,
    catalogue: Annotated[
        Source, Option(SOURCE, "SOURCE", "the items' texts, for titles and to reach unrated items")
    ] = None,
    explain: Annotated[bool, Option(FLAG, "", "add the user's items that led to each")] = False,
    **options: Unpack[Options],
) -> Result:
    """Recommend items to users, or find more like an item, from who likes what.

    Rows have `user` or `like`, then `rank`, `item` and `score`, and with a `catalogue` the item's
    `title`. The options for texts and their columns apply to the catalogue.

    >>> likes = {"user": [1, 1, 2, 2, 3], "item": ["tea", "jam", "tea", "bun", "jam"]}
    >>> [row.item for row in recommend(likes, user=3)]
    ['tea']
    """
    if user is not None and item is not None:
        raise OptionError("Give --user for a user's items, or --item for more like one, not both.")
    names, reading = {"users": users, "items": items, "ratings": ratings}, Reading.of(options)
    for_texts = reading.asked or reading.id or TermOptions.__annotations__.keys() & options.keys()
    if catalogue is None and for_texts:
        raise OptionError(
            "--column, --id and the options for texts apply to --catalogue. The ratings' columns "
            "are --users, --items and --ratings."
        )
    expected = tuple(own for role, name in names.items() for own in _spellings(role, name))
    table = load(
        source,
        dataclasses.replace(reading, columns=(), vectors=(), id=None, aside=expected, bare=True),
    )
    given = read_ratings(table, names, liked)
    described = rows = texts = None
    if catalogue is not None:
        described = load(catalogue, dataclasses.replace(reading, aside=_spellings("items", items)))
        ids = described.ids if reading.id else catalogue_ids(described, given.item_ids, items)
        rows, texts = _catalogue(described, ids, given, options)
    shape = len(given.user_ids.values), len(given.item_ids.values)
    recommender = Recommender(*marked(given.users, given.items, given.liked, shape), texts)

    columns: dict[str, Any]
    if item is not None:
        asked = given.item_ids.require(listed(item), "item")
        found = recommender.alike(asked, k)
        columns = {"like": given.item_ids.at(asked[found.left])}
    else:
        asked = (
            np.arange(shape[0]) if user is None else given.user_ids.require(listed(user), "user")
        )
        found, widened = recommender.for_users(asked, k)
        columns = {"user": given.user_ids.at(asked[found.left])}
    if none := len(asked) - int(np.count_nonzero(np.bincount(found.left))):
        count = feedback.counted(none, "user" if item is None else "item")
        feedback.notice(f"Too little is known to recommend anything for {count}.")
    columns |= {
        "rank": found.ranks(),
        "item": given.item_ids.at(found.right),
        "score": found.scores,
    }
    if described and rows is not None:
        columns["title"] = _titles(described, rows, found.right)
    if explain and item is None:
        columns["because"] = _reasons(recommender, given, asked, found, widened, described, rows)
    return Result(columns, table, *filter(None, [described]))


def _spellings(role: str, name: str | None) -> tuple[str, ...]:
    usual = [name] if name else USUAL[role]
    return tuple(own + ending for own in usual for ending in ("", " id", "id"))


def _catalogue(
    described: Documents, ids: Sequence[Any], given: Ratings, options: Options
) -> tuple[Rows, Texts]:
    """Each item's row in the catalogue, or -1. Its other items join those that are rated."""
    rated, numbers = len(given.item_ids.values), given.item_ids.add(ids)
    rows = np.full(len(given.item_ids.values), -1)
    rows[numbers[numbers >= 0]] = np.flatnonzero(numbers >= 0)
    if missing := int((rows < 0).sum()):
        hint = f" Its ids are like {ids[0]}; --id names their column." if len(ids) else ""
        feedback.notice(f"The catalogue lacks {missing:,} of the {rated:,} rated items.{hint}")
    vectors = as_sparse(embed(described, options, "topic").source)
    starts, stops = (np.append(own, 0)[rows] for own in (vectors.starts, vectors.stops))
    return rows, Texts(vectors._replace(starts=starts, stops=stops), np.arange(len(rows)) >= rated)


def _titles(described: Documents, rows: Rows, items: Rows) -> list[str | None]:
    shown = np.unique(rows[items])
    titles = dict(
        zip(shown[shown >= 0].tolist(), headlines(described, shown[shown >= 0]), strict=True)
    )
    return list(map(titles.get, rows[items].tolist()))


def _reasons(
    recommender: Recommender,
    given: Ratings,
    asked: Rows,
    found: Pairs,
    widened: Any,
    described: Documents | None,
    rows: Rows | None,
) -> list[list[Reason]]:
    edges, reasons = np.searchsorted(found.left, np.arange(len(asked) + 1)), []
    every = np.arange(len(given.item_ids.values))
    titles = (
        _titles(described, rows, every) if described and rows is not None else [None] * len(every)
    )
    for place, user in enumerate(asked.tolist()):
        items = found.right[edges[place] : edges[place + 1]]
        for origins, shares in recommender.reasons(user, items, widened=bool(widened[place])):
            order = np.argsort(-shares, kind="stable")[:_EXPLAINED_ITEMS].tolist()
            reasons.append(
                [
                    Reason(
                        given.item_ids.values[origins[i]],
                        titles[origins[i]],
                        round(float(shares[i]), 6),
                    )
                    for i in order
                ]
            )
    return reasons
