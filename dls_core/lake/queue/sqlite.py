"""The embedded queue: one SQLite file, shared by the processes of one machine."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from dls_core.errors import Unavailable
from dls_core.lake.clock import Clock, utc_now
from dls_core.lake.queue.base import QueueDepth, Received

_TABLE = """
create table if not exists messages (
    id integer primary key autoincrement,
    body text not null,
    visible_at real not null,
    times_received integer not null default 0,
    dead integer not null default 0
)"""


class SqliteQueue:
    url: str | None = None
    region = ""

    def __init__(self, path: Path, visibility_seconds: float = 10, clock: Clock = utc_now) -> None:
        self.visibility_seconds = visibility_seconds
        self._path = path
        self._clock = clock

    def send(self, bodies: Sequence[str], delay_seconds: float = 0) -> list[bool]:
        visible_at = self._now() + delay_seconds
        with self._transaction() as db:
            db.executemany(
                "insert into messages (body, visible_at) values (?, ?)",
                [(body, visible_at) for body in bodies],
            )
        return [True] * len(bodies)

    def receive(self, limit: int, wait_seconds: float = 0) -> list[Received]:
        with self._transaction() as db:
            now = self._now()
            rows = db.execute(
                """update messages set visible_at = ?, times_received = times_received + 1
                   where id in (select id from messages where not dead and visible_at <= ?
                                order by id limit ?)
                   returning id, body, times_received""",
                (now + self.visibility_seconds, now, limit),
            ).fetchall()
        return [Received(body, str(row_id), times) for row_id, body, times in sorted(rows)]

    def extend(self, messages: Sequence[Received]) -> None:
        until = self._now() + self.visibility_seconds
        self._for_each(messages, "update messages set visible_at = ? where id in", until)

    def release(self, messages: Sequence[Received]) -> None:
        self._for_each(messages, "update messages set visible_at = ? where id in", self._now())

    def acknowledge(self, messages: Sequence[Received]) -> None:
        self._for_each(messages, "delete from messages where id in")

    def dead_letter(self, messages: Sequence[Received]) -> None:
        self._for_each(messages, "update messages set dead = 1 where id in")

    def dead_letters(self, limit: int) -> list[str]:
        with self._transaction() as db:
            rows = db.execute("select body from messages where dead order by id limit ?", (limit,))
            return [body for (body,) in rows]

    def redrive(self) -> int:
        with self._transaction() as db:
            revive = "update messages set dead = 0, times_received = 0, visible_at = 0 where dead"
            return db.execute(revive).rowcount

    def depth(self) -> QueueDepth:
        with self._transaction() as db:
            *counts, oldest = db.execute(
                """select count(*) filter (where not dead and visible_at <= :now),
                          count(*) filter (where not dead and visible_at > :now and times_received > 0),
                          count(*) filter (where not dead and visible_at > :now and times_received = 0),
                          count(*) filter (where dead),
                          min(visible_at) filter (where not dead and visible_at between 1 and :now)
                   from messages""",
                {"now": self._now()},
            ).fetchone()
        waiting, in_flight, delayed, dead = counts
        return QueueDepth(waiting, in_flight, delayed, dead, oldest and datetime.fromtimestamp(oldest, UTC))

    def _now(self) -> float:
        return self._clock().timestamp()

    def _for_each(self, messages: Sequence[Received], statement: str, *values: float) -> None:
        """Runs a statement that ends in `where id in` on the messages."""
        ids = json.dumps([int(message.receipt) for message in messages])
        with self._transaction() as db:
            db.execute(f"{statement} (select value from json_each(?))", (*values, ids))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=30, isolation_level="IMMEDIATE")) as db, db:
                db.execute(_TABLE)
                yield db
        except sqlite3.Error as error:
            raise Unavailable(f"The queue {self._path} cannot be used: {error}.") from error
