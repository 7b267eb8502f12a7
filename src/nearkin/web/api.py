"""A route for each verb."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from shutil import rmtree
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Form, Request, UploadFile
from pydantic import Field
from starlette.background import BackgroundTask
from starlette.responses import FileResponse, Response

from nearkin.options import IDS, SOURCE, Options
from nearkin.results.result import Result
from nearkin.sources.columns import Reading
from nearkin.sources.files import File
from nearkin.sources.loading import recognised
from nearkin.tasks.add import add
from nearkin.tasks.classify import classify
from nearkin.tasks.cluster import cluster
from nearkin.tasks.compare import compare
from nearkin.tasks.dedup import dedup
from nearkin.tasks.info import info
from nearkin.tasks.match import match
from nearkin.tasks.pairs import pairs
from nearkin.tasks.recommend import recommend
from nearkin.tasks.remove import remove
from nearkin.tasks.search import search
from nearkin.tasks.vectors import vectors
from nearkin.web.bodies import Body, Rows, Upload, arguments, body_of
from nearkin.web.collection import Collection
from nearkin.web.guard import UPLOAD_PATH
from nearkin.web.work import MOST_ROWS, Work, check_rows

#: A search with nothing but these can use the index's postings.
_QUICK = {"query", "k", "threshold", "like", "unlike", "where", "expand", "explain"}
_LONGEST_QUICK_QUERY = 1 << 16

_SENT = SOURCE.sent, Field(description="texts, rows or vectors")
_SERVED = SOURCE.sent | None, Field(None, description="texts, rows or vectors, if not those served")
_THING = str | list[float] | Upload, Field(description="a text, a vector or a file")


class Route(NamedTuple):
    verb: Callable[..., Any]
    body: type[Body]
    served_as: str | None = "source"  #: the argument that the served documents are, if left out

    def run(self, body: Body, served: Collection, **more: Any) -> Any:
        given = arguments(self.verb, body, served) | more
        if "file" in given and "query" not in given:
            given["query"] = given.pop("file")
        if isinstance(given.get("new"), str):
            given["new"] = [given["new"]]
        if given.get("save"):
            served.changeable()
        return self.verb(**({self.served_as: served.index} if self.served_as else {}) | given)


def _route(verb: Callable[..., Any], served_as: str = "source", **operands: Any) -> Route:
    return Route(verb, body_of(verb, **{served_as: _SERVED}, **operands), served_as)


ROUTES = {
    "compare": Route(compare, body_of(compare, a=_THING, b=_THING), None),
    "search": _route(
        search,
        query=(str | list[float] | None, None),
        file=(Upload | None, Field(None, description="take a file as the query")),
    ),
    "pairs": _route(pairs),
    "dedup": _route(dedup),
    "match": _route(match, "right", left=_SENT),
    "classify": _route(classify, "labelled", new=(SOURCE.sent | Upload | None, None)),
    "cluster": _route(cluster),
    "recommend": _route(recommend),
    "vectors": _route(vectors),
}


class Router(APIRouter):
    def __init__(self, served: Collection, work: Work, **settings: Any) -> None:
        super().__init__(**settings)
        self.served, self.work = served, work

    def offer(
        self, path: str, model: type[Body], answer: Callable[[Any], Any], **documentation: Any
    ) -> None:
        """A route whose `answer` to a body is worked out on a thread."""
        name = path.rpartition("/")[2]

        async def endpoint(body: Body, request: Request) -> Response:
            if name == "documents" or (name == "search" and _is_quick(body.given())):
                return await self.work.quickly(lambda: answer(body))
            listing = name in ("pairs", "search")
            return await self.work.as_job(lambda: answer(body), request, listing=listing)

        endpoint.__annotations__["body"] = model
        self.post(path, operation_id=path[5:].replace("/", "_"), **documentation)(endpoint)


def _is_quick(given: dict[str, Any]) -> bool:
    return given.keys() <= _QUICK and len(given.get("query", "")) <= _LONGEST_QUICK_QUERY


def verbs(served: Collection, work: Work) -> APIRouter:
    router = Router(served, work, tags=["verbs"])

    def offer(verb: Callable[..., Any], model: type[Body], run: Callable[[Any], Any]) -> None:
        router.offer(
            f"/api/{verb.__name__}",
            model,
            lambda body: _rows(run(body)),
            summary=(verb.__doc__ or "").partition("\n")[0],
            response_model=Rows,
        )

    for route in ROUTES.values():
        offer(route.verb, route.body, lambda body, own=route: own.run(body, served))  # type: ignore[misc]

    def adding(body: Body) -> Result:
        index, given = served.changeable(), arguments(add, body, served)
        return add(index, given.pop("documents"), **given)

    def removing(body: Any) -> Result:
        return remove(served.changeable(), body.ids, merge=bool(body.merge))

    offer(add, body_of(add, documents=_SENT), adding)
    offer(remove, body_of(remove, ids=(IDS.sent, ...)), removing)

    @router.api_route("/api/info", methods=["POST"], include_in_schema=False)
    @router.get("/api/info", operation_id="info", response_model=Rows)
    async def describe() -> Response:
        """Describe the served documents."""
        return await work.quickly(lambda: _rows(info(served.index)))

    _offer_files(router)
    return router


def _rows(result: Any) -> dict[str, Any]:
    check_rows(len(result), MOST_ROWS)
    return {"results": list(result.records())}


def _offer_files(router: Router) -> None:
    served = router.served

    @router.post(UPLOAD_PATH, operation_id="files", response_model=Rows)
    async def add_files(
        request: Request,
        files: list[UploadFile],
        column: Annotated[list[str], Form(max_length=100)] = [],  # noqa: B006 - FastAPI copies it
        id: Annotated[str, Form()] = "",
        lines: Annotated[bool, Form()] = False,
        replace: Annotated[bool, Form()] = False,
    ) -> Response:
        """Add files, in any format that the command reads."""
        given: Any = {"column": column, "id": id, "lines": lines, "replace": replace}
        options: Options = {name: own for name, own in given.items() if own}  # type: ignore[assignment]

        def received(upload: UploadFile) -> File:
            content = upload.file.read()
            return recognised(File(upload.filename or "file", len(content), content), Reading())

        return await router.work.as_job(
            lambda: _rows(served.add_files(list(map(received, files)), options)), request
        )

    def remaining(body: Any) -> Response:
        folder = tempfile.mkdtemp(dir=served.scratch)
        path = Path(folder, f"remaining.{body.format}")
        try:
            ROUTES["dedup"].run(body.model_copy(update={"format": None}), served, keep=path)
        except BaseException:
            rmtree(folder)
            raise
        return FileResponse(
            path,
            media_type="application/octet-stream",
            filename=path.name,
            background=BackgroundTask(rmtree, folder),
        )

    form = Literal["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "txt"], "csv"
    router.offer(
        "/api/keep",
        body_of(dedup, "keep", source=_SERVED, format=form),
        remaining,
        summary="Download what dedup keeps: its rows, or the paths of its documents.",
        response_class=FileResponse,
        responses={200: {"content": {"application/octet-stream": {}}}},
    )
