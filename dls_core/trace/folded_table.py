"""One DuckDB table that follows some days of one event table."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime

import pyarrow as pa
from duckdb import DuckDBPyConnection, TransactionException

from dls_core.trace.event_days import EventDays, Mark, Snapshot
from dls_core.trace.folds import Fold

_TOLERATED_DEAD_ROWS = 20_000


class FoldedTable:
    """For one thread at a time."""

    def __init__(self, db: DuckDBPyConnection, events: EventDays, fold: Fold) -> None:
        self.events = events
        self.fold = fold
        self._db = db
        self._marks: dict[date, Mark] = {}
        self._used_at: dict[date, datetime] = {}
        self._dead_rows = 0
        self.run(f"create table {fold.table} as {fold.rows}", date.min, events.schema.empty_table())

    @property
    def days(self) -> Collection[date]:
        return self._marks.keys()

    def catch_up(self, snapshot: Snapshot, first: date, last: date, now: datetime) -> None:
        for day in sorted(day for day in {*snapshot.marks, *self._marks} if first <= day <= last):
            mark = snapshot.marks.get(day, Mark())
            if mark != self._marks.get(day):
                self._apply(snapshot, day)
            self._marks[day], self._used_at[day] = mark, now

    def evict(self, unused_since: datetime) -> None:
        for day in [day for day, used_at in self._used_at.items() if used_at < unused_since]:
            self._delete("day = $day", day=day)
            del self._marks[day], self._used_at[day]
        if self._dead_rows > _TOLERATED_DEAD_ROWS:
            # Only a checkpoint frees deleted rows. While a reader prevents one, the next call tries again.
            with suppress(TransactionException):
                self._db.execute("checkpoint")
                self._dead_rows = 0

    def run(self, statement: str, day: date, events: pa.Table) -> None:
        """Runs a statement that has the fold's `rows` in it."""
        self._db.register("folded", self.fold.fold(events))
        try:
            self._db.execute(statement, {"day": day})
        finally:
            self._db.unregister("folded")

    def _apply(self, snapshot: Snapshot, day: date) -> None:
        added = snapshot.added_since(day, self._marks.get(day))
        events = snapshot.whole_day(day) if added is None else added
        with transaction(self._db):
            if added is None and day in self._marks:
                self._delete("day = $day", day=day)
            if added is None and not self.fold.spans_days:
                self.run(f"insert into {self.fold.table} {self.fold.rows}", day, events)
            else:
                self._merge(day, events)

    def _merge(self, day: date, events: pa.Table) -> None:
        """Adds the new rows, and then replaces those of each key that now has two."""
        table, key = self.fold.table, self.fold.key
        same_day = "true" if self.fold.spans_days else f"day = '{day}'"
        self._db.register("touched", events.select([key]))
        known = f"select {key} from {table} semi join touched using ({key}) where {same_day}"
        self._db.execute(f"create temp table known as {known}")
        self._db.unregister("touched")
        self.run(f"insert into {table} {self.fold.rows}", day, events)
        if self._count("known"):
            doubled = f"{same_day} and {key} in (from known)"
            self._db.execute(f"create temp table parts as from {table} where {doubled}")
            self._delete(doubled)
            self._db.execute(f"insert into {table} {self.fold.merge}; drop table parts")
        self._db.execute("drop table known")

    def _delete(self, where: str, **values: object) -> None:
        self._dead_rows += self._db.execute(
            f"delete from {self.fold.table} where {where}", values
        ).fetchall()[0][0]

    def _count(self, table: str) -> int:
        return self._db.execute(f"select count(*) from {table}").fetchall()[0][0]


@contextmanager
def transaction(db: DuckDBPyConnection) -> Iterator[None]:
    db.begin()
    try:
        yield
    except BaseException:
        db.rollback()
        raise
    db.commit()
