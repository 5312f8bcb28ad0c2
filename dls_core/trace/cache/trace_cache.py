"""The in-memory DuckDB that every visitor of a lake shares.

Its tables are `files` (one row per file) and `operations` (one per publish operation), with the columns that
`folds` gives them, and their `rollups`. They hold only recently requested days, so each query must say which
days it needs.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import date, datetime, timedelta

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from dls_core.lake.lake import Lake
from dls_core.lake.tables.meta_table import MetaTable
from dls_core.lake.tables.rows import FileEvent, PublishEvent
from dls_core.trace.cache.arrival_bounds import ArrivalBounds
from dls_core.trace.cache.earliest import Earliest
from dls_core.trace.cache.event_days import EventDays
from dls_core.trace.cache.folded_table import FoldedTable
from dls_core.trace.cache.folds import FILES, OPERATIONS
from dls_core.trace.cache.picked_files import PickedFiles
from dls_core.trace.cache.unpublished import UnpublishedFiles
from dls_core.trace.window import Window

KEEP_UNUSED_DAYS_FOR = timedelta(minutes=30)
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    # Compressing at a checkpoint would stall the visitors for seconds.
    "force_compression": "uncompressed",
    "checkpoint_threshold": "1TB",
}


def trace_cache(lake: Lake) -> "TraceCache":
    return lake.cache(TraceCache, lambda: TraceCache(lake))


class TraceCache:
    """A lake's trace cache. Each method first catches up with the lake, or raises `Unavailable`.

    A cursor that a method yields sees one consistent state.
    """

    def __init__(self, lake: Lake) -> None:
        self._clock = lake.clock
        self._updating = threading.Lock()
        self._db = duckdb.connect(config=_CONFIG)
        self._db.execute(
            """set global timezone = 'UTC';
               set enable_external_access = false; set lock_configuration = true"""
        )
        # Separate table handles, so that a long read never blocks a writer in this process.
        file_events = MetaTable(lake.store, lake.file_events.name, FileEvent)
        publish_events = MetaTable(lake.store, lake.publish_events.name, PublishEvent)
        self._files = FoldedTable(self._db, EventDays(file_events), FILES)
        self._operations = FoldedTable(self._db, EventDays(publish_events), OPERATIONS)
        self._unpublished = UnpublishedFiles(self._db, self._files, self._operations)
        self._arrivals = ArrivalBounds(self._db)
        self._picked = PickedFiles(self._files.events.schema)
        self._detection_days, self._first_starts = Earliest("day"), Earliest("started_at")

    def files(self, window: Window) -> AbstractContextManager[DuckDBPyConnection]:
        """Yields a cursor whose `files` table has at least the files detected in the window."""
        days = window.days()
        return self._reading(lambda now: _catch_up(self._files, days[0], days[-1], now))

    @contextmanager
    def files_among(self, asked: pa.Table) -> Iterator[DuckDBPyConnection]:
        """Yields a cursor whose view `among` has the files in `asked["file_key"]`, of any age."""
        picked: list[pa.Table] = []
        with self._reading(lambda now: picked.append(self._catch_up_with(asked, now))) as db:
            db.register("asked", asked)
            db.register("folded", picked[0])
            db.execute(
                f"""create temp view among as from files semi join asked using (file_key)
                    union all by name from ({FILES.rows}) semi join asked using (file_key)"""
            )
            yield db

    def first_starts(self, file_keys: Collection[str]) -> dict[str, datetime]:
        """Returns when each file's first publish began, which a restart overwrites in `operations`."""
        with self._updating, self._operations.events.latest() as snapshot:
            return self._first_starts.of(snapshot, file_keys)

    def first_arrivals(self, sourcefiles: Collection[str], before: datetime) -> dict[str, datetime]:
        """Returns first arrivals by source file key, at least for those that delivered before `before`."""
        with self._updating, self._files.events.latest() as snapshot:
            return self._arrivals.first(snapshot, sourcefiles, before)

    def last_arrivals(self, sourcefiles: Collection[str]) -> dict[str, datetime]:
        """Returns the last arrival of each source file that has ever delivered, by key."""
        with self._updating, self._files.events.latest() as snapshot:
            return self._arrivals.last(snapshot, sourcefiles)

    def operations(self, since: date) -> AbstractContextManager[DuckDBPyConnection]:
        """Yields a cursor whose `operations` table is complete from the UTC day `since` on.

        Every later day is loaded, since a restart moves an operation to a later day.
        """
        return self._reading(lambda now: _catch_up(self._operations, since, date.max, now))

    def unpublished(self, since: date = date.min) -> AbstractContextManager[DuckDBPyConnection]:
        """Yields a cursor with the `UnpublishedFiles` tables, complete from the UTC day `since` on."""
        return self._reading(lambda now: self._unpublished.catch_up(now, since))

    @contextmanager
    def _reading(self, catch_up: Callable[[datetime], None]) -> Iterator[DuckDBPyConnection]:
        with self._updating:
            now = self._clock()
            catch_up(now)
            for table in (self._files, self._operations):
                table.evict(now - KEEP_UNUSED_DAYS_FOR)
            cursor = self._db.cursor()
            # A transaction sees the state as of its first read.
            cursor.execute("begin; from file_rollup limit 0").fetchall()
        with cursor:
            yield cursor

    def _catch_up_with(self, asked: pa.Table, now: datetime) -> pa.Table:
        """Refreshes the cached days of the `asked` files, and returns the folded rows of uncached ones."""
        with self._db.cursor() as db:
            db.register("asked", asked)
            held = db.sql("select file_key, day from files semi join asked using (file_key)").to_arrow_table()
        elsewhere = asked.join(held, "file_key", join_type="left anti")["file_key"].to_pylist()
        with self._files.events.latest() as snapshot:
            keys = defaultdict(set)
            for key, day in self._detection_days.of(snapshot, elsewhere).items():
                keys[day].add(key)
            days = {*held["day"].unique().to_pylist(), *(keys.keys() & self._files.days)}
            self._files.catch_up(snapshot, days, now)
            return self._picked.of(snapshot, {day: keys[day] for day in keys.keys() - days})


def _catch_up(table: FoldedTable, first: date, last: date, now: datetime) -> None:
    with table.events.latest() as snapshot:
        table.catch_up(
            snapshot, [day for day in {*snapshot.files_by_day, *table.days} if first <= day <= last], now
        )
