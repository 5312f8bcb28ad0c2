"""The one place that reads the time of day. Everything else is handed a `Clock`."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

Clock = Callable[[], datetime]


def utc_now() -> datetime:
    return datetime.now(UTC)


def wall_clock(day: date, at: time, tz: ZoneInfo) -> datetime:
    """In UTC. A time that occurs twice is its first; one that the clocks skip moves forward with them."""
    return datetime.combine(day, at, tz).astimezone(UTC)
