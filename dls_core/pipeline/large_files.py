"""A second thread for large files, one at a time, so that the small ones behind them keep moving."""

import logging
from collections.abc import Callable

from dls_core.background import BackgroundThread
from dls_core.errors import RetryableError
from dls_core.lake.queue.base import Received
from dls_core.pipeline.job import Job

_log = logging.getLogger(__name__)

LARGE_BYTES = 64 * 2**20


def is_large(job: Job) -> bool:
    return job.delivery.size_bytes > LARGE_BYTES and job.message.request.command.reads_file


class LargeFileThread:
    def __init__(self) -> None:
        # The message in progress, which must stay hidden on the queue.
        self.held: list[Received] = []
        self._thread = BackgroundThread("large-file")

    def try_to_start(self, received: Received, work: Callable[[], None]) -> bool:
        if self._thread.is_busy:
            return False
        self.held = [received]
        self._thread.start(self._run, work)
        return True

    def finish(self) -> None:
        self._thread.join()

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except RetryableError as fault:  # the message reappears on the queue
            _log.warning("Waiting: %s", fault)
        finally:
            self.held = []
