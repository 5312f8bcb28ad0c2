"""Freeing deleted rows at a moment when nobody uses the cached tables."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from duckdb import DuckDBPyConnection, TransactionException

_TOLERATED = 200_000


class DeadRows:
    """Only a checkpoint frees deleted rows. It renumbers the others, even for a transaction that is open."""

    def __init__(self, db: DuckDBPyConnection) -> None:
        self._db = db.cursor()
        # Reentrant, since the garbage collector may close an abandoned reader at any point.
        self._lock = threading.RLock()
        self._users = self._count = 0

    def add(self, count: int) -> None:
        with self._lock:
            self._count += count

    @contextmanager
    def staying(self) -> Iterator[None]:
        """Wraps each use of the tables. The last user to leave frees the rows, if there are many."""
        with self._lock:
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users and self._count > _TOLERATED:
                    # If another cursor prevents it, the next user tries again.
                    with suppress(TransactionException):
                        self._db.execute("checkpoint")
                        self._count = 0
