"""Looking files up by key in an event table's whole history, without loading it into memory."""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.sql import one_of
from dls_core.lake.tables.delta import stream
from dls_core.trace.cache.snapshots import DayFiles, EventTable, Snapshot

_MOST_REMEMBERED = 50_000
# With more keys, filtering in the scan is slower than reading the days that have them.
_MOST_KEYS_IN_A_PREDICATE = 200


class FileLookup:
    """A cache of what `summarize` makes of the events of requested files.

    `summarize` must return a row for each `day` and `file_key`.
    """

    def __init__(self, events: EventTable, summarize: Callable[[pa.Table], pa.Table]) -> None:
        self._events, self._summarize = events, summarize
        self._rows = summarize(events.schema.empty_table())
        self._lock = threading.Lock()
        self._keys: set[str] = set()
        self._files_by_day: dict[date, DayFiles] = {}

    def rows(self, keys: Collection[str]) -> pa.Table:
        """Returns the rows of the given files. Keys that were asked for before need only the changed days."""
        if not keys:
            return self._rows[:0]
        with self._lock:
            return self._look_up(keys)

    def _look_up(self, keys: Collection[str]) -> pa.Table:
        if len(self._keys) > _MOST_REMEMBERED and self._keys != set(keys):
            self._rows, self._keys = self._rows.schema.empty_table(), set()
        with self._events.latest() as snapshot:
            changed = snapshot.changed_days(self._files_by_day)
            found = self._read(snapshot, changed, self._keys)
            found += self._read(snapshot, snapshot.files_by_day, set(keys) - self._keys)
        unchanged = self._rows.filter(~pc.field("day").isin(pa.array(changed, pa.date32())))
        self._rows = pa.concat_tables([unchanged, *found]).combine_chunks()
        self._keys.update(keys)
        self._files_by_day |= changed
        return self._rows.filter(pc.field("file_key").isin(keys))

    def _read(self, snapshot: Snapshot, days: Collection[date], keys: set[str]) -> list[pa.Table]:
        if not days or not keys:
            return []
        if len(keys) <= _MOST_KEYS_IN_A_PREDICATE:
            return [self._summarize(snapshot.read(days, one_of("file_key", keys)))]
        is_wanted = pc.field("file_key").isin(keys)

        def read_day(day: date) -> pa.Table:
            has_any = stream(snapshot.delta, ["file_key"], one_of("day", [day])).read_all().filter(is_wanted)
            return snapshot.read([day] if len(has_any) else []).filter(is_wanted)

        with ThreadPoolExecutor(2) as readers:
            return [self._summarize(pa.concat_tables(readers.map(read_day, days)))]
