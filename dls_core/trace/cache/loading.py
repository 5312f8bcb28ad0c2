"""Loading days for several visitors at once, so that none waits for a day that only another needs."""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pyarrow as pa

THREADS = 2
# A rerun may have to read today and yesterday, and does not queue for that.
_FEW_DAYS = 2


class DayLoader:
    """Runs the loads of one table's days, never two of the same day at once."""

    def __init__(self, turns: threading.Semaphore) -> None:
        """Long loads take one of `turns` for each day, which bounds their memory and lets them alternate."""
        self._turns = turns
        self._locks: dict[date, threading.Lock] = {}

    def load(self, days: Collection[date], load: Callable[[date], None]) -> None:
        """Calls `load` for each day. It should check whether another thread has just done its work."""

        def alone(day: date) -> None:
            with self._locks.setdefault(day, threading.Lock()):
                load(day)

        def in_turn(day: date) -> None:
            with self._turns:
                alone(day)

        if len(days) <= _FEW_DAYS:
            for day in days:
                alone(day)
            return
        with ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(in_turn, sorted(days)))
        pa.default_memory_pool().release_unused()
