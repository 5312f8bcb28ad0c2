"""ASGI middleware that guards the requests which bypass a page's script."""

import json
from datetime import datetime

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.auth_util import get_cookie_with_chunks
from streamlit.proto.AuthRedirect_pb2 import AuthRedirect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

from dls_core.auth.identity import Identity, identify
from dls_core.auth.sign_in_settings import SignIn
from dls_core.lake.clock import Clock, utc_now

_EXTRAS = ("/_stcore/agent", "/_stcore/metrics", "/_stcore/script-health-check", "/app/static")
_DOWNLOADS_AND_UPLOADS = ("/media/", "/_stcore/upload_file/")
_POLICY_VIOLATION = 1008
# Reloads the page (an empty URL is its own). If only disconnected, the browser would keep showing it.
_RELOAD = ForwardMsg(auth_redirect=AuthRedirect(url="")).SerializeToString()


class WithoutExtras:
    """Middleware that answers 404 on Streamlit's extra endpoints, whatever Streamlit's settings say."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_extra = scope["type"] == "http" and route_path(scope).startswith(_EXTRAS)
        await (PlainTextResponse("Not found.", 404) if is_extra else self._app)(scope, receive, send)


class SignedInOnly:
    """Middleware that requires a current sign-in for WebSocket messages, downloads and uploads.

    Dialogs, fragments, callbacks and exports run without the shell's sign-in check. Each starts with a
    WebSocket message, so none is delivered once the sign-in has expired.
    """

    def __init__(self, app: ASGIApp, sign_in: SignIn, clock: Clock = utc_now) -> None:
        self._app = app
        self._sign_in = sign_in
        self._clock = clock

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            if identity := self._identity(scope):
                receive = self._until(identity.expires_at, receive, send)
            else:
                # Streamlit would give an expired cookie its old session back, open dialogs and all.
                scope = {**scope, "headers": [pair for pair in scope["headers"] if pair[0] != b"cookie"]}
        elif scope["type"] == "http" and route_path(scope).startswith(_DOWNLOADS_AND_UPLOADS):
            identity = self._identity(scope)
            if not (identity and identity.role):
                await PlainTextResponse("Sign in to the console first.", 403)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _identity(self, scope: Scope) -> Identity | None:
        cookies, secret = HTTPConnection(scope).cookies, self._sign_in.auth.cookie_secret.get_secret_value()

        def verified(name: str) -> bytes | None:
            return decode_signed_value(secret, name, cookies[name].encode()) if name in cookies else None

        claims = get_cookie_with_chunks(verified, USER_COOKIE_NAME)
        return identify(self._sign_in, json.loads(claims), self._clock()) if claims else None

    def _until(self, expires_at: datetime, receive: Receive, send: Send) -> Receive:
        async def next_message() -> Message:
            message = await receive()
            if message["type"] != "websocket.receive" or self._clock() < expires_at:
                return message
            await send({"type": "websocket.send", "bytes": _RELOAD})
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
            return {"type": "websocket.disconnect", "code": _POLICY_VIOLATION}

        return next_message


def route_path(scope: Scope) -> str:
    """Returns the request's path without the prefix under which the console is mounted."""
    base = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    return scope["path"].removeprefix(scope.get("root_path", "")).removeprefix(base)
