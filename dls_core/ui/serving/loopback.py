"""With no sign-in everyone is an admin, so only this machine may reach the console."""

import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from dls_core.config.secrets import is_loopback
from dls_core.errors import NotAllowed


def require_loopback(address: str | None) -> None:
    if not is_loopback(address or ""):
        raise NotAllowed(
            f"The console will not listen on {address or 'every address'}: with no sign-in, whoever reaches "
            "it is an admin. Use 127.0.0.1, or set up sign-in under [auth] in the secrets file."
        )


class LoopbackOnly:
    """Middleware that refuses non-local requests under any ASGI server, DNS rebinding included."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_local(scope):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose(code=1008)(scope, receive, send)
        else:
            refusal = PlainTextResponse("With no sign-in, the console answers on localhost only.", 403)
            await refusal(scope, receive, send)


def _is_local(scope: Scope) -> bool:
    name = re.sub(r":\d+$", "", Headers(scope=scope).get("host", "")).strip("[]")
    ends = [scope.get("server"), scope.get("client")]
    return is_loopback(name) and all(end and is_loopback(end[0]) for end in ends)
