"""The distinct values of a column over a table's whole history, without reading a day twice."""

import threading
from collections import defaultdict
from datetime import date
from typing import Any

import pyarrow as pa

from dls_core.lake.sql import one_of
from dls_core.lake.tables.delta import stream
from dls_core.lake.tables.meta_table import MetaTable


class DistinctValues:
    """Follows a table that is partitioned by day, and reads the days whose data files have changed."""

    def __init__(self, table: MetaTable[Any], column: str, predicate: str) -> None:
        self._table, self._column, self._predicate = table, column, predicate
        self._in_use = threading.Lock()
        self._state = ""
        self._files: dict[date, set[str]] = {}
        self._values: dict[date, set[str]] = {}

    def current(self) -> frozenset[str]:
        with self._in_use, self._table.latest() as table:
            if (state := self._table.folder.state_of(table)) != self._state:
                files = _files_by_day(pa.table(table.get_add_actions(flatten=True)))
                values = {day: self._values[day] for day in files if files[day] == self._files.get(day)}
                changed: dict[date, set[str]] = {day: set() for day in files.keys() - values.keys()}
                columns, predicate = ["day", self._column], f"{one_of('day', changed)} and {self._predicate}"
                for batch in stream(table, columns, predicate) if changed else ():
                    for row in pa.table(batch).drop_null().group_by(columns).aggregate([]).to_pylist():
                        changed[row["day"]].add(row[self._column])
                self._state, self._files, self._values = state, files, values | changed
            return frozenset().union(*self._values.values())


def _files_by_day(added: pa.Table) -> dict[date, set[str]]:
    files = defaultdict(set)
    if "partition.day" in added.column_names:
        days = added["partition.day"].cast(pa.date32()).to_pylist()
        for day, path in zip(days, added["path"].to_pylist(), strict=True):
            if day:
                files[day].add(path)
    return files
