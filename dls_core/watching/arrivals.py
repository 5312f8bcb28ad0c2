"""How many files each source file delivered on each day. Streamed, so that a worker holds no trace."""

from collections import defaultdict
from datetime import date
from functools import lru_cache
from zoneinfo import ZoneInfo

from dls_core.lake.delta import stream
from dls_core.lake.lake import Lake
from dls_core.trace.window import calendar_days
from dls_core.watching.engine import small_engine


def daily_arrivals(lake: Lake, first: date, last: date, tz: ZoneInfo) -> dict[str, dict[date, int]]:
    """By source file key and calendar day."""
    return _counted(lake, first, last, tz, lake.file_events.version())


@lru_cache(maxsize=1)
def _counted(lake: Lake, first: date, last: date, tz: ZoneInfo, _version: int) -> dict[str, dict[date, int]]:
    arrivals: dict[str, dict[date, int]] = defaultdict(dict)
    with lake.file_events.latest() as table, small_engine() as db:
        for day in calendar_days(first, last, tz).days(tz):
            window = calendar_days(day, day, tz)
            where = f"""day >= '{window.days()[0]}' and day <= '{window.days()[-1]}' and url != ''
                and detected_at >= '{window.start.isoformat()}'
                and detected_at < '{window.end.isoformat()}'"""
            events = stream(table, ["system", "sourcefile", "file_key"], where)
            db.register("events", events)
            query = """select system || '/' || sourcefile, count(distinct hash(file_key))
                       from events group by 1"""
            for key, count in db.execute(query).fetchall():
                arrivals[key][day] = count
    return dict(arrivals)
