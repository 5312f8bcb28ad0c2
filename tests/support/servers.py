"""Starting a server on a free loopback port, and waiting for things to happen."""

import socket
import subprocess
import time
from contextlib import contextmanager


@contextmanager
def running(command, port, seconds=90, **options):
    """Enters once the command listens on the port, and kills it on the way out."""
    with subprocess.Popen(command, **options) as server:
        try:
            wait_for(lambda: server.poll() is not None or is_listening(port), seconds)
            assert server.poll() is None, f"{command} did not start"
            yield
        finally:
            server.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=90, every=0.05):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "It never happened"
        time.sleep(every)
    return outcome
