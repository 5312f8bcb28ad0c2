"""Start-up: checks the deployment, passes the sign-in settings to Streamlit and starts the worker watch."""

import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.middleware import Middleware
from streamlit import config

from dls_core.auth.sign_in_settings import SignIn
from dls_core.config.secrets import secrets_file
from dls_core.errors import DlsError, InvalidInput
from dls_core.health.watchers.workers import WorkerWatch
from dls_core.ui.serving.gate import SignedInOnly, WithoutExtras
from dls_core.ui.serving.loopback import LoopbackOnly, require_loopback
from dls_core.ui.serving.sign_in_redirects import SignInRedirects
from dls_core.ui.visit import shared_lake, sign_in_in_force


def secure_or_exit() -> tuple[Mapping[str, Any] | None, list[Middleware]]:
    """Returns the app's secrets and middleware, or exits if the settings are unsafe or invalid."""
    try:
        sign_in = sign_in_in_force()
        return _with_sign_in(sign_in) if sign_in else (None, _without_sign_in())
    except DlsError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


@asynccontextmanager
async def watching_workers(_app: st.App) -> AsyncIterator[None]:
    with WorkerWatch(shared_lake).running():
        yield


def _without_sign_in() -> list[Middleware]:
    require_loopback(st.get_option("server.address"))
    if st.secrets.load_if_toml_exists() and "auth" in st.secrets:
        raise InvalidInput(
            f"One of Streamlit's secrets files has [auth], but the console reads only {secrets_file()}. "
            "Move it there, or name its file in DLS_SECRETS."
        )
    return [Middleware(LoopbackOnly), Middleware(WithoutExtras)]


def _with_sign_in(sign_in: SignIn) -> tuple[Mapping[str, Any], list[Middleware]]:
    if st.get_option("server.trustedUserHeaders"):
        raise InvalidInput("server.trustedUserHeaders would let a header overrule the sign-in. Unset it.")
    auth = sign_in.auth
    cookie_secret = auth.cookie_secret.get_secret_value()
    public_host = urlsplit(auth.redirect_uri).hostname
    config.set_option("server.allowedHosts", [*st.get_option("server.allowedHosts"), public_host])
    # Streamlit sets up the cookie for a sign-in in progress before it reads the secrets below.
    config.set_option("server.cookieSecret", cookie_secret)
    section = auth.model_dump(exclude={"groups_claim", "max_age_hours"}) | {
        "cookie_secret": cookie_secret,
        "client_secret": auth.client_secret.get_secret_value(),
    }
    guards = [Middleware(WithoutExtras), Middleware(SignedInOnly, sign_in), Middleware(SignInRedirects, auth)]
    return {"auth": section}, guards
