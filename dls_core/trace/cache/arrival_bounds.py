"""Finding each source file's first and last arrival without loading the whole history into memory."""

from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, time
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.clock import Clock
from dls_core.lake.sql import literal, one_of
from dls_core.trace.cache.cached_table import is_recent
from dls_core.trace.cache.extracts import DayExtract
from dls_core.trace.cache.loading import DayLoader
from dls_core.trace.cache.snapshots import DayFiles, EventTable

_COLUMNS = ["system", "sourcefile", "detected_at", "url"]
# After this many days, a search for a few source files scans their names alone, to skip the days without any.
_DAYS_BEFORE_SKIPPING, _MOST_NAMES = 4, 200


class ArrivalBounds:
    """Keeps a row for each source file and day. A search reads twice as many days until it has found all."""

    def __init__(self, events: EventTable, loader: DayLoader, clock: Clock) -> None:
        self._events, self._loader, self._clock = events, loader, clock
        self._days: dict[date, DayExtract] = {}
        self._merged = lru_cache(32)(_merged)
        self._days_naming = lru_cache(32)(partial(_days_naming, events))

    def first(self, keys: Collection[str], before: datetime) -> dict[str, datetime]:
        days = [day for day in self._all_days() if datetime.combine(day, time(), UTC) < before]
        return self._search(keys, days, "min")

    def last(self, keys: Collection[str]) -> dict[str, datetime]:
        return self._search(keys, self._all_days()[::-1], "max")

    def _all_days(self) -> list[date]:
        with self._events.latest() as snapshot:
            return sorted(snapshot.files_by_day)

    def _search(self, keys: Collection[str], days: list[date], bound: str) -> dict[str, datetime]:
        found: dict[str, datetime] = {}
        searched = 0
        while searched < len(days) and (missing := [key for key in keys if key not in found]):
            if searched == _DAYS_BEFORE_SKIPPING and len(missing) <= _MOST_NAMES:
                days = days[:searched] + self._perhaps_with(missing, days[searched:])
            searched = searched * 2 or 1
            found = self._merged(self._current(days[:searched]), bound)
        return {key: found[key] for key in keys if key in found}

    def _perhaps_with(self, keys: list[str], days: list[date]) -> list[date]:
        """Leaves out the days on which none of these source files delivered, unless they still change."""
        with self._events.latest() as snapshot:
            now = self._clock()
            old = tuple((day, snapshot.files_by_day.get(day)) for day in days if not is_recent(day, now))
        naming = self._days_naming(frozenset(key.rpartition("/")[2] for key in keys), old) if old else set()
        return [day for day in days if day in naming or is_recent(day, now)]

    def _current(self, days: Sequence[date]) -> tuple[DayExtract, ...]:
        with self._events.latest() as snapshot:
            files = snapshot.files_by_day

        def is_stale(day: date) -> bool:
            return day not in self._days or self._days[day].files != files.get(day)

        def load(day: date) -> None:
            if not is_stale(day):
                return
            known = self._days.get(day)
            if known and (added := snapshot.added_since(day, known.files)) is not None:
                read, rows = files[day], _by_source(pa.concat_tables([known.rows, _arrivals(added)]))
            else:
                read, events = self._events.read(day, columns=_COLUMNS)
                rows = _by_source(_arrivals(events))
            self._days[day] = DayExtract(day, rows, read)

        self._loader.load([*filter(is_stale, days)], load)
        return tuple(self._days[day] for day in days)


def _days_naming(
    events: EventTable, names: frozenset[str], days: tuple[tuple[date, DayFiles | None], ...]
) -> set[date]:
    first, last = sorted([days[0][0], days[-1][0]])
    return events.days_with(
        f"day >= {literal(first)} and day <= {literal(last)} and {one_of('sourcefile', names)}"
    )


def _arrivals(events: pa.Table) -> pa.Table:
    source = pc.binary_join_element_wise(events["system"], events["sourcefile"], "/")
    rows = pa.table({"source": source, "min": events["detected_at"], "max": events["detected_at"]})
    return rows.filter(pc.not_equal(events["url"], "")).drop_null()


def _by_source(rows: pa.Table) -> pa.Table:
    bounds = rows.group_by("source", use_threads=False).aggregate([("min", "min"), ("max", "max")])
    return bounds.rename_columns({"min_min": "min", "max_max": "max"})


def _merged(days: tuple[DayExtract, ...], bound: str) -> dict[str, datetime]:
    rows = _by_source(pa.concat_tables(day.rows for day in days))
    times = rows[bound].cast(pa.timestamp("us")).to_pylist()
    return {key: at.replace(tzinfo=UTC) for key, at in zip(rows["source"].to_pylist(), times, strict=True)}
