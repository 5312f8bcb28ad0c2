"""Taking messages off the queue: batches, retries with back-off, and dead letters."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dls_core.errors import InvalidInput, RetryableError, Unavailable
from dls_core.lake.lake import Lake
from dls_core.lake.messages import Message, decode_messages
from dls_core.lake.queue import Received
from dls_core.pipeline.batch import run_jobs
from dls_core.pipeline.detection import Feeds
from dls_core.pipeline.intake import take_in
from dls_core.pipeline.job import StepClock

_log = logging.getLogger(__name__)

BATCH_MESSAGES = 200
# A message that came back unanswered may be what killed a worker, so it travels in ever smaller company.
_COMPANY = {1: BATCH_MESSAGES, 2: 25, 3: 5}
MOST_RECEIVES = 8
_LONGEST_DELAY_SECONDS = 60


class Consumer:
    def __init__(self, lake: Lake, clock: StepClock) -> None:
        self.files_handled = 0
        # The passing fault that the last batch met.
        self.fault: str | None = None
        self._lake = lake
        self._clock = clock
        self._held: list[Received] = []

    def keep_hidden(self) -> None:
        """Called from another thread, while a long file is under way."""
        if held := list(self._held):
            self._lake.queue.extend(held)

    def consume(self, feeds: Feeds) -> bool:
        """Handles what one call to the queue gives. False when that was nothing."""
        received = self._held = self._lake.queue.receive(BATCH_MESSAGES)
        try:
            readable = self._readable(received)
            for together in self._companies(list(readable)):
                self._handle([message for one in together for message in readable[one]], feeds)
                self._lake.queue.acknowledge(together)
                self._held = list(set(self._held) - set(together))
        finally:
            self._held = []
        return bool(received)

    def _readable(self, received: Sequence[Received]) -> dict[Received, list[Message]]:
        readable, dead = {}, [one for one in received if one.times_received > MOST_RECEIVES]
        for one in received:
            if one.times_received <= MOST_RECEIVES:
                try:
                    readable[one] = decode_messages(one.body)
                except InvalidInput:
                    dead.append(one)
        if dead:
            _log.warning("%d messages went to the dead letters.", len(dead))
            self._lake.queue.bury(dead)
        return readable

    def _companies(self, received: Sequence[Received]) -> Iterator[list[Received]]:
        by_size = defaultdict(list)
        for one in received:
            by_size[_COMPANY.get(one.times_received, 1)].append(one)
        for size in sorted(by_size, reverse=True):
            for start in range(0, len(by_size[size]), size):
                yield by_size[size][start : start + size]

    def _handle(self, messages: list[Message], feeds: Feeds) -> None:
        try:
            jobs = take_in(self._lake, messages, feeds, self._clock) if messages else []
            run_jobs(self._lake, jobs)
        except RetryableError as fault:
            self._send_round_again(messages, str(fault))
            return
        self.fault = None
        if postponed := [job for job in jobs if job.fault]:
            self._send_round_again([job.message for job in postponed], postponed[0].fault or "")
        self.files_handled += len(jobs) - len(postponed)

    def _send_round_again(self, messages: Sequence[Message], fault: str) -> None:
        """As new messages, so that waiting out a fault never counts towards the dead letters."""
        self.fault = fault
        _log.warning("%d files will be tried again: %s", len(messages), fault)
        by_delay = defaultdict(list)
        for message in messages:
            retries = message.request.retries
            again = replace(message, request=message.request.model_copy(update={"retries": retries + 1}))
            by_delay[min(2 ** min(retries, 10), _LONGEST_DELAY_SECONDS)].append(again.encode())
        for delay, bodies in by_delay.items():
            if not all(self._lake.queue.send(bodies, delay)):
                raise Unavailable("The queue did not take every message.")
