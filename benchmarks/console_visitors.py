"""Ten visitors at once on a real server, which they reach as a browser does, while commits come in."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from busy_lake import add_batch
from console_page import PROJECT
from harness import Measured, peak_bytes
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect

from dls_core.lake.lake import Lake

_VISITORS = 10


def ten_visitors(lake: Lake) -> Measured:
    """The server's peak, and the time until all have seen each page under three filters."""
    with serving(lake) as (server, port):
        start = time.perf_counter()
        with ThreadPoolExecutor(_VISITORS) as visitors:
            list(visitors.map(partial(_visit, lake, port), range(_VISITORS)))
        return Measured(time.perf_counter() - start, peak_bytes(server.pid), None)


@contextmanager
def serving(lake: Lake) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "streamlit", "run", "app.py", f"--server.port={port}"]
    environment = os.environ | {"DLS_LAKE": lake.store.url()}
    with subprocess.Popen(command, cwd=PROJECT, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while not _is_listening(port):
                assert server.poll() is None, "The console did not start"
                time.sleep(0.1)
            yield server, port
        finally:
            server.kill()


def session_on(port: int) -> ClientConnection:
    return connect(f"ws://127.0.0.1:{port}/_stcore/stream", proxy=None, max_size=None)


def run_page(session: ClientConnection, page: str, query: str) -> None:
    session.send(BackMsg(rerun_script={"page_name": page, "query_string": query}).SerializeToString())
    drawn = set()
    while not (told := ForwardMsg.FromString(session.recv(120))).HasField("script_finished"):
        drawn.add(told.delta.new_element.WhichOneof("type"))
    assert "dataframe" in drawn and ("metric" in drawn) == (page == "publishes"), (page, drawn)


def _visit(lake: Lake, port: int, number: int) -> None:
    with session_on(port) as session:
        for filters in ("", f"system=system_{number}", f"search=feed_1{number}"):
            for page in ("trace", "publishes"):
                run_page(session, page, f"window=30d&{filters}")
                if number == 0:
                    add_batch(lake)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
