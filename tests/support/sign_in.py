"""A sign-in configuration, an OIDC provider on loopback, and a console that uses both."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import contextmanager

from streamlit.web.server.starlette.starlette_app_utils import create_signed_value, decode_signed_value

from tests.support.servers import free_port, running

COOKIE_SECRET = secrets.token_hex(32)
CLIENT_SECRET = secrets.token_hex(16)
PEOPLE = {
    "admin": {"email": "Admin@example.test", "email_verified": True},
    "steward": {"email": "steward@example.test", "email_verified": True, "groups": ["ops", "data"]},
    "operator": {"email": "operator@example.test", "email_verified": True, "groups": ["ops"]},
    "stranger": {"email": "stranger@example.test", "email_verified": True, "groups": ["sales"]},
    "unverified": {"email": "admin@example.test", "email_verified": False},
}
ROLES = """
[roles]
admin.emails = ["admin@example.test"]
steward.groups = ["data"]
operator.groups = ["ops"]
"""


def auth_table(console="http://127.0.0.1:1", provider="http://127.0.0.1:2", **changes):
    """A change to None leaves the key out."""
    keys = {
        "redirect_uri": f"{console}/oauth2callback",
        "cookie_secret": COOKIE_SECRET,
        "client_id": "console",
        "client_secret": CLIENT_SECRET,
        "server_metadata_url": f"{provider}/.well-known/openid-configuration",
    } | changes
    return "[auth]\n" + "".join(f"{key} = {json.dumps(to)}\n" for key, to in keys.items() if to is not None)


@contextmanager
def running_provider():
    port = free_port()
    people = [f"--user-claims={json.dumps({'sub': sub} | claims)}" for sub, claims in PEOPLE.items()]
    command = [sys.executable, "-m", "oidc_provider_mock", "--host=127.0.0.1", f"--port={port}", *people]
    with running(command, port, stderr=subprocess.DEVNULL):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def console_with_sign_in(lake, folder, provider, variables=None, public=None):
    """Runs `dls serve` in `folder`, which also gets its output, in console.log."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    (folder / "team.toml").write_text(auth_table(public or url, provider) + ROLES)
    command = [
        sys.executable,
        "-m",
        "dls_core",
        "serve",
        "--no-worker",
        f"--lake={lake.store.url()}",
        f"--port={port}",
    ]
    env = os.environ | {"DLS_SECRETS": "team.toml"} | (variables or {})
    with (
        (folder / "console.log").open("w") as log,
        running(command, port, cwd=folder, env=env, stdout=log, stderr=log),
    ):
        yield url


def sign_in(page, url, who):
    page.goto(url)
    page.get_by_role("button", name="Sign in with").click()
    page.get_by_role("button", name=who, exact=True).first.click()


def backdate_sign_in(page, issued_at):
    [cookie] = [one for one in page.context.cookies() if one["name"] == "_streamlit_user"]
    claims = json.loads(decode_signed_value(COOKIE_SECRET, cookie["name"], cookie["value"].encode()))
    older = create_signed_value(COOKIE_SECRET, cookie["name"], json.dumps(claims | {"iat": issued_at}))
    page.context.add_cookies([cookie | {"value": older.decode()}])
