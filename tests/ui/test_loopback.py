"""No test here listens on, or connects to, any address but 127.0.0.1."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.responses import PlainTextResponse
from streamlit import config

from dls_core.errors import NotAllowed
from dls_core.ui.serving.loopback import LoopbackOnly, require_loopback
from dls_core.ui.serving.startup import secure_or_exit
from tests.support.browser import APP
from tests.support.servers import free_port

ELSEWHERE = "192.0.2.1"


def first_answer(kind="http", host="localhost:8501", server="127.0.0.1", client="127.0.0.1"):
    sent = []

    async def send(message):
        sent.append(message)

    scope = {
        "type": kind,
        "headers": [(b"host", host.encode())],
        "server": (server, 1),
        "client": (client, 2),
    }
    # Playwright keeps an event loop running in this thread.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, LoopbackOnly(PlainTextResponse("console"))(scope, None, send)).result()
    return sent[0]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8501", "127.0.0.1:8501", "[::1]:8501", "[::1]"])
def test_localhost_names_are_answered(host):
    assert first_answer(host=host)["status"] == 200


@pytest.mark.parametrize(
    "wrong", [{"host": "localhost.example"}, {"host": ""}, {"server": ELSEWHERE}, {"client": ELSEWHERE}]
)
def test_other_names_and_addresses_are_refused(wrong):
    assert first_answer(**wrong)["status"] == 403
    assert first_answer("websocket", **wrong)["type"] == "websocket.close"


@pytest.mark.parametrize("address", [None, "", "0.0.0.0", "::", ELSEWHERE, "example.test"])
def test_the_console_does_not_start_on_another_address(address, capsys):
    with pytest.raises(NotAllowed):
        require_loopback(address)
    before = config.get_option("server.address")
    config.set_option("server.address", address)
    try:
        with pytest.raises(SystemExit, match="2"):
            secure_or_exit()
    finally:
        config.set_option("server.address", before)
    assert "will not listen" in capsys.readouterr().err


@pytest.mark.slow
def test_streamlit_run_is_held_to_the_same_rule_from_any_folder(tmp_path):
    # The system reads 127.1 as 127.0.0.1, but the guard does not know that spelling and so refuses it.
    flags = ["--server.address=127.1", f"--server.port={free_port()}"]
    command = [sys.executable, "-m", "streamlit", "run", APP, *flags]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=90)
    assert ended.returncode == 2
    assert "will not listen on 127.1" in ended.stderr
    assert "Traceback" not in ended.stderr
