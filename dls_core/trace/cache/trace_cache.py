"""The in-memory DuckDB that every visitor of a lake shares.

Its tables are `files` (one row per file) and `operations` (one per publish operation), with the columns that
`tables` gives them, and their `rollups`. They hold only recently requested days, so each query must say which
days it needs.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import date, datetime
from functools import partial

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from dls_core.lake.clock import Clock
from dls_core.lake.lake import Lake, PublicTables
from dls_core.lake.sql import one_of
from dls_core.trace.cache.arrival_bounds import ArrivalBounds
from dls_core.trace.cache.cached_table import CachedTable
from dls_core.trace.cache.dead_rows import DeadRows
from dls_core.trace.cache.extracts import (
    ARRIVALS,
    FILE_NAMES,
    UNPUBLISHED_FILES,
    UNPUBLISHED_OPERATIONS,
    DayExtract,
    Extract,
)
from dls_core.trace.cache.file_lookup import FileLookup
from dls_core.trace.cache.given_files import GivenFiles
from dls_core.trace.cache.loading import DayLoader, Turns
from dls_core.trace.cache.partial_results import PartialResults
from dls_core.trace.cache.resends import Resend, Resends
from dls_core.trace.cache.snapshots import EventTable
from dls_core.trace.cache.tables import FILES, FULL_URLS, OPERATIONS
from dls_core.trace.window import Window

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    # Compressing at a checkpoint would stall the visitors for seconds.
    "force_compression": "uncompressed",
    "checkpoint_threshold": "1TB",
}


def trace_cache(lake: Lake) -> "TraceCache":
    tables = lake.public_tables()
    cache = lake.cache(TraceCache, lambda: TraceCache(tables, lake.clock))
    cache.evict()
    return cache


class TraceCache:
    """A lake's trace cache. Each method first catches up with the lake, or raises `Unavailable`.

    A cursor that a method yields sees one consistent state.
    """

    def __init__(self, tables: PublicTables, clock: Clock) -> None:
        self._db = db = duckdb.connect(config=_CONFIG)
        db.execute(
            """set global timezone = 'UTC';
               set enable_external_access = false; set lock_configuration = true"""
        )
        turns, dead_rows = Turns(), DeadRows(db)
        loader = partial(DayLoader, turns)
        self.file_events = EventTable(tables.file_events.reopened())
        publish_events = EventTable(tables.publish_events.reopened())
        self._files = files = CachedTable(db, self.file_events, FILES, loader(), dead_rows, clock)
        self._operations = operations = CachedTable(
            db, publish_events, OPERATIONS, loader(), dead_rows, clock
        )
        self.file_results = PartialResults(files, turns, clock)
        self.operation_results = PartialResults(operations, turns, clock)
        self._arrivals = Extract(db, files, ARRIVALS, loader(), clock)
        self._names = Extract(db, files, FILE_NAMES, loader(), clock)
        self._unpublished_files = Extract(db, files, UNPUBLISHED_FILES, loader(), clock)
        self._unpublished_operations = Extract(db, operations, UNPUBLISHED_OPERATIONS, loader(), clock)
        self._resends = Resends()
        self._arrival_bounds = ArrivalBounds(self.file_events, loader(), clock)
        # Handles of their own, since a look-up keeps one while it scans the whole history.
        self._uncached_files = FileLookup(EventTable(tables.file_events.reopened()), partial(_file_rows, db))
        self._first_starts = FileLookup(EventTable(tables.publish_events.reopened()), _first_start_by_day)

    def evict(self) -> None:
        """Frees the days that nobody has asked for lately."""
        extracts = self._arrivals, self._names, self._unpublished_files, self._unpublished_operations
        for part in (self._files, self._operations, *extracts):
            part.evict()

    def following_files(self) -> AbstractContextManager[None]:
        """Applies new file events in another thread, while the caller asks about operations."""
        return self._files.following()

    def following_operations(self) -> AbstractContextManager[None]:
        return self._operations.following()

    def files(self, window: Window) -> AbstractContextManager[DuckDBPyConnection]:
        """Yields a cursor whose `files` table has at least the files detected in the window."""
        days = window.days()
        return _cursor(self._files, lambda day: days[0] <= day <= days[-1])

    def files_of_days(self, days: Collection[date]) -> AbstractContextManager[DuckDBPyConnection]:
        return _cursor(self._files, days.__contains__)

    def cursor(self) -> DuckDBPyConnection:
        """Returns a cursor for the caller's own tables, which is quicker than a new database."""
        return self._db.cursor()

    @contextmanager
    def files_among(self, asked: pa.Table) -> Iterator[DuckDBPyConnection]:
        """Yields a cursor whose view `among` has the files in `asked["file_key"]`, of any age."""
        with self._db.cursor() as db:
            db.register("asked", asked)
            query = "select distinct day from files semi join asked using (file_key)"
            days = {day for (day,) in db.execute(query).fetchall()}
        with self.files_of_days(days) as db:
            db.register("asked", asked)
            # Only now, since a commit may have moved a file to another day.
            query = f"""select file_key from (from files where {one_of("day", days)})
                semi join asked using (file_key)"""
            others = asked.join(db.sql(query).to_arrow_table(), "file_key", join_type="left anti")
            db.register("uncached", self._uncached_files.rows(others["file_key"].drop_null().to_pylist()))
            db.execute(
                f"""create temp view among as select *, {", ".join(FULL_URLS.values())} from (
                    from (from files where {one_of("day", days)}) semi join asked using (file_key)
                    union all by name from uncached)"""
            )
            yield db

    def first_starts(self, file_keys: Collection[str]) -> pa.Table:
        """Returns when each file's first publish began, which a restart overwrites in `operations`."""
        starts = self._first_starts.rows(file_keys)
        starts = starts.group_by("file_key").aggregate([("started_at_min", "min")])
        return starts.rename_columns(["file_key", "first_started_at"])

    def first_arrivals(self, sourcefiles: Collection[str], before: datetime) -> dict[str, datetime]:
        """Returns first arrivals by source file key, at least for those that delivered before `before`."""
        return self._arrival_bounds.first(sourcefiles, before)

    def last_arrivals(self, sourcefiles: Collection[str]) -> dict[str, datetime]:
        """Returns the last arrival of each source file that has ever delivered, by key."""
        return self._arrival_bounds.last(sourcefiles)

    def operations(self, since: date) -> AbstractContextManager[DuckDBPyConnection]:
        """Yields a cursor whose `operations` table is complete from the UTC day `since` on.

        Every later day is loaded, since a restart moves an operation to a later day.
        """
        return _cursor(self._operations, since.__le__)

    def arrivals_by_day(self, since: date) -> list[DayExtract]:
        return self._arrivals.days(since)

    @contextmanager
    def arrivals(self, since: date) -> Iterator[DuckDBPyConnection]:
        """Yields a cursor whose `arrivals` table has the files from the UTC day `since` on."""
        with self.cursor() as db:
            db.register("arrivals", self._arrivals.rows(since))
            yield db

    def resends(self, since: date) -> list[Resend]:
        """Returns the unpublished files from the day `since` on whose names were published later."""
        return self._resends.among(self._names.days(since))

    def unpublished(self, since: date) -> tuple[pa.Table, pa.Table]:
        """Returns the unpublished files from the day `since` on, and at least their operations."""
        files = self._unpublished_files.rows(since)
        return files, self._unpublished_operations.rows(since, GivenFiles(files))


@contextmanager
def _cursor(table: CachedTable, is_wanted: Callable[[date], bool]) -> Iterator[DuckDBPyConnection]:
    with table.reading(is_wanted) as (db, _):
        yield db


def _file_rows(root: DuckDBPyConnection, events: pa.Table) -> pa.Table:
    with root.cursor() as db, FILES.selecting(db, FILES.reduce(events)) as rows:
        return db.sql(rows).to_arrow_table()


def _first_start_by_day(events: pa.Table) -> pa.Table:
    return events.group_by(["day", "file_key"]).aggregate([("started_at", "min")])
