"""The routes, the page and the guard, put together."""

import importlib.metadata
import mimetypes
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles

from nearkin.options import Options
from nearkin.results.reports import PAGE
from nearkin.web import api, page
from nearkin.web.bodies import Refusal
from nearkin.web.collection import Collection
from nearkin.web.guard import HEALTH_PATH, Guard
from nearkin.web.replies import malformed, refusal, reply
from nearkin.web.work import Work

_REFUSALS = {
    400: "An option or input that cannot be used",
    401: "The token is missing or wrong",
    403: "Another site, or a change to read-only documents",
    404: "No such thing",
    409: "The index or file cannot be written",
    413: "The request or its result is past a limit",
    422: "A body of the wrong form",
    429: "Too many requests or jobs at once",
}


def application(served: Collection, token: str | None, options: Options) -> FastAPI:
    app = FastAPI(
        title="nearkin",
        version=importlib.metadata.version("nearkin"),
        docs_url=None,  # these two would load their scripts from the network
        redoc_url=None,
        redirect_slashes=False,
    )
    work = app.state.work = Work(options, served.told)
    refusals: Any = {
        status: {"model": Refusal, "description": cause} for status, cause in _REFUSALS.items()
    }
    # This only documents the token. The guard checks it, before any of a body is read.
    documented = [Depends(HTTPBearer(auto_error=False))] if token else []
    for router in (api.verbs(served, work), page.routes(served, work)):
        app.include_router(router, responses=refusals, dependencies=documented)

    @app.get(HEALTH_PATH, operation_id="health")
    async def health() -> dict[str, str]:
        """Whether the server is up. It needs no token."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def front() -> Response:
        return FileResponse(PAGE / "index.html")

    @app.exception_handler(Exception)
    async def fault(request: Request, error: Exception) -> Response:
        return reply({"error": "This is a fault in nearkin. The server's log shows where."}, 500)

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return malformed(error)

    mimetypes.add_type("text/javascript", ".js")  # Windows may have been told otherwise
    app.mount("/page", StaticFiles(directory=PAGE))
    app.add_middleware(Guard, token)
    return app
