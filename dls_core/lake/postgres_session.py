"""A PostgreSQL connection that gives up on a server which stays connected and never answers."""

from typing import Any

import psycopg
from psycopg.errors import _WaitTimeout


class BoundedConnection(psycopg.Connection[Any]):
    """Keepalives miss a frozen server, since its kernel answers them, and so does its own timeout."""

    patience_seconds: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.patience_seconds)
        except _WaitTimeout:
            self.pgconn.finish()  # which leaves it `broken`
            raise psycopg.OperationalError("The server did not answer in time.") from None
