"""Totals of the files and deadlines of some days, kept up to date by matching only the feeds that changed."""

import threading
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.lake.sql import literal
from dls_core.schedules.due import Due
from dls_core.schedules.schedule import TICK, History
from dls_core.trace.cache.extracts import DayExtract
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.due_days import Matching

_HOUR = timedelta(hours=1)
_MET_TOTALS = """
    select source, detected_at, {due_at} as due_at, at_once, lag not null as has_lag,
        sum(files)::bigint as files, sum(published)::bigint as published, max(last_arrival) as last_arrival
    from (select source, day, {detected_at} as detected_at, count(*) as files,
              count(*) filter (published) as published, max(matched.detected_at) as last_arrival
          from matched group by all)
        left join (select source, day, due_at, at_once, lag from feed_deadlines) using (source, day)
    group by all"""
_DEADLINE_TOTALS = """
    select source, {due_at} as due_at, sum(late)::bigint as late, sum(missing)::bigint as missed,
        sum(greatest(on_time + late - published, 0))::bigint as unpublished
    from due_days where at_once group by all"""


def deadline_totals(
    lake: Lake, keys: Sequence[str], days: tuple[date, date], hours: tuple[datetime, ...]
) -> list[pa.Table]:
    """Returns the totals of files and of deadlines, which serve any spans whose edges lie in `hours`.

    A window such as the last 30 days moves with every rerun, and so is matched whole only once an hour.
    """
    return _kept(lake, tuple(keys), days, hours, lake.catalog.table.version()).current(lake)


class _Totals:
    def __init__(self, keys: tuple[str, ...], days: tuple[date, date], hours: tuple[datetime, ...]) -> None:
        self._keys, self._days, self._hours = keys, days, hours
        self._lock = threading.Lock()
        self._tables: list[pa.Table] = []
        # What they were worked out from.
        self._since = date.max
        self._arrivals: dict[date, DayExtract] = {}
        self._histories: Mapping[str, History] = {}

    def current(self, lake: Lake) -> list[pa.Table]:
        cache = trace_cache(lake)
        with self._lock:
            due = Due.of(lake, self._keys, self._hours[0], cache.first_arrivals)
            whole = None if self._tables else Matching(lake, due, self._keys, *self._days)
            self._since = whole.start.astimezone(UTC).date() if whole else self._since
            arrivals = {one.day: one for one in cache.arrivals_by_day(self._since)}
            if whole:
                self._tables = self._totals(whole)
            elif changed := self._changed(due, arrivals):
                others = ~pc.field("source").isin(changed)
                fresh = self._totals(Matching(lake, due, changed, *self._days))
                self._tables = [
                    pa.concat_tables([old.filter(others), new]).combine_chunks()
                    for old, new in zip(self._tables, fresh, strict=True)
                ]
            self._arrivals, self._histories = arrivals, due.histories
            return self._tables

    def _totals(self, matching: Matching) -> list[pa.Table]:
        times = {column: _exact_within(self._hours, column) for column in ("detected_at", "due_at")}
        with matching.on_trace_cache() as db:
            return [db.sql(one.format(**times)).to_arrow_table() for one in (_MET_TOTALS, _DEADLINE_TOTALS)]

    def _changed(self, due: Due, arrivals: Mapping[date, DayExtract]) -> list[str]:
        sources: set[str] = set()
        for day in {*arrivals, *self._arrivals}:
            old, new = self._arrivals.get(day), arrivals.get(day)
            if old is not new:
                sources |= _sources_only_in(old, new) | _sources_only_in(new, old)
        return [key for key in self._keys if key in sources or due.histories[key] != self._histories[key]]


@cached_per_lake(maxsize=16)
def _kept(
    _lake: Lake, keys: tuple[str, ...], days: tuple[date, date], hours: tuple[datetime, ...], _version: int
) -> _Totals:
    return _Totals(keys, days, hours)


def _sources_only_in(day: DayExtract | None, other: DayExtract | None) -> set[str]:
    if day is None:
        return set()
    sources = day.rows["source"]
    if other:
        sources = sources.filter(pc.invert(pc.is_in(day.rows["row_hash"], other.rows["row_hash"])))
    return set(sources.unique().to_pylist())


def _exact_within(hours: Sequence[datetime], column: str) -> str:
    """Returns SQL that keeps a time within these hours, and gives all times between two of them one value."""

    def time(instant: datetime) -> str:
        return f"timestamptz {literal(instant.isoformat())}"

    cases = " ".join(
        f"when {column} < {time(hour)} then {time(hour - TICK)} "
        f"when {column} < {time(hour + _HOUR)} then {column}"
        for hour in hours
    )
    return f"case {cases} when {column} not null then {time(hours[-1] + _HOUR)} end"
