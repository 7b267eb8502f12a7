"""Answers and refusals, as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from nearkin.sources.records import json_lines

_WITHHELD = "the route has no such option, or a request may not set it"


def reply(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json_lines([content]), status, headers, "application/json")


def refusal(error: HTTPException) -> Response:
    return reply({"error": error.detail}, error.status_code, error.headers)


def malformed(error: RequestValidationError) -> Response:
    """Of several ways in which a value could have been right, the one that came furthest."""
    worst = max(error.errors(), key=lambda own: len(own["loc"]))
    names = [own[:60] for own in worst["loc"][1:2] if isinstance(own, str)]
    cause = _WITHHELD if worst["type"] == "extra_forbidden" else worst["msg"]
    if not names:
        cause += "; it must be a JSON object, sent as application/json"
    return reply({"error": f"{names[0] if names else 'The body'}: {cause}."}, 422)
