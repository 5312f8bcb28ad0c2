"""Alerts for source files that had delivered too few files by their last deadline."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date, timedelta
from typing import NamedTuple
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import duckdb

from dls_core.alerts.problems import AlertState, Severity, Topic
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.lake.sql import literal
from dls_core.lake.tables.delta import stream
from dls_core.lake.tables.rows import WITHDRAWN, Alert, Step
from dls_core.schedules.due import Deadline
from dls_core.trace.checklist import what_was_due
from dls_core.trace.window import calendar_days


def small_engine() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "temp_directory": "", "autoinstall_known_extensions": False})


_COLUMNS = ["system", "sourcefile", "file_key", "step", "url", "error", "event_at", "detected_at"]
_COUNTS = f"""
    with steps as (
        select * replace (lower(trim(step)) as step, coalesce(event_at, detected_at) as event_at) from events
    ), files as (
        select arg_max(system || '/' || sourcefile, event_at) as source,
            max(event_at) filter (step = {literal(WITHDRAWN)}) as withdrawn_at,
            max(event_at) filter (step = {literal(Step.PUBLISHED)} and url != '')
                > coalesce(withdrawn_at, '-infinity') as published,
            bool_or(error != '' and step != {literal(Step.PROFILE)}) or withdrawn_at is not null as stopped
        from steps group by hash(file_key) having bool_or(url != '')
    )
    select source, count(*), count(*) filter (published), count(*) filter (stopped and published is not true)
    from files group by source"""


class DayCount(NamedTuple):
    received: int = 0
    published: int = 0
    # Unpublished after a failure, a skip or a withdrawal. Other unpublished files are in progress.
    stopped: int = 0


Arrivals = dict[str, dict[date, DayCount]]


def daily_arrivals(lake: Lake, first: date, last: date, tz: ZoneInfo) -> Arrivals:
    """Returns the counts of files by source file key and calendar day."""
    return _counted(lake, first, last, tz, lake.file_events.version())


@cached_per_lake(maxsize=1)
def _counted(lake: Lake, first: date, last: date, tz: ZoneInfo, _version: int) -> Arrivals:
    arrivals: Arrivals = defaultdict(dict)
    with lake.file_events.latest() as table, small_engine() as db:
        for day in calendar_days(first, last, tz).days(tz):
            window = calendar_days(day, day, tz)
            where = f"""day >= {literal(window.days()[0])} and day <= {literal(window.days()[-1])}
                and detected_at >= {literal(window.start.isoformat())}
                and detected_at < {literal(window.end.isoformat())}"""
            db.register("events", stream(table, _COLUMNS, where))
            for key, *counts in db.execute(_COUNTS).fetchall():
                arrivals[key][day] = DayCount(*counts)
    return dict(arrivals)


# A schedule has a deadline every week.
_LONGEST_GAP = timedelta(days=8)


def missed_deliveries(lake: Lake, problems: Mapping[str, Alert]) -> list[AlertState]:
    tz, now = lake.settings().tz, lake.clock()
    today = now.astimezone(tz).date()
    sources = {one.key: one for one in lake.sourcefiles() if one.expected_per_day and not one.paused}
    alert_states = [
        _alert_state(
            alert.system, key, Severity.FINE, "is no longer expected", "It is paused or removed.", today
        )
        for key, alert in problems.items()
        if key not in sources
    ]
    if not sources:
        return alert_states
    due = what_was_due(lake, [*sources.values()], now - _LONGEST_GAP)
    deadlines = {key: due.last_deadline(key) or Deadline(today, 0, now, None) for key in sources}
    arrivals = daily_arrivals(lake, min(deadline.day for deadline in deadlines.values()), today, tz)
    judged = (_judged(source, deadlines[key], arrivals.get(key, {}), tz) for key, source in sources.items())
    return [*alert_states, *filter(None, judged)]


def _judged(
    source: SourceFile, deadline: Deadline, days: Mapping[date, DayCount], tz: ZoneInfo
) -> AlertState | None:
    """Returns a source file's alert state for a deadline, or None while files in progress could meet it."""
    day, came = deadline.day, days.get(deadline.day, DayCount())
    # A later day must be complete, so that an hourly feed's next file is not taken for the missing one.
    needed = {later: source.expected_per_day for later in days if later > day} | {day: max(deadline.files, 1)}
    if full := [one for one in needed if one in days and days[one].published >= needed[one]]:
        last = max(full)
        detail = f"{days[last].published:,} of {source.expected_per_day:,} files arrived on {last}."
        return _alert_state(source.system, source.key, Severity.FINE, "has delivered", detail, last)
    good = came.received - came.stopped
    if good >= deadline.files:
        return None
    by = f"{deadline.due_by:%H:%M} on" if deadline.due_by else "the end of"
    detail = f"{came.received:,} of {deadline.files:,} files due by {by} {day} ({tz.key}) have arrived"
    detail += f", and {came.stopped:,} of those stopped before being published." if came.stopped else "."
    if came.received >= deadline.files:
        what = "has delivered, but is not published"
    else:
        what = "has delivered too few files" if came.received else "has not delivered"
    severity = Severity.WARNING if good else Severity.CRITICAL
    return _alert_state(source.system, source.key, severity, what, detail, day)


def _alert_state(
    system: str | None, key: str, severity: Severity, what: str, detail: str, day: date
) -> AlertState:
    query = {"window": "custom", "from": day, "to": day + timedelta(days=1), "sourcefile": key}
    link = f"checklist?{urlencode(query)}"
    return AlertState(Topic.MISSED_DELIVERY, key, severity, f"{key} {what}", detail, link, system=system)
