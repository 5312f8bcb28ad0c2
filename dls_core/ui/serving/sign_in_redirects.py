"""Additions to `st.login`: a redirect back to the requested page, and HTTPS-only cookies."""

from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dls_core.auth.sign_in_settings import Auth
from dls_core.ui.serving.gate import route_path

_COOKIE = "dls_return_to"
_LOGIN, _CALLBACK = "/auth/login", "/oauth2callback"
_SECONDS_TO_SIGN_IN = 900


class SignInRedirects:
    def __init__(self, app: ASGIApp, auth: Auth) -> None:
        self._app = app
        public = urlsplit(auth.redirect_uri)
        self._home = f"{public.scheme}://{public.netloc}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def amended(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._amend(HTTPConnection(scope), MutableHeaders(scope=message))
            await send(message)

        is_ours = scope["type"] == "http" and route_path(scope) in (_LOGIN, _CALLBACK)
        await self._app(scope, receive, amended if is_ours else send)

    def _amend(self, request: HTTPConnection, reply: MutableHeaders) -> None:
        if route_path(request.scope) == _LOGIN:
            reply.append("set-cookie", _remembering(request.headers.get("referer", ""), _SECONDS_TO_SIGN_IN))
        else:
            page = unquote(request.cookies.get(_COOKIE, ""))
            if page.startswith(self._home) and page.isascii() and page.isprintable():
                reply["location"] = page
            reply.append("set-cookie", _remembering("", 0))
        if self._home.startswith("https:"):
            cookies = reply.getlist("set-cookie")
            del reply["set-cookie"]
            for cookie in cookies:
                reply.append("set-cookie", f"{cookie}; Secure")


def _remembering(page: str, seconds: int) -> str:
    return f"{_COOKIE}={quote(page, safe='')}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=lax"
