"""Reading an event table one day at a time, incrementally where possible."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from dls_core.errors import NotFound, Unavailable
from dls_core.lake.sql import literal
from dls_core.lake.tables.delta import stream
from dls_core.lake.tables.meta_table import MetaTable

# Identifies a day's contents when it was read: its data files, or else the table's version.
DayFiles = frozenset[str]

# These leave the data files as plain Parquet, unlike column mapping and deletion vectors.
_HARMLESS_FEATURES = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
# Beyond this, the table's own parallel scan of the whole day is quicker than a read of each file.
_MOST_ADDED_FILES = 200


@dataclass(frozen=True)
class _Listing:
    version: str = ""
    plain: bool = False
    files_by_day: dict[date, DayFiles] = field(default_factory=dict)


class EventDays:
    """Opens snapshots of an event table that can be read by day. Not thread-safe."""

    def __init__(self, table: MetaTable[Any]) -> None:
        self.schema = table.schema.remove(table.schema.get_field_index("day"))
        self._table = table
        self._listing = _Listing()

    @contextmanager
    def latest(self) -> Iterator["Snapshot"]:
        with self._table.latest() as delta:
            version = f"{delta.metadata().id}@{delta.version()}"
            if version != self._listing.version:
                self._listing = self._list(delta, version)
            yield Snapshot(self._table, delta, self.schema, self._listing.plain, self._listing.files_by_day)

    def _list(self, delta: DeltaTable, version: str) -> _Listing:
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
        if added.num_rows:
            days = added["partition.day"].cast(pa.date32()).to_pylist()
            for day, path in zip(days, added["path"].to_pylist(), strict=True):
                if day:
                    paths[day].add(path)
        plain = _is_plain(delta)
        return _Listing(version, plain, {day: DayFiles(paths[day] if plain else [version]) for day in paths})


@dataclass(frozen=True)
class Snapshot:
    """One version of an event table, with the data files of each day."""

    table: MetaTable[Any]
    delta: DeltaTable
    schema: pa.Schema
    plain: bool
    files_by_day: dict[date, DayFiles]

    def whole_day(self, day: date) -> pa.Table:
        return stream(self.delta, self.schema.names, f"day = {literal(day)}").read_all().cast(self.schema)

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
        return self._data_files(now - day_files)

    def _data_files(self, paths: DayFiles) -> pa.Table | None:
        try:
            return pa.concat_tables(self._data_file(path) for path in paths)
        except NotFound:  # the log may name a file by a URL of its own
            return None

    def _data_file(self, path: str) -> pa.Table:
        folder = self.table.folder
        file = pq.ParquetFile(pa.BufferReader(folder.store.read(f"{folder.key}/{unquote(path)}")))
        rows = file.read([name for name in self.schema.names if name in file.schema_arrow.names])
        columns = [
            rows[column.name].cast(column.type) if column.name in rows.schema.names else pa.nulls(len(rows))
            for column in self.schema
        ]
        return pa.table(columns, names=self.schema.names).cast(self.schema)


def _is_plain(delta: DeltaTable) -> bool:
    protocol = delta.protocol()
    if protocol.min_reader_version < 3:
        return protocol.min_reader_version == 1
    return set(protocol.reader_features or ()) <= _HARMLESS_FEATURES
