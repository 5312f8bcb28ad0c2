"""The one place that reads the time of day. Everything else is handed a `Clock`."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

Clock = Callable[[], datetime]


def utc_now() -> datetime:
    return datetime.now(UTC)


def wall_clock(day: date, at: time, tz: ZoneInfo) -> datetime:
    """A local date and time in UTC. A repeated time is its first occurrence; a skipped one moves forward."""
    return datetime.combine(day, at, tz).astimezone(UTC)
