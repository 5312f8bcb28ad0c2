"""The connection class for PostgreSQL. It stands apart because psycopg is an optional extra."""

from typing import Any

import psycopg
from psycopg.errors import _WaitTimeout


class BoundedConnection(psycopg.Connection[Any]):
    """A connection with a client-side timeout. Keepalives and server timeouts both miss a frozen server."""

    patience_seconds: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.patience_seconds)
        except _WaitTimeout:
            self.pgconn.finish()  # which leaves it `broken`
            raise psycopg.OperationalError("The server did not answer in time.") from None
