"""A DuckDB table and its rollup, kept in sync with some days of an event table."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from dls_core.errors import DlsError
from dls_core.lake.clock import Clock
from dls_core.lake.sql import one_of
from dls_core.trace.cache.dead_rows import DeadRows
from dls_core.trace.cache.loading import THREADS, DayLoader
from dls_core.trace.cache.snapshots import DayFiles, EventTable, Snapshot
from dls_core.trace.cache.tables import TableSpec

KEEP_UNUSED_DAYS_FOR = timedelta(minutes=30)
SLOT = timedelta(minutes=15)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FEW_ROWS = 50


@dataclass(frozen=True)
class CachedDay:
    files: DayFiles
    # The revisions at which the day was read whole, and last changed. Each row has the one that wrote it.
    loaded: int
    revision: int
    # For each slot of time, the last revision whose earliest changed row lay in it.
    changes: Mapping[datetime, int] = field(default_factory=dict)

    def changed(self, earliest: datetime | None, revision: int) -> "CachedDay":
        changes = {slot_of(earliest): revision} if earliest else {}
        return replace(self, revision=revision, changes={**self.changes, **changes})

    def revision_before(self, slot: datetime) -> int:
        """Returns the last revision that changed a row whose time is before the start of a slot."""
        return max((revision for one, revision in self.changes.items() if one < slot), default=self.loaded)


def is_recent(day: date, now: datetime) -> bool:
    """Whether commits are likely to add to a day, so that it pays to cache it whole."""
    return day >= now.astimezone(UTC).date() - timedelta(days=1)


def slot_of(instant: datetime) -> datetime:
    """Returns the start of an instant's slot."""
    return instant - (instant - _EPOCH) % SLOT


def with_row_ids(ids: list[int]) -> str:
    """Returns a test of `rowid`. With the range, the scan takes a third as long as with a list alone."""
    if not ids:
        return "false"
    listed = f"'{ids}'::bigint[]"
    test = (
        f"list_contains({listed}, rowid)" if len(ids) <= _FEW_ROWS else f"rowid in (select unnest({listed}))"
    )
    return f"rowid between {min(ids)} and {max(ids)} and {test}"


class CachedTable:
    """A cached table with one row per key, reduced from events and loaded by day.

    A day that is not cached only adds rows, so it is loaded outside the lock. All else happens under it.
    """

    def __init__(
        self,
        db: DuckDBPyConnection,
        events: EventTable,
        spec: TableSpec,
        loader: DayLoader,
        dead_rows: DeadRows,
        clock: Clock,
    ) -> None:
        self.events = events
        self.spec = spec
        self._root, self._db, self._loader, self._clock = db, db.cursor(), loader, clock
        self._lock = threading.Lock()
        self._revisions = count(1)
        self._days: dict[date, CachedDay] = {}
        self._used_at: dict[date, datetime] = {}
        # Days whose keys may be on another day too, and days whose rollup is out of date.
        self._unmerged: set[date] = set()
        self._unrolled: set[date] = set()
        self._dead_rows = dead_rows
        self._no_rows = spec.reduce(events.schema.empty_table())
        with spec.selecting(self._db, self._no_rows) as rows:
            self._db.execute(f"create table {spec.name} as select *, 0::bigint as revision from ({rows})")
        # Rows that lost to a row of another day. They count again if that day is dropped.
        self._overtaken = f"overtaken_{spec.name}"
        self._db.execute(f"create table {self._overtaken} as from {spec.name}")
        # SQL for a relation with a row for each key and day.
        self.daily_rows = (
            f"(from {spec.name} union all from {self._overtaken})" if spec.spans_days else spec.name
        )
        self._db.execute(f"create table {spec.rollup.table} as {spec.rollup.query('false')}")
        [self._first_read] = self._db.extract_statements(f"select 1 from {spec.rollup.table} limit 0")

    def holds(self, day: date) -> bool:
        return day in self._days

    @contextmanager
    def reading(
        self, is_wanted: Callable[[date], bool], rolled_up: Collection[date] = ()
    ) -> Iterator[tuple[DuckDBPyConnection, dict[date, CachedDay]]]:
        """Yields a cursor that sees the wanted days at one version of the lake, and their states."""
        with self._dead_rows.staying():
            cursor, states = self._begin(is_wanted, rolled_up)
            with cursor:
                yield cursor, states

    def _begin(
        self, is_wanted: Callable[[date], bool], rolled_up: Collection[date]
    ) -> tuple[DuckDBPyConnection, dict[date, CachedDay]]:
        while True:
            with self._lock:
                with self.events.latest() as snapshot:
                    days = {day for day in {*snapshot.files_by_day, *self._days} if is_wanted(day)}
                    self._used_at |= dict.fromkeys(days, self._clock())
                    if not (missing := days - self._days.keys()):
                        self._catch_up(snapshot, days)
                if not missing:
                    self._settle(days, rolled_up)
                    states, cursor = {day: self._days[day] for day in days}, self._root.cursor()
                    # A transaction sees the state as of its first read.
                    cursor.begin().execute(self._first_read).fetchall()
                    return cursor, states
            self._loader.load(missing, self._load)

    @contextmanager
    def following(self) -> Iterator[None]:
        """Brings the recent days that are cached up to date in another thread."""

        def follow() -> None:
            # A question that needs the table says why it cannot be read.
            with self._dead_rows.staying(), self._lock, suppress(DlsError), self.events.latest() as snapshot:
                self._catch_up(snapshot, [day for day in self._days if is_recent(day, self._clock())])

        with ThreadPoolExecutor(1) as thread:
            followed = thread.submit(follow) if self._days else None
            yield
        if followed:
            followed.result()

    def evict(self) -> None:
        """Drops the days that nobody has asked for lately, unless the table is busy."""
        if not self._lock.acquire(blocking=False):
            return
        try:
            unused_since = self._clock() - KEEP_UNUSED_DAYS_FOR
            if unused := [day for day in self._days if self._used_at[day] < unused_since]:
                with self._dead_rows.staying():
                    self._drop(unused)
        finally:
            self._lock.release()

    def _load(self, day: date) -> None:
        # Without the lock, a day that is being read again would look missing, and be inserted twice.
        with self._lock:
            if day in self._days:
                return
        files, events = self.events.read(day)
        revision = self._insert_day(day, events)
        with self._lock:
            self._note_loaded(day, files, revision)

    def _insert_day(self, day: date, events: pa.Table) -> int:
        revision, rollup = next(self._revisions), self.spec.rollup
        with self._root.cursor() as db, _transaction(db):
            self._insert(db, self.spec.name, self.spec.reduce(events), revision)
            db.execute(f"insert into {rollup.table} by name {rollup.query(one_of('day', [day]))}")
        return revision

    def _note_loaded(self, day: date, files: DayFiles, revision: int) -> None:
        self._days[day] = CachedDay(files, revision, revision)
        if self.spec.spans_days:
            self._unmerged.add(day)

    def _catch_up(self, snapshot: Snapshot, days: Collection[date]) -> None:
        rewritten = []
        for day in sorted(days):
            files = snapshot.files_by_day.get(day, DayFiles())
            if files == self._days[day].files:
                continue
            if (added := snapshot.added_since(day, self._days[day].files)) is None:
                rewritten.append(day)
            else:
                self._apply(day, added)
                self._days[day] = replace(self._days[day], files=files)

        def reload(day: date) -> None:
            revision = self._insert_day(day, snapshot.read([day]))
            self._note_loaded(day, snapshot.files_by_day.get(day, DayFiles()), revision)

        if rewritten:
            self._drop(rewritten)
            with ThreadPoolExecutor(THREADS) as threads:
                list(threads.map(reload, rewritten))
            pa.default_memory_pool().release_unused()

    def _apply(self, day: date, events: pa.Table) -> None:
        """Applies a day's new events, by merging them with the rows of their keys."""
        spec, fresh = self.spec, self.spec.reduce(events)
        scope = "true" if spec.spans_days else one_of("day", [day])
        self._db.register("fresh", fresh.select([spec.id]))
        self._merge(f"{scope} and {spec.key} in (select {spec.key_sql} from fresh)", fresh)

    def _settle(self, days: set[date], rolled_up: Collection[date]) -> None:
        """Does what loads and commits have put off until some days are read."""
        if self._unmerged & days:
            table, key = self.spec.name, self.spec.key
            self._merge(
                f"{key} in (select {key} from {table} group by all having count(*) > 1)", self._no_rows
            )
            self._unmerged.clear()
        if stale := self._unrolled.intersection(rolled_up):
            rollup = self.spec.rollup
            with _transaction(self._db):
                self._delete(rollup.table, one_of("day", stale))
                self._db.execute(f"insert into {rollup.table} by name {rollup.query(one_of('day', stale))}")
            self._unrolled -= stale

    def _merge(self, where: str, fresh: pa.Table) -> None:
        """Replaces the rows that pass `where` by their merge with the reduced rows `fresh`."""
        spec, db, revision, rows = self.spec, self._db, next(self._revisions), fresh
        with _transaction(db):
            if ids := [
                row_id for (row_id,) in db.execute(f"select rowid from {spec.name} where {where}").fetchall()
            ]:
                rows = pa.concat_tables([self._take(spec.name, with_row_ids(ids)), fresh])
            if spec.spans_days and len(rows["day"].unique()) > 1:
                rows = self._merge_days(rows, revision)
            elif rows.num_rows:
                self._insert(db, spec.name, spec.merge(rows) if ids else rows, revision)
        self._note_changed(rows, revision)

    def _merge_days(self, rows: pa.Table, revision: int) -> pa.Table:
        """Inserts each key's newest row, and sets those of its other days aside. Returns all that it read."""
        spec, db = self.spec, self._db
        db.register("merging", rows.select([spec.id]))
        earlier = self._take(self._overtaken, f"{spec.key} in (select {spec.key_sql} from merging)")
        db.unregister("merging")
        rows = pa.concat_tables([earlier, rows])
        daily = pa.concat_tables(
            spec.merge(rows.filter(pc.equal(rows["day"], day))) for day in rows["day"].unique()
        )
        numbers = pa.arange(0, len(daily))
        is_newest = pc.is_in(numbers, spec.merge(daily.append_column("number", numbers))["number"])
        self._insert(db, spec.name, daily.filter(is_newest), revision)
        if overtaken := daily.filter(pc.invert(is_newest)):
            self._insert(db, self._overtaken, overtaken, revision)
        return rows

    def _take(self, table: str, where: str) -> pa.Table:
        """Deletes rows, and returns them as reduced rows."""
        columns = ", ".join(self.spec.restored.get(name, name) for name in self._no_rows.column_names)
        if rows := self._db.sql(f"select {columns} from {table} where {where}").to_arrow_table():
            self._delete(table, where)
        return rows.cast(self._no_rows.schema)

    def _note_changed(self, rows: pa.Table, revision: int) -> None:
        time = self.spec.rollup.time
        times = rows.select(["day", time]).group_by("day", use_threads=False).aggregate([(time, "min")])
        for day, earliest in zip(*times.to_pydict().values(), strict=True):
            self._unrolled.add(day)
            if day in self._days:
                self._days[day] = self._days[day].changed(earliest, revision)

    def _insert(self, db: DuckDBPyConnection, table: str, reduced: pa.Table, revision: int) -> None:
        with self.spec.selecting(db, reduced) as rows:
            db.execute(f"insert into {table} select *, {revision} from ({rows})")

    def _drop(self, days: list[date]) -> None:
        spec, dropped, revision = self.spec, one_of("day", days), next(self._revisions)
        uncovered = self._no_rows
        with _transaction(self._db):
            if spec.spans_days:
                self._delete(self._overtaken, dropped)
                keys = f"select {spec.key} from {spec.name} where {dropped}"
                if uncovered := self._take(self._overtaken, f"{spec.key} in ({keys})"):
                    self._insert(self._db, spec.name, uncovered, revision)
            self._delete(spec.name, dropped)
            self._delete(spec.rollup.table, dropped)
        self._note_changed(uncovered, revision)
        self._unmerged.update(uncovered["day"].unique().to_pylist())
        for day in days:
            del self._days[day]
        self._unrolled.difference_update(days)

    def _delete(self, table: str, where: str) -> None:
        self._dead_rows.add(self._db.execute(f"delete from {table} where {where}").fetchall()[0][0])


@contextmanager
def _transaction(db: DuckDBPyConnection) -> Iterator[None]:
    db.begin()
    try:
        yield
    except BaseException:
        db.rollback()
        raise
    db.commit()
