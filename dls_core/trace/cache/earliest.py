"""Looking files up by key in an event table's whole history, without loading it into memory."""

from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.sql import one_of
from dls_core.lake.tables.delta import stream
from dls_core.trace.cache.event_days import Snapshot

_MOST_REMEMBERED = 200_000


class Earliest:
    """A cache of one column's minimum value for each file. Not thread-safe."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._least: dict[str, Any] = {}
        # For each key, the day snapshots that were last searched for it. Only changed days are read again.
        self._searched: dict[str, frozenset[tuple[date, frozenset[str]]]] = {}

    def of(self, snapshot: Snapshot, keys: Collection[str]) -> dict[str, Any]:
        """Returns the column's minimum by file key, leaving out keys that have no events."""
        if len(self._searched) > _MOST_REMEMBERED:
            self._least, self._searched = {}, {}
        files_by_day, alike = frozenset(snapshot.files_by_day.items()), defaultdict(list)
        for key in keys:
            alike[self._searched.get(key, frozenset())].append(key)
        if days := {day for searched in alike for day, _ in files_by_day - searched}:
            self._search(snapshot, days, keys)
        self._searched |= dict.fromkeys(keys, files_by_day)
        return {key: self._least[key] for key in keys if key in self._least}

    def _search(self, snapshot: Snapshot, days: set[date], keys: Collection[str]) -> None:
        wanted = pa.array(keys, pa.string())

        def least_on(day: date) -> dict[str, list[Any]]:
            rows = stream(snapshot.delta, ["file_key", self._column], one_of("day", [day])).read_all()
            rows = rows.set_column(0, "file_key", rows["file_key"].cast(pa.string()))
            rows = rows.filter(pc.is_in(rows["file_key"], wanted)).drop_null()
            least: dict[str, list[Any]] = (
                rows.group_by("file_key").aggregate([(self._column, "min")]).to_pydict()
            )
            return least

        with ThreadPoolExecutor(2) as readers:
            for least in readers.map(least_on, days):
                for key, value in zip(least["file_key"], least[f"{self._column}_min"], strict=True):
                    self._least[key] = min(value, self._least.get(key, value))
