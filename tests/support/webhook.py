"""A local HTTP server that keeps what is posted to it. The fixture `webhook` is the default channel."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import pytest

SECRET_PATH = "/hooks/s3cr3t-t0ken"


class Posted(NamedTuple):
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Answer(NamedTuple):
    status: int = 200
    body: object = "ok"
    headers: tuple = ()


class Receiver:
    def __init__(self):
        self.url = ""
        self.requests = []
        # Replace it to refuse.
        self.answer = lambda posted: Answer()
        self._arrived = threading.Condition()

    @property
    def alerts(self):
        return [posted.json for posted in self.requests]

    @property
    def environment(self):
        """Makes this the default channel, named `hook`, of another process."""
        return {
            "DLS_CHANNELS__HOOK__TYPE": "webhook",
            "DLS_CHANNELS__HOOK__URL": self.url,
            "DLS_ALERTS__DEFAULT_CHANNEL": "hook",
        }

    def wait_for(self, count, seconds=30):
        """The JSON of all that has arrived, once there are that many."""
        with self._arrived:
            assert self._arrived.wait_for(lambda: len(self.requests) >= count, seconds), self.alerts
        return self.alerts

    def take(self, posted):
        with self._arrived:
            self.requests.append(posted)
            self._arrived.notify_all()
        return self.answer(posted)


@contextmanager
def receiving():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"]))
            answer = receiver.take(Posted(url.path, dict(parse_qsl(url.query)), dict(self.headers), body))
            text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
            self.send_response(answer.status)
            for name, value in answer.headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}{SECRET_PATH}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()


@pytest.fixture
def webhook(monkeypatch):
    with receiving() as receiver:
        for name, value in receiver.environment.items():
            monkeypatch.setenv(name, value)
        yield receiver
