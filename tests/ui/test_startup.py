"""No test here listens on, or connects to, any address but 127.0.0.1."""

import os
import subprocess
import sys
from http.client import HTTPConnection

import pytest
import requests

from tests.support.browser import APP
from tests.support.servers import free_port
from tests.support.sign_in import ROLES, auth_table, console_with_sign_in

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("written", "flag", "cause"),
    [
        ({"team.toml": auth_table(cookie_secret="short") + ROLES}, "--server.headless=true", "cookie_secret"),
        ({"team.toml": "", "other.toml": auth_table()}, "--secrets.files=other.toml", "reads only"),
        ({"team.toml": auth_table() + ROLES}, '--server.trustedUserHeaders={"X-G": "groups"}', "overrule"),
    ],
)
def test_streamlit_run_refuses_a_doubtful_sign_in(tmp_path, written, flag, cause):
    for name, text in written.items():
        (tmp_path / name).write_text(text)
    flags = ["--server.address=127.0.0.1", f"--server.port={free_port()}", flag]
    ended = subprocess.run(
        [sys.executable, "-m", "streamlit", "run", APP, *flags],
        cwd=tmp_path,
        env=os.environ | {"DLS_SECRETS": "team.toml"},
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert ended.returncode == 2
    assert cause in ended.stderr and "Traceback" not in ended.stderr


def test_behind_a_proxy_the_public_name_is_served(lake, tmp_path):
    public = "https://console.example.test"
    with console_with_sign_in(lake, tmp_path, "http://127.0.0.1:2", public=public) as url:
        assert upgrade_status(url, "console.example.test") == 101
        assert upgrade_status(url, "other.example.test") == 403
        for wanted, given in [(f"{public}/alerts",) * 2, (f"{public}.other.test/", "/")]:
            reply = requests.get(
                f"{url}/oauth2callback", cookies={"dls_return_to": wanted}, allow_redirects=False
            )
            assert reply.headers["location"] == given
            assert reply.headers["set-cookie"].endswith("; Secure")


def upgrade_status(url, host):
    connection = HTTPConnection(url.removeprefix("http://"))
    handshake = {"Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Version": "13"}
    headers = {"Host": host, "Origin": f"https://{host}", "Connection": "Upgrade", "Upgrade": "websocket"}
    connection.request("GET", "/_stcore/stream", headers=headers | handshake)
    return connection.getresponse().status
