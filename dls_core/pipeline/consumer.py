"""Taking messages off the queue: batches, retries with back-off, and dead letters."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from dls_core.background import BackgroundThread, backoff
from dls_core.errors import InvalidInput, RetryableError
from dls_core.lake.detection import Feeds
from dls_core.lake.lake import Lake
from dls_core.lake.queue.base import Received
from dls_core.lake.queue.messages import Message, decode_messages, send_all
from dls_core.pipeline.batch_processes import BatchProcesses
from dls_core.pipeline.intake import take_in
from dls_core.pipeline.job import Job, StepClock
from dls_core.pipeline.landing.notifications import is_for_us

_log = logging.getLogger(__name__)

BATCH_MESSAGES = 200
# Batch size by receive count. An unacknowledged message may have crashed a worker, so its batches shrink.
_BATCH_SIZES = {1: 50, 2: 12, 3: 3}
MOST_RECEIVES = 8
_LONGEST_DELAY_SECONDS = 60
# Larger files go to a second thread, one at a time, so that the small ones behind them keep moving.
LARGE_BYTES = 64 * 2**20
# How long a large file waits before its next try when the large-file thread is busy.
_LARGE_FILE_DELAY_SECONDS = 3


@dataclass(frozen=True)
class _Taken:
    received: Received
    messages: list[Message]

    @property
    def earlier_receives(self) -> int:
        earlier = max((message.request.unanswered for message in self.messages), default=0)
        return earlier + self.received.times_received - 1

    @property
    def batch_size(self) -> int:
        return _BATCH_SIZES.get(self.earlier_receives, 1) if self.earlier_receives else BATCH_MESSAGES


class Consumer:
    def __init__(self, lake: Lake, clock: StepClock, processes: int = 1) -> None:
        self.files_handled = 0
        # The last batch's transient error, if any.
        self.fault: str | None = None
        self._lake = lake
        self._clock = clock
        self._held: list[Received] = []
        self._size = BATCH_MESSAGES
        self._large_files = BackgroundThread("large-file")
        self._held_large: list[Received] = []
        self.processes = BatchProcesses(lake, processes - 1)

    def extend_visibility(self) -> None:
        """Keeps the messages in progress hidden on the queue. Called from another thread."""
        if held := [*self._held, *(self._held_large if self._large_files.is_busy else ())]:
            self._lake.queue.extend(held)

    def finish(self) -> None:
        """Waits for the large file in progress, if any, and tells the child processes to end."""
        self.processes.stop()
        self._large_files.join()

    def consume(self, feeds: Callable[[], Feeds], wait_seconds: float, waiting: int = 0) -> bool:
        """Receives and handles one batch, loading `feeds` after the wait. Returns False if none came."""
        limit = self._limit(waiting)
        received = self._held = self._lake.queue.receive(limit, wait_seconds)
        try:
            if received and self._lake.external().files:  # it was mapped during the poll
                self._held = []
                self._lake.queue.release(received)
                return False
            batch = self._batch_from(self._readable(received))
            self._held = [one.received for one in batch]
            if batch:
                self._handle(batch, feeds, is_full=self._size == BATCH_MESSAGES and len(batch) == limit)
            else:
                self.processes.stop()
        finally:
            self._held = []
        return bool(received)

    def _limit(self, waiting: int = 0) -> int:
        return self.processes.batch_size(self._size, waiting) if self._size == BATCH_MESSAGES else self._size

    def _readable(self, received: Sequence[Received]) -> list[_Taken]:
        readable, dead = [], []
        for one in received:
            try:
                ours = [each for each in decode_messages(one.body) if is_for_us(self._lake.store, each)]
                readable.append(_Taken(one, ours))
            except InvalidInput:
                dead.append(one)
        if dead := dead + [one.received for one in readable if one.earlier_receives >= MOST_RECEIVES]:
            _log.warning("%d messages went to the dead letters.", len(dead))
            self._lake.queue.dead_letter(dead)
        return [one for one in readable if one.earlier_receives < MOST_RECEIVES]

    def _batch_from(self, taken: list[_Taken]) -> list[_Taken]:
        """Returns a batch of the least-received messages. The rest are requeued, so a crash spares them."""
        size = self._size = max((one.batch_size for one in taken), default=BATCH_MESSAGES)
        batch = [one for one in taken if one.batch_size == size][: self._limit()]
        chosen = {one.received for one in batch}
        if others := [one for one in taken if one.received not in chosen]:
            send_all(
                self._lake.queue,
                [m.asking(unanswered=one.earlier_receives) for one in others for m in one.messages],
            )
            self._lake.queue.acknowledge([one.received for one in others])
        return batch

    def _handle(self, batch: list[_Taken], feeds: Callable[[], Feeds], *, is_full: bool) -> None:
        messages = [message for one in batch for message in one.messages]
        try:
            jobs = take_in(self._lake, messages, feeds(), self._clock) if messages else []
        except (RetryableError, OSError) as fault:
            self._retry_later(messages, str(fault))
            jobs = []
        alone = {id(one.messages[0]): one.received for one in batch if len(one.messages) == 1}
        large = {received: job for job in jobs if _is_large(job) and (received := alone.get(id(job.message)))}
        waiting = []
        for received, job in large.items():
            if self._large_files.is_busy:
                waiting.append(job.message)
            else:
                self._held_large = [received]
                self._large_files.start(self._run, [job], [received])
                self._held = [other for other in self._held if other != received]
        if waiting:
            send_all(self._lake.queue, waiting, _LARGE_FILE_DELAY_SECONDS)
        set_aside = {id(job) for job in large.values()}
        small = [job for job in jobs if id(job) not in set_aside]
        is_shared = self.processes.fit_to(small, lambda: is_full and self._has_backlog())
        self._run(small, self._held, is_shared)

    def _has_backlog(self) -> bool:
        with suppress(RetryableError):
            return self._lake.queue.depth().waiting >= BATCH_MESSAGES
        return False

    def _run(self, jobs: list[Job], received: list[Received], is_shared: bool = False) -> None:
        from dls_core.pipeline.batch import run_jobs  # a worker with nothing to do needs no step

        try:
            self.processes.run(jobs) if is_shared else run_jobs(self._lake, jobs)
        except (RetryableError, OSError) as fault:
            self._retry_later([job.message for job in jobs], str(fault))
        else:
            if postponed := [job for job in jobs if job.fault]:
                self._retry_later([job.message for job in postponed], postponed[0].fault or "")
            elif jobs:
                self.fault = None
            self.files_handled += len(jobs) - len(postponed)
        self._lake.queue.acknowledge(received)

    def _retry_later(self, messages: Sequence[Message], fault: str) -> None:
        """Requeues messages with back-off, as new ones so that transient errors never dead-letter them."""
        self.fault = fault
        _log.warning("%d files will be tried again: %s", len(messages), fault)
        by_delay = defaultdict(list)
        for message in messages:
            retries = message.request.retries
            delay = int(backoff(retries, 1, _LONGEST_DELAY_SECONDS))
            by_delay[delay].append(message.asking(retries=retries + 1, unanswered=0))
        for delay, later in by_delay.items():
            send_all(self._lake.queue, later, delay)


def _is_large(job: Job) -> bool:
    return job.delivery.size_bytes > LARGE_BYTES and job.message.request.command.reads_file
