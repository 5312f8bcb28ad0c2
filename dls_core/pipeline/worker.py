"""The worker: lists Landing, consumes messages, runs maintenance and writes its heartbeat."""

import logging
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from dls_core.background import PeriodicTask, backoff, in_background
from dls_core.config.environment import read_environment
from dls_core.errors import RetryableError, Unavailable
from dls_core.lake.detection import Feeds
from dls_core.lake.heartbeats import Heartbeat, remove_heartbeat, write_heartbeat
from dls_core.lake.lake import Lake
from dls_core.pipeline.consumer import Consumer
from dls_core.pipeline.job import StepClock
from dls_core.pipeline.landing.listing import LandingWatch
from dls_core.pipeline.tasks.alerting import Alerting
from dls_core.pipeline.tasks.maintenance import Maintenance
from dls_core.pipeline.tasks.monitors import MonitorTask
from dls_core.pipeline.tasks.rebuild_thread import RebuildTask
from dls_core.pipeline.tasks.target_history import vacuum_targets

_log = logging.getLogger(__name__)

SETTLE_SECONDS = 3.0
_FOLDER_LISTING_SECONDS, _BUCKET_LISTING_SECONDS = 1.0, 30.0
_IDLE_SECONDS, _WATCHING_SECONDS = 0.25, 2
# How long `run_once` waits for files that keep hitting a transient error.
_PATIENCE_SECONDS = 20


class Worker:
    def __init__(
        self,
        lake: Lake,
        settle_seconds: float = SETTLE_SECONDS,
        step_clock: StepClock | None = None,
        *,
        watch_only: bool = False,
        processes: int = 1,
    ) -> None:
        """Each of the other `processes` opens the lake anew from its location, with the real clock."""
        self._lake = lake
        self._always_watches = self._watches = watch_only
        self._may_receive = not lake.queue.url
        self._id = uuid.uuid4().hex[:12]
        self._started_at = lake.clock()
        remote = lake.store.is_remote
        usual = _BUCKET_LISTING_SECONDS if remote else _FOLDER_LISTING_SECONDS
        self._landing = LandingWatch(lake, settle_seconds, read_environment().listing_seconds or usual)
        self._beat_seconds = 15 if remote else 2.5
        self._consumer = Consumer(lake, step_clock or (lambda _sent_at: lake.clock()), processes)
        self._alerting = Alerting(lake)
        maintenance = Maintenance(lake)
        self._monitors = MonitorTask(lake)
        self._tasks = [
            PeriodicTask(job, seconds, "Maintenance failed.")
            for job, seconds in (
                (maintenance.compact, 10),
                (maintenance.expire, 600),
                (maintenance.vacuum, 3600),
                (lambda: vacuum_targets(lake), 60),
                (self._monitors.start_due, 20 if remote else 5),
            )
        ]
        self._rebuilds = RebuildTask(lake)
        self._next_rebuilds = 0.0
        self._maintained_at: datetime | None = None
        self._known_feeds: tuple[int, Feeds] | None = None
        self._fault: str | None = None

    @property
    def files_handled(self) -> int:
        return self._consumer.files_handled

    def only_watches(self) -> bool:
        """Whether it leaves Landing and the queue alone. That can change while it runs."""
        self._watches = self._always_watches or self._lake.external().files is not None
        # Removing the mapping for a moment must not make it take their messages.
        if self._watches and self._lake.queue.url:
            self._always_watches = True
        return self._watches

    def run_forever(self, stop: threading.Event) -> None:
        """Runs the worker until `stop` is set, and then finishes the current batch."""
        failures = 0
        with self._alive(), self._alerting.running():
            while not stop.is_set():
                try:
                    if self._fault:
                        self._lake.check_reachable()
                    if self._looks_at_mapping():
                        self.only_watches()
                    busy = not self._watches and self._move_files()
                    self._run_tasks()
                    self._fault, failures = None, 0
                    if self._watches or not self._may_receive:
                        stop.wait(_WATCHING_SECONDS)
                except RetryableError as fault:
                    self._fault, busy, failures = str(fault), False, failures + 1
                    _log.warning("Waiting: %s", fault)
                if not busy:
                    stop.wait(backoff(failures, _IDLE_SECONDS, 10))
        self._consumer.processes.join()

    def run_once(
        self,
        progress: Callable[[int, int], None] = lambda _done, _total: None,
        stop: threading.Event | None = None,
    ) -> None:
        """Processes everything in Landing and on the queue as far as it can go, then returns."""
        with self._alive(), self._alerting.running():
            if not self.only_watches():
                self._landing.take_all(self._feeds())
            self._drain(progress, stop or threading.Event())
            self._run_tasks(all_of_them=True)
            self._monitors.finish()
        self._alerting.finish()
        self._consumer.processes.join()

    def drain(self, progress: Callable[[int, int], None] = lambda _done, _total: None) -> None:
        """Handles the queue's messages and nothing else."""
        with self._alive():
            self._drain(progress, threading.Event())

    def _looks_at_mapping(self) -> bool:
        """Always, except that a bucket is not asked at each poll of an empty embedded queue."""
        lake = self._lake
        if self._watches or lake.queue.url or not (lake.store.is_remote and self._landing.seconds_until_due):
            return True
        return bool(lake.queue.depth().waiting)

    def _receives(self) -> bool:
        """Whether the lake is in use. Until then, an SQS queue may be that of a pipeline yet to be mapped."""
        lake = self._lake
        self._may_receive = self._may_receive or bool(lake.sourcefiles() or lake.deliveries.version())
        return self._may_receive

    def _move_files(self) -> bool:
        if not self._landing.seconds_until_due:
            self._lake.check_reachable()
            self._landing.look_if_due(self._feeds())
        if not self._receives():
            return False
        busy = self._consumer.consume(self._feeds, max(1, self._landing.seconds_until_due))
        self._start_rebuilds(busy)
        return busy

    def _drain(self, progress: Callable[[int, int], None], stop: threading.Event) -> None:
        handled, moved_at = self.files_handled, time.monotonic()
        while not (stop.is_set() or self.only_watches()) and self._receives():
            if self._rebuilds.run_due(stop):
                moved_at = time.monotonic()
            depth = self._lake.queue.depth()
            left = depth.waiting + depth.in_flight + depth.delayed
            progress(self.files_handled, self.files_handled + left)
            # Only a long poll queries all of SQS's servers.
            if self._consumer.consume(self._feeds, wait_seconds=1, waiting=depth.waiting):
                self._run_tasks()
            elif not left:
                return
            else:
                stop.wait(_IDLE_SECONDS / 5)
            if self.files_handled != handled or depth.in_flight:
                handled, moved_at = self.files_handled, time.monotonic()
            elif time.monotonic() - moved_at > _PATIENCE_SECONDS:
                _log.warning("%d messages stay on the queue, to be tried again later.", left)
                return

    def _start_rebuilds(self, has_handled_messages: bool) -> None:
        if has_handled_messages or time.monotonic() >= self._next_rebuilds:
            self._next_rebuilds = time.monotonic() + (15 if self._lake.store.is_remote else 1)
            self._rebuilds.start_due()

    def _feeds(self) -> Feeds:
        version = self._lake.catalog.table.version()
        if self._known_feeds is None or self._known_feeds[0] != version:
            self._known_feeds = version, Feeds(self._lake.sourcefiles(), self._lake.settings())
        return self._known_feeds[1]

    def _run_tasks(self, *, all_of_them: bool = False) -> None:
        for task in self._tasks:
            if all_of_them or task.is_due:
                self._lake.check_reachable()  # or an outage would be the task's error until its next run
                task.run()
                if not task.fault:
                    self._maintained_at = self._lake.clock()

    @contextmanager
    def _alive(self) -> Iterator[None]:
        beat = PeriodicTask(self._beat, self._beat_seconds, "The heartbeat could not be written.")
        extend = PeriodicTask(
            self._consumer.extend_visibility,
            self._lake.queue.visibility_seconds / 4,
            "The messages in progress may return to the queue.",
        )
        with suppress(RetryableError):
            self.only_watches()
        with suppress(RetryableError):
            self._beat()
        # A thread each, so that a slow store cannot delay the extension of the messages' visibility.
        with in_background(beat.repeat, extend.repeat):
            yield
            self._consumer.finish()
            self._rebuilds.stop()
        with suppress(Unavailable):
            remove_heartbeat(self._lake.store, self._id)

    def _beat(self) -> None:
        watch_only = self._watches
        heartbeat = Heartbeat(
            worker_id=self._id,
            host=socket.gethostname(),
            started_at=self._started_at,
            beat_at=self._lake.clock(),
            watch_only=watch_only,
            files_handled=self.files_handled,
            last_upkeep_at=self._maintained_at,
            listing_due_at=self._landing.due_at,
            passed_over=() if watch_only else tuple(self._landing.passed_over[:5]),
            fault=self._fault
            or (None if watch_only else self._consumer.fault)
            or next((one.fault for one in self._tasks if one.fault), None),
        )
        write_heartbeat(self._lake.store, heartbeat)
