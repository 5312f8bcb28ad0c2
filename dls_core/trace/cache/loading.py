"""Loading days for several visitors at once, so that none waits for a day that only another needs."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import date

import pyarrow as pa

THREADS = 2
# A rerun may have to read today and yesterday, and does not queue for that.
_FEW_DAYS = 2
_BUSY_SECONDS = 0.3


class Turns:
    """Long loads take a turn for each day, which bounds their memory and lets them alternate."""

    def __init__(self) -> None:
        self._turns, self._only_turn = threading.Semaphore(THREADS), threading.Lock()
        self._answered_at = 0.0

    def note_answer(self) -> None:
        self._answered_at = time.monotonic()

    @contextmanager
    def turn(self, began_at: float) -> Iterator[None]:
        """Waits for a turn. While other visitors are answered there is just one, to leave them a core."""
        is_shared = self._answered_at > max(began_at, time.monotonic() - _BUSY_SECONDS)
        with self._only_turn if is_shared else nullcontext(), self._turns:
            yield


class DayLoader:
    """Runs the loads of one table's days, never two of the same day at once."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._locks: dict[date, threading.Lock] = {}

    def load(self, days: Collection[date], load: Callable[[date], None]) -> None:
        """Calls `load` for each day. It should check whether another thread has just done its work."""
        began_at = time.monotonic()

        def alone(day: date) -> None:
            with self._locks.setdefault(day, threading.Lock()):
                load(day)

        def in_turn(day: date) -> None:
            with self._turns.turn(began_at):
                alone(day)

        if len(days) <= _FEW_DAYS:
            for day in days:
                alone(day)
            return
        with ThreadPoolExecutor(THREADS) as threads:
            list(threads.map(in_turn, sorted(days)))
        pa.default_memory_pool().release_unused()
