"""An authenticated API request, and helpers that build its response."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import Response

from dls_core.auth.roles import Actor
from dls_core.contracts.registry.replies import Reply
from dls_core.lake.lake import Lake


@dataclass(frozen=True)
class Call:
    lake: Lake
    actor: Actor
    request: Request
    body: bytes


def as_response(reply: Reply, headers: Mapping[str, str] | None = None) -> Response:
    always = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return Response(reply.body, reply.status, {**always, **(headers or {})}, "application/json")


def refusal(status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return as_response(Reply(status, json.dumps({"error": message})), headers)
