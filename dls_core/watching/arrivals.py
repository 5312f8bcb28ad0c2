"""How many files each source file delivered on each day. Streamed, so that a worker holds no trace."""

from collections import defaultdict
from datetime import date
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dls_core.lake.delta import stream
from dls_core.lake.lake import Lake
from dls_core.lake.rows import WITHDRAWN, Step
from dls_core.trace.window import calendar_days
from dls_core.watching.engine import small_engine

_COLUMNS = ["system", "sourcefile", "file_key", "step", "url", "error", "event_at", "detected_at"]
_COUNTS = f"""
    with steps as (
        select * replace (lower(trim(step)) as step, coalesce(event_at, detected_at) as event_at) from events
    ), files as (
        select arg_max(system || '/' || sourcefile, event_at) as source,
            max(event_at) filter (step = '{WITHDRAWN}') as withdrawn_at,
            max(event_at) filter (step = '{Step.PUBLISHED}' and url != '')
                > coalesce(withdrawn_at, '-infinity') as published,
            bool_or(error != '' and step != '{Step.PROFILE}') or withdrawn_at is not null as stopped
        from steps group by hash(file_key) having bool_or(url != '')
    )
    select source, count(*), count(*) filter (published), count(*) filter (stopped and published is not true)
    from files group by source"""


class DayCount(NamedTuple):
    received: int = 0
    published: int = 0
    # Unpublished after a failure, a skip or a withdrawal. The others are still on their way.
    stopped: int = 0


Arrivals = dict[str, dict[date, DayCount]]


def daily_arrivals(lake: Lake, first: date, last: date, tz: ZoneInfo) -> Arrivals:
    """By source file key and calendar day."""
    return _counted(lake, first, last, tz, lake.file_events.version())


@lru_cache(maxsize=1)
def _counted(lake: Lake, first: date, last: date, tz: ZoneInfo, _version: int) -> Arrivals:
    arrivals: Arrivals = defaultdict(dict)
    with lake.file_events.latest() as table, small_engine() as db:
        for day in calendar_days(first, last, tz).days(tz):
            window = calendar_days(day, day, tz)
            where = f"""day >= '{window.days()[0]}' and day <= '{window.days()[-1]}'
                and detected_at >= '{window.start.isoformat()}'
                and detected_at < '{window.end.isoformat()}'"""
            db.register("events", stream(table, _COLUMNS, where))
            for key, *counts in db.execute(_COUNTS).fetchall():
                arrivals[key][day] = DayCount(*counts)
    return dict(arrivals)
