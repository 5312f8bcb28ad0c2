"""How many files a source file should have delivered in a window."""

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

from dls_core.lake.sourcefiles import SourceFile, Weekday
from dls_core.trace.window import Window, calendar_days, wall_clock

_WEEK = list(Weekday)
_TICK = timedelta(microseconds=1)

Schedule = tuple[tuple[Weekday, ...] | None, time | None]


def expected_counts(
    sourcefiles: Iterable[SourceFile], window: Window, now: datetime, tz: ZoneInfo
) -> dict[str, int]:
    """By source file key. Only the part of the window that has passed counts, and each is rounded down."""
    days = [day for day in window.days(tz) if day <= now.astimezone(tz).date()]
    days_due: dict[Schedule, Fraction] = {}
    counts = {}
    for source in sourcefiles:
        schedule = (source.weekdays, source.due_by)
        if schedule not in days_due:
            days_due[schedule] = _days_due(source, days, window, now, tz)
        due = days_due[schedule]
        counts[source.key] = (
            0 if source.paused else source.expected_per_day * due.numerator // due.denominator
        )
    return counts


def is_due_on(source: SourceFile, day: date, window: Window, now: datetime, tz: ZoneInfo) -> bool:
    """Whether that day's `due_by` lies in the window and has passed."""
    if source.due_by is None or not _delivers_on(source, day):
        return False
    due_at = wall_clock(day, source.due_by, tz)
    return window.start <= due_at < window.end and due_at <= now


def _days_due(source: SourceFile, days: list[date], window: Window, now: datetime, tz: ZoneInfo) -> Fraction:
    # Only the first and the last day can be partly in the window.
    whole = sum(_delivers_on(source, day) for day in days[1:-1])
    return sum((_share(source, day, window, now, tz) for day in {*days[:1], *days[-1:]}), Fraction(whole))


def _share(source: SourceFile, day: date, window: Window, now: datetime, tz: ZoneInfo) -> Fraction:
    if source.due_by is not None:
        return Fraction(is_due_on(source, day, window, now, tz))
    if not _delivers_on(source, day):
        return Fraction(0)
    whole = calendar_days(day, day, tz)
    passed = min(whole.end, window.end, now) - max(whole.start, window.start)
    return Fraction(max(passed // _TICK, 0), (whole.end - whole.start) // _TICK)


def _delivers_on(source: SourceFile, day: date) -> bool:
    return source.weekdays is None or _WEEK[day.weekday()] in source.weekdays
