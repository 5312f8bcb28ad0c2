"""Running the watchers and sending alerts, each in its own thread so that no file waits for them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dls_core.alerts.channels import channel_names
from dls_core.alerts.files import files_of
from dls_core.alerts.problems import Topic
from dls_core.alerts.reporting import open_problems
from dls_core.alerts.sending import send_pending
from dls_core.errors import describe
from dls_core.lake.lake import Lake

_log = logging.getLogger(__name__)

_SENDING_SECONDS = 1
_WATCHING_SECONDS = 10
# However large the lake, watching takes about a twentieth of the time at most.
_WATCHING_REST = 20
# On a remote store, where each request costs money, both run this many times less often.
_REMOTE_SLOWER = 6


class Alerting:
    def __init__(self, lake: Lake) -> None:
        # Separate table handles, so that a long read never blocks the worker's writes.
        self._lake = Lake(lake.store, lake.queue, lake.clock)
        self._fault: str | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        stopped = threading.Event()
        threads = [
            threading.Thread(target=self._repeat, args=(*job, stopped), daemon=True)
            for job in ((_watch, _WATCHING_SECONDS, _WATCHING_REST), (_send, _SENDING_SECONDS, 0))
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stopped.set()
            for thread in threads:
                thread.join()

    def finish(self) -> None:
        """Runs the watchers and sends their alerts once, at the end of a single run."""
        self._run(_watch, _send)

    def _repeat(
        self, job: Callable[[Lake], None], seconds: float, rest: float, stop: threading.Event
    ) -> None:
        took = 0.0
        seconds *= _REMOTE_SLOWER if self._lake.store.is_remote else 1
        while not stop.wait(max(seconds, took * rest)):
            started = time.monotonic()
            self._run(job)
            took = time.monotonic() - started

    def _run(self, *jobs: Callable[[Lake], None]) -> None:
        try:
            for job in jobs:
                job(self._lake)
        except Exception as error:
            if self._fault != repr(error):
                self._fault = repr(error)
                _log.warning("No alert can go out. %s", describe(error))


def _send(lake: Lake) -> None:
    if channel_names():
        send_pending(lake)


def _watch(lake: Lake) -> None:
    """Runs the watchers. With no channel only the quality one runs, since monitors' alerts must close."""
    has_channels = bool(channel_names())
    if has_channels or any(map(files_of, open_problems(lake, Topic.QUALITY).values())):
        from dls_core.health.watchers.watch import (  # Its libraries load only when they are needed.
            WATCHERS,
            watch,
        )

        watch(lake, WATCHERS if has_channels else [Topic.QUALITY])
