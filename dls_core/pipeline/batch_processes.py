"""Sharing a backlog of small files among processes, with the results that one process would get.

The processes read and check their batches at the same time, but take turns to trace and publish them, in
order. At its turn, a batch checks again the files of any feed that an earlier batch has changed.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from logging.handlers import QueueHandler
from math import ceil
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import SimpleQueue

from dls_core.background import in_background
from dls_core.errors import RetryableError, for_the_log
from dls_core.formats.limits import MIB, read_limits
from dls_core.lake.clock import utc_now
from dls_core.lake.lake import Lake, open_lake
from dls_core.pipeline.job import Job

BATCH_FILES = 250
# So that each child needs little memory, it takes only small files, and spills one that unpacks to more.
_SMALL_BYTES, _MEMORY_BYTES = MIB, 64 * MIB


def _can_share(jobs: Sequence[Job]) -> bool:
    """Whether jobs may be split into batches. An admin's skip, for one, must overtake its file's load."""
    keys = {job.delivery.file_key for job in jobs if job.message.request.command.reads_file}
    return len(keys) == len(jobs) and 2 * sum(map(_suits_a_child, jobs)) > len(jobs)


def _suits_a_child(job: Job) -> bool:
    # Which file a marker belongs to is decided while the files are read, so that cannot happen side by side.
    is_plain = job.sourcefile is not None and not job.sourcefile.marker
    return is_plain and job.delivery.size_bytes <= _SMALL_BYTES and not job.message.request.retries


@dataclass(eq=False)
class _Batch:
    jobs: Sequence[Job]
    before: "_Batch | None"
    ended: threading.Event = field(default_factory=threading.Event)

    def wait_for_turn(self) -> None:
        if self.before:
            self.before.ended.wait()


class BatchProcesses:
    """The child processes of a worker. They end when they are stopped, or when the worker dies."""

    def __init__(self, lake: Lake, count: int) -> None:
        self._lake, self._count = lake, count
        self._children: list[_Child] = []
        self._ending: list[_Child] = []

    def batch_size(self, usual: int, waiting: int) -> int:
        """The messages to receive at once, with `waiting` known to be on the queue."""
        if self._children:
            # A bucket is slower, and a worker that is told to stop first finishes all that it has received.
            return (len(self._children) + 1) * BATCH_FILES * (1 if self._lake.store.is_remote else 2)
        # Half is about as many as the worker handles while its children start.
        return usual // 2 if self._count and waiting > 2 * usual else usual

    def fit_to(self, jobs: Sequence[Job], has_backlog: Callable[[], bool]) -> bool:
        """Starts or stops the children as the jobs call for. Returns whether they can share these jobs."""
        if not _can_share(jobs):
            self.stop()
        elif self._children:
            return True
        elif self._count and has_backlog():
            self._start()  # they are ready by the next batch
        return False

    def _start(self) -> None:
        self.join()
        with suppress(OSError):  # without memory for another process, the worker goes on by itself
            while len(self._children) < self._count:
                self._children.append(_Child(self._lake.store.url()))

    def stop(self) -> None:
        for child in self._children:
            child.connection.close()
        self._ending, self._children = [*self._ending, *self._children], []
        self._ending = [child for child in self._ending if child.process.poll() is None]

    def join(self) -> None:
        while self._ending:
            self._ending.pop().process.wait()

    def run(self, jobs: Sequence[Job]) -> None:
        """Runs the jobs as `run_jobs` does, except that any transient error is left in its jobs' `fault`."""
        left, taking = _batches(jobs, len(self._children) + 1), threading.Lock()

        def work(child: _Child | None, _stop: object = None) -> None:
            while not (child and child.connection.closed):
                with taking:
                    suited = (one for one in left if not child or all(map(_suits_a_child, one.jobs)))
                    if (batch := next(suited, None)) is None:
                        return
                    left.remove(batch)
                try:
                    child.run(batch) if child else _run(self._lake, batch.jobs, batch.wait_for_turn)
                finally:
                    batch.wait_for_turn()  # even after an error, or the next could overtake an earlier one
                    batch.ended.set()

        with in_background(*(partial(work, child) for child in self._children)):
            try:
                work(None)
            finally:
                with taking:
                    while left:
                        left.pop().ended.set()


def _batches(jobs: Sequence[Job], processes: int) -> list[_Batch]:
    """Batches of one size, the same number for each process. A target's files stay together and in order."""
    by_target = defaultdict(list)
    for job in jobs:
        by_target[job.sourcefile and job.sourcefile.target_key].append(job)
    ordered = [job for together in by_target.values() for job in together]
    count = processes * ceil(len(jobs) / (processes * BATCH_FILES))
    size = max(ceil(len(jobs) / count), BATCH_FILES // 5)
    batches: list[_Batch] = []
    for start in range(0, len(ordered), size):
        batches.append(_Batch(ordered[start : start + size], batches[-1] if batches else None))
    return batches


def _run(lake: Lake, jobs: Sequence[Job], wait_for_turn: Callable[[], object]) -> None:
    from dls_core.pipeline.batch import run_jobs  # slow to import, so the children are started first

    try:
        run_jobs(lake, jobs, wait_for_turn)
    except (RetryableError, OSError) as fault:
        for job in jobs:
            job.fault = str(fault)


class _Child:
    def __init__(self, location: str) -> None:
        self.connection, theirs = Pipe()
        memory = min(read_limits().max_memory_bytes, _MEMORY_BYTES)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, location, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"DLS_MAX_MEMORY_BYTES": str(memory)},
                # So that Ctrl-C reaches the worker alone, which finishes its files first.
                start_new_session=True,
            )

    def run(self, batch: _Batch) -> None:
        try:
            self.connection.send([replace(job, clock=_now) for job in batch.jobs])
            while (answer := self.connection.recv()) is None:
                batch.wait_for_turn()
                self.connection.send(None)
        except Exception:  # of any kind, since a job without a fault counts as done
            self.connection.close()
            # The worker retries them in its own process, where a file that causes a crash is isolated.
            answer = ["A process of the worker ended unexpectedly."] * len(batch.jobs), []
        faults, records = answer
        for job, fault in zip(batch.jobs, faults, strict=True):
            job.fault = fault
        for record in records:
            if (log := logging.getLogger(record.name)).isEnabledFor(record.levelno):
                log.handle(record)


def _now(_sent_at: datetime) -> datetime:
    return utc_now()


def serve(location: str, connection: Connection) -> None:
    """A child's life. It is sent jobs, sends None to wait for its turn, and answers with their faults."""
    import dls_core.pipeline.batch  # noqa: F401 (now, while the worker runs its first batch)

    # A service manager signals every process, and the worker finishes its files first.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    records: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logging.getLogger().addHandler(QueueHandler(records))
    logging.getLogger("dls_core").setLevel(logging.INFO)

    def wait_for_turn() -> None:
        connection.send(None)
        connection.recv()

    with suppress(EOFError, ConnectionError, RetryableError):
        lake = open_lake(location)
        while jobs := connection.recv():
            _run(lake, jobs, wait_for_turn)
            connection.send(([job.fault for job in jobs], [records.get() for _ in range(records.qsize())]))


if __name__ == "__main__":
    try:
        serve(sys.argv[1], Connection(int(sys.argv[2])))
    except Exception as error:
        sys.exit(f"Unexpected {for_the_log(error)}")
