import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest

from dls_core.lake.heartbeats import read_heartbeats
from tests.support.servers import free_port, is_listening, wait_for

pytestmark = pytest.mark.slow


@contextmanager
def serving(lake, folder):
    port = free_port()
    command = [sys.executable, "-m", "dls_core", "serve", "--lake", lake.store.url(), "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            wait_for(lambda: is_listening(port) and read_heartbeats(lake.store))
            yield server, port
        finally:
            server.kill()


def status(port, host):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/trace", headers={"Host": host})
    return connection.getresponse().status


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_worker_ends_cleanly_with_the_server(lake, tmp_path, how):
    with serving(lake, tmp_path) as (server, port):
        assert (status(port, "localhost"), status(port, "other.test")) == (200, 403)
        server.send_signal(how)
        # The worker holds the same pipe, so this returns only when both have ended.
        _, errors = server.communicate(timeout=90)
    assert "Traceback" not in errors
    assert server.returncode == (-how if how is signal.SIGKILL else 0)
    assert read_heartbeats(lake.store) == []


@pytest.mark.skipif(sys.platform != "linux", reason="Finds the server's child in /proc")
def test_a_worker_that_dies_is_started_again(lake, tmp_path):
    with serving(lake, tmp_path) as (server, _):
        [first] = read_heartbeats(lake.store)
        [child] = " ".join(
            path.read_text() for path in Path(f"/proc/{server.pid}/task").glob("*/children")
        ).split()
        os.kill(int(child), signal.SIGKILL)
        assert wait_for(lambda: read_heartbeats(lake.store)[0].started_at > first.started_at)


def test_a_busy_port_gets_one_message(dls, lake):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = dls("serve", "--port", taken.getsockname()[1], lake=lake)
    assert outcome.exit_code == 2
    assert "Choose another with --port" in outcome.err


def test_a_missing_lake_gets_one_message(dls, tmp_path):
    outcome = dls("serve", "--lake", tmp_path / "absent")
    assert outcome.exit_code == 2
    assert "There is no lake" in outcome.err


def test_another_address_is_refused(dls, tmp_path):
    # With no lake, nothing would listen even if the guard failed.
    outcome = dls("serve", "--host", "0.0.0.0", "--lake", tmp_path / "absent")
    assert outcome.exit_code == 2
    assert "will not listen on 0.0.0.0" in outcome.err
