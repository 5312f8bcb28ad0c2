"""Counts of arrived files over time, by the furthest step that they reached."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import Step
from dls_core.trace.cache.tables import STEPS
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.filters import NO_FILTERS, Filters
from dls_core.trace.window import Window

_WIDTHS = [timedelta(minutes=minutes) for minutes in (5, 15, 60, 6 * 60, 24 * 60, 7 * 24 * 60)]
_MOST_BARS = 64
_FINEST_ZONE_OFFSET = timedelta(minutes=15)


@dataclass(frozen=True)
class Bar:
    # Local time in the lake's time zone.
    start: datetime
    last_seen_on: Step
    files: int


@dataclass(frozen=True)
class Arrivals:
    width: timedelta
    bars: list[Bar]


def arrivals(lake: Lake, window: Window, filters: Filters = NO_FILTERS) -> Arrivals:
    width = next((w for w in _WIDTHS if (window.end - window.start) / w <= _MOST_BARS), _WIDTHS[-1])
    seconds = min(width, _FINEST_ZONE_OFFSET).seconds
    where = filters.within(window)
    # Converting to local time is slow, so it is done once per slot and not per file.
    query = f"""select time_bucket($width, timezone($zone, to_timestamp(slot * {seconds}))),
            furthest, sum(files)
        from (
            select epoch_us(detected_at) // {seconds * 10**6} as slot, furthest, count(*) as files
            from part where {where.sql} and reached > 0 group by 1, 2
        )
        group by 1, 2"""
    values = where.values | {"width": width, "zone": lake.settings().timezone}
    counts = Counter[tuple[datetime, int]]()
    for start, furthest, files in trace_cache(lake).file_results.rows(window, query, values):
        counts[start, furthest] += files
    return Arrivals(
        width, [Bar(start, STEPS[step], files) for (start, step), files in sorted(counts.items())]
    )
