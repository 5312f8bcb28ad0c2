"""Source files that were short when their last deadline passed."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from dls_core.alerts.problems import Severity, Standing, Topic
from dls_core.lake.lake import Lake
from dls_core.lake.rows import Alert
from dls_core.lake.sourcefiles import SourceFile, Weekday
from dls_core.trace.expected import expected_counts
from dls_core.trace.window import Window, calendar_days, wall_clock
from dls_core.watching.arrivals import daily_arrivals
from dls_core.watching.registrations import expected_since

_WEEK = list(Weekday)


def missed_deliveries(lake: Lake, problems: Mapping[str, Alert]) -> list[Standing]:
    tz, now, since = lake.settings().tz, lake.clock(), expected_since(lake)
    today = now.astimezone(tz).date()
    due = {
        source.key: (source, _last_due_day(source, now, tz))
        for source in lake.sourcefiles()
        if source.key in since
    }
    standings = [
        _standing(
            alert.system, key, Severity.FINE, "is no longer expected", "It is paused or removed.", today
        )
        for key, alert in problems.items()
        if key not in due
    ]
    if not due:
        return standings
    arrivals = daily_arrivals(lake, min(day for _, day in due.values()), today, tz)
    for key, (source, day) in due.items():
        expected, arrived = _expected(source, day, since[key], now, tz), arrivals.get(key, {})
        received = arrived.get(day, 0)
        # A whole later day, so that an hourly feed's next file does not pass for the missing one.
        full = [later for later, count in arrived.items() if later > day and count >= source.expected_per_day]
        if full or (received and received >= expected):
            last = max(full, default=day)
            detail = f"{arrived[last]:,} of {source.expected_per_day:,} files arrived on {last}."
            standings.append(_standing(source.system, key, Severity.FINE, "has delivered", detail, last))
        elif received < expected:
            deadline = f"{source.due_by:%H:%M} on" if source.due_by else "the end of"
            detail = f"{received:,} of {expected:,} files due by {deadline} {day} ({tz.key}) have arrived."
            severity = Severity.WARNING if received else Severity.CRITICAL
            what = "has delivered too few files" if received else "has not delivered"
            standings.append(_standing(source.system, key, severity, what, detail, day))
    return standings


def _last_due_day(source: SourceFile, now: datetime, tz: ZoneInfo) -> date:
    day = now.astimezone(tz).date()
    if source.due_by is None or now < wall_clock(day, source.due_by, tz):
        day -= timedelta(days=1)
    while source.weekdays and _WEEK[day.weekday()] not in source.weekdays:
        day -= timedelta(days=1)
    return day


def _expected(source: SourceFile, day: date, since: datetime, now: datetime, tz: ZoneInfo) -> int:
    whole = calendar_days(day, day, tz)
    if since <= whole.start:
        return source.expected_per_day
    return (
        expected_counts([source], Window(since, whole.end), now, tz)[source.key] if since < whole.end else 0
    )


def _standing(
    system: str | None, key: str, severity: Severity, what: str, detail: str, day: date
) -> Standing:
    query = {"window": "custom", "from": day, "to": day + timedelta(days=1), "sourcefile": key}
    link = f"checklist?{urlencode(query)}"
    return Standing(Topic.MISSED_DELIVERY, key, severity, f"{key} {what}", detail, link, system=system)
