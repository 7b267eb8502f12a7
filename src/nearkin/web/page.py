"""The routes that the page draws its views from. They are its own, and may change with it."""

import collections
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Request
from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.responses import Response

from nearkin.neural.models import DEFAULTS as NETWORKS
from nearkin.options import CONDITIONS
from nearkin.results import views
from nearkin.results.views import View
from nearkin.runtime.keys import spread_sample
from nearkin.sources import conditions
from nearkin.sources.columns import Reading
from nearkin.sources.images import preview
from nearkin.sources.tables import as_text
from nearkin.sources.texts import ListTexts
from nearkin.store.loading import load
from nearkin.tasks.sweep import sweep
from nearkin.text.places import places
from nearkin.text.terms import TermRules
from nearkin.web.api import ROUTES, Route, Router
from nearkin.web.bodies import MOST, Body, body_of
from nearkin.web.collection import Collection
from nearkin.web.work import Work
from nearkin.weights.presets import inherited, recipe

_SAMPLED_ROWS, _SUGGESTED_VALUES, _LONGEST_VALUE = 2000, 200, 80
_LISTED_CHARACTERS = 1000


class Wanted(Body):
    """Whole documents by their `ids`, or else the openings of the first `k` that pass `where`."""

    ids: Annotated[list[str | int] | None, Field(max_length=MOST)] = None
    where: CONDITIONS.sent | None = None  # type: ignore[name-defined]
    k: Annotated[int, Field(ge=1, le=MOST)] = 10


def routes(served: Collection, work: Work) -> APIRouter:
    router = Router(served, work, tags=["the page's own"])

    def offer(name: str, model: type[Body], answer: Any) -> None:
        router.offer(f"/api/views/{name}", model, answer, summary=f"Draw {name}.")

    for name in ("compare", "dedup", "classify", "cluster"):
        route = ROUTES[name]
        offer(name, route.body, lambda body, own=route: own.run(body, served).view())
    sweeping = Route(sweep, body_of(sweep))
    offer("sweep", sweeping.body, lambda body: sweeping.run(body, served))
    offer("search", ROUTES["search"].body, lambda body: _hits(served, body))
    offer("documents", Wanted, lambda body: _documents(served, body))

    @router.get("/api/views/collection")
    async def collection() -> Response:
        """What is served, and some values of its fields."""
        return await work.quickly(lambda: _described(served))

    @router.delete("/api/views/collection")
    async def clear(request: Request) -> Response:
        """Forget the dropped files."""
        return await work.as_job(lambda: served.clear() or _described(served), request)  # type: ignore[func-returns-value]

    @router.get("/api/views/image", responses={200: {"content": {"image/jpeg": {}}}})
    async def image(id: str) -> Response:
        """A small copy of a served image."""

        def shrunk() -> Response:
            if found := served.image(id):
                return Response(preview(found), media_type="image/jpeg")
            raise HTTPException(404, "No image has this id, or its file has changed or gone.")

        return await work.quickly(shrunk)

    return router


def _hits(served: Collection, body: Any) -> View:
    """The words of a typed query are marked, and otherwise those that add most to the scores."""
    options = inherited(body.given(), "topic", served.recorded)
    plain = options.get("by") in NETWORKS
    rules = TermRules() if plain else recipe(options, "topic", ListTexts([])).terms
    if isinstance(body.query, str):
        terms = {place.term for place in places(body.query[: views.MOST_CHARACTERS], rules)}
        return ROUTES["search"].run(body, served).view(() if plain else terms, rules)
    found = ROUTES["search"].run(body, served, explain=True)
    return found.view({views.bare(share.term) for row in found for share in row.terms[:4]}, rules)


def _documents(served: Collection, wanted: Wanted) -> View:
    documents, cards = load(served.index, Reading()), views.Cards()
    if wanted.ids is not None:
        rows = documents.find(list(map(str, wanted.ids)))
        places = cards.of(documents, [rows.get(str(own), -1) for own in wanted.ids])
        listed = cards.listed(pictures=False)
        return {"cards": [None if own is None else listed[own] for own in places]}
    passed = conditions.passing(documents.tables, conditions.parse(wanted.where or []))
    cards.of(documents, np.flatnonzero(passed)[: wanted.k].tolist())
    listed = cards.listed(_LISTED_CHARACTERS, pictures=False)
    return {
        "total": int(passed.sum()),
        "cards": [views.excerpted(own, (), TermRules()) for own in listed],
    }


def _described(served: Collection) -> View:
    contents, documents = served.contents, load(served.index, Reading())
    seen: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for record in documents.records(spread_sample(len(documents), _SAMPLED_ROWS)):
        for name, cell in record.items():
            items = cell if isinstance(cell, list) else [cell]
            seen[name].update(filter(None, (as_text(own).strip() for own in items)))
    fields = [
        {"name": name, "values": _suggested(seen[name])} for name in documents.tables[0].header
    ]
    return {
        "name": served.name,
        "contents": contents,
        "documents": len(documents),
        "images": documents.images,
        "vectors": documents.matrix is not None,
        "files": documents.tables[0].of_files,
        "by": served.recorded.get("by"),
        "writable": served.writable,
        "clearable": served.empty_at_first,
        "fields": fields,
    }


def _suggested(counts: collections.Counter[str]) -> list[str]:
    """The commonest values of a field, if they are short and tend to recur."""
    common = [value for value, _ in counts.most_common(_SUGGESTED_VALUES)]
    recurring = 2 * len(counts) <= counts.total()
    return sorted(own for own in common if recurring and len(own) <= _LONGEST_VALUE)
