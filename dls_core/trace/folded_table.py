"""One DuckDB table that follows some days of one event table."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date, datetime

import pyarrow as pa
from duckdb import DuckDBPyConnection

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
        self.run(f"create table {fold.table} as {fold.fold}", date.min, events.schema.empty_table())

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
        if self._dead_rows > _TOLERATED_DEAD_ROWS and self._dead_rows > self._count(self.fold.table) / 2:
            # DuckDB keeps the memory of deleted rows until their table is written anew.
            self._db.execute(f"create or replace table {self.fold.table} as from {self.fold.table}")
            self._dead_rows = 0

    def run(self, statement: str, day: date, events: pa.Table) -> None:
        """Runs a statement that has the fold in it."""
        self._db.register("events", self.fold.prepare(events))
        try:
            self._db.execute(statement, {"day": day})
        finally:
            self._db.unregister("events")

    def _apply(self, snapshot: Snapshot, day: date) -> None:
        added = snapshot.added_since(day, self._marks.get(day))
        events = snapshot.whole_day(day) if added is None else added
        with transaction(self._db):
            if added is None and day in self._marks:
                self._delete("day = $day", day=day)
            if added is None and not self.fold.spans_days:
                self.run(f"insert into {self.fold.table} {self.fold.fold}", day, events)
            else:
                self._merge(day, events)

    def _merge(self, day: date, events: pa.Table) -> None:
        table, key = self.fold.table, self.fold.key
        self.run(f"create temp table parts as {self.fold.fold}", day, events)
        same_day = "true" if self.fold.spans_days else f"day = '{day}'"
        self._db.execute(
            f"""create temp table known as
                select rowid as id from {table} where {same_day} and {key} in (select {key} from parts)"""
        )
        if self._count("known"):
            self._db.execute(f"insert into parts from {table} where rowid in (from known)")
            self._delete("rowid in (from known)")
            self._db.execute(f"insert into {table} {self.fold.merge}")
        else:
            self._db.execute(f"insert into {table} from parts")
        self._db.execute("drop table parts; drop table known")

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
