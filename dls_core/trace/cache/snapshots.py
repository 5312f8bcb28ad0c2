"""Reading an event table one day at a time, incrementally where possible."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from dls_core.errors import NotFound, Unavailable
from dls_core.lake.sql import one_of
from dls_core.lake.tables.delta import stream
from dls_core.lake.tables.meta_table import MetaTable

# Identifies a day's contents when it was read: its data files, or else the table's state.
DayFiles = frozenset[str]

# These leave the data files as plain Parquet, unlike column mapping and deletion vectors.
_HARMLESS_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
# Beyond this, the table's own parallel scan of the whole day is quicker than a read of each file.
_MOST_ADDED_FILES = 200
_GROUP_BYTES = 4 * 2**20


class EventTable:
    """Opens snapshots of an event table that can be read by day."""

    def __init__(self, table: MetaTable[Any]) -> None:
        self.schema = table.schema
        self._table = table
        self._state = ""
        self._files_by_day: dict[date, DayFiles] = {}
        self._bytes_by_day = Counter[date]()
        self._plain = True

    @contextmanager
    def latest(self) -> Iterator["Snapshot"]:
        with self._table.latest() as delta:
            if (state := self._table.folder.state_of(delta)) != self._state:
                self._plain = _is_plain(delta)
                self._state, self._files_by_day = state, self._list(delta, state)
            yield Snapshot(self._table, delta, self._plain, self._files_by_day)

    def read(
        self, day: date, where: str = "true", columns: Sequence[str] | None = None
    ) -> tuple[DayFiles, pa.Table]:
        """Returns a day's data files and its events that pass `where`. Other threads go on meanwhile."""
        files, events = self.read_days([day], where, columns)
        return files[day], events

    def read_days(
        self, days: Collection[date], where: str = "true", columns: Sequence[str] | None = None
    ) -> tuple[dict[date, DayFiles], pa.Table]:
        schema = pa.schema(self.schema.field(name) for name in columns or self.schema.names)
        with self.latest() as snapshot:
            # A scan keeps to the version at which it began.
            events = stream(snapshot.delta, schema.names, f"{one_of('day', days)} and ({where})")
        with self._table.folder.reaching():
            files = {day: snapshot.files_by_day.get(day, DayFiles()) for day in days}
            return files, events.read_all().cast(schema)

    def small_days(self, days: Collection[date]) -> Iterator[list[date]]:
        """Groups those of the days that are so small that a query for each would take most of the time."""
        sizes, group, size = self._bytes_by_day, list[date](), 0
        for day in sorted(day for day in days if sizes.get(day, 0) <= _GROUP_BYTES // 4):
            if size + sizes.get(day, 0) > _GROUP_BYTES:
                yield group
                group, size = [], 0
            group.append(day)
            size += sizes.get(day, 0)
        if len(group) > 1:
            yield group

    def days_with(self, where: str) -> set[date]:
        """Returns the days that have an event which passes `where`."""
        with self.latest() as snapshot:
            events = stream(snapshot.delta, ["day"], where)
        with self._table.folder.reaching():
            return {day for batch in events for day in batch["day"].cast(pa.date32()).unique().to_pylist()}

    def _list(self, delta: DeltaTable, state: str) -> dict[date, DayFiles]:
        missing = set(self._table.schema.names) - {column.name for column in delta.schema().fields}
        if missing:
            raise Unavailable(
                f"The table {self._table.folder.url} lacks the columns {', '.join(sorted(missing))}. "
                "Have its writer add them."
            )
        if "day" not in delta.metadata().partition_columns:
            raise Unavailable(f"The table {self._table.folder.url} must be partitioned by day.")
        added = pa.table(delta.get_add_actions(flatten=True))
        paths: dict[date, set[str]] = defaultdict(set)
        sizes = Counter[date]()
        if added.num_rows:
            days = added["partition.day"].cast(pa.date32()).to_pylist()
            for day, path, size in zip(
                days, added["path"].to_pylist(), added["size_bytes"].to_pylist(), strict=True
            ):
                if day:
                    paths[day].add(path)
                    sizes[day] += size
        self._bytes_by_day = sizes
        return {day: DayFiles(paths[day] if self._plain else [state]) for day in paths}


@dataclass(frozen=True)
class Snapshot:
    """One version of an event table, with the data files of each day."""

    table: MetaTable[Any]
    delta: DeltaTable
    plain: bool
    files_by_day: dict[date, DayFiles]

    def changed_days(self, known: Mapping[date, DayFiles], since: date = date.min) -> dict[date, DayFiles]:
        """Returns the data files of each day that differs from `known`. A day that is gone has none."""
        latest = dict.fromkeys(known, DayFiles()) | self.files_by_day
        return {day: files for day, files in latest.items() if day >= since and files != known.get(day)}

    def read(self, days: Collection[date], where: str = "true") -> pa.Table:
        """Returns the events of some days that pass the predicate `where`."""
        events = stream(self.delta, self.table.schema.names, f"{one_of('day', days)} and ({where})")
        return events.read_all().cast(self.table.schema)

    def added_since(self, day: date, day_files: DayFiles | None) -> pa.Table | None:
        """Returns the events added to a day since it had `day_files`, or None if it must be reloaded."""
        now = self.files_by_day.get(day, DayFiles())
        if (
            not self.plain
            or day_files is None
            or not day_files < now
            or len(now - day_files) > _MOST_ADDED_FILES
        ):
            return None
        try:
            with self.table.folder.reaching():
                return pa.concat_tables(self._data_file(day, path) for path in now - day_files)
        except NotFound:  # the log may name a file by a URL of its own
            return None

    def _data_file(self, day: date, path: str) -> pa.Table:
        folder, schema = self.table.folder, self.table.schema
        file = pq.ParquetFile(pa.BufferReader(folder.store.read(f"{folder.key}/{unquote(path)}")))
        stored = file.schema_arrow.names
        rows = file.read([name for name in schema.names if name in stored], use_threads=False)
        columns = dict.fromkeys(schema.names, pa.nulls(len(rows)))
        columns |= {name: rows[name] for name in rows.column_names} | {"day": pa.repeat(day, len(rows))}
        return pa.table(columns).cast(schema)


def _is_plain(delta: DeltaTable) -> bool:
    protocol = delta.protocol()
    if protocol.min_reader_version < 3:
        return protocol.min_reader_version == 1
    return set(protocol.reader_features or ()) <= _HARMLESS_FEATURES
