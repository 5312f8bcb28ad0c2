"""The time window of a trace query, and parsing it in the lake's time zone."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

from dls_core.errors import InvalidInput
from dls_core.lake.clock import wall_clock

_TICK = timedelta(microseconds=1)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_YEARS = range(1970, 2200)


@dataclass(frozen=True)
class Window:
    """A span that includes its start but not its end. Both are kept in UTC, to compare unambiguously."""

    start: datetime
    end: datetime

    def __post_init__(self) -> None:
        if self.start.year not in _YEARS or self.end.year not in _YEARS:
            raise InvalidInput(f"A window must lie within the years {_YEARS[0]} to {_YEARS[-1]}.")
        object.__setattr__(self, "start", self.start.astimezone(UTC))
        object.__setattr__(self, "end", self.end.astimezone(UTC))
        if self.end <= self.start:
            raise InvalidInput("The window ends before it starts. Choose an end that is after the start.")

    def days(self, tz: ZoneInfo | None = None) -> list[date]:
        """Returns the calendar days that the window touches, in `tz` or else in UTC like the partitions."""
        first, last = (instant.astimezone(tz or UTC).date() for instant in (self.start, self.end - _TICK))
        return [first + timedelta(days=offset) for offset in range((last - first).days + 1)]

    def describe(self, tz: ZoneInfo) -> str:
        return f"{self.start.astimezone(tz):%Y-%m-%d %H:%M} to {self.end.astimezone(tz):%Y-%m-%d %H:%M}"


class Preset(StrEnum):
    """The predefined windows. Their values appear in URLs."""

    LAST_HOUR = "1h"
    TODAY = "today"
    LAST_24_HOURS = "24h"
    YESTERDAY = "yesterday"
    LAST_7_DAYS = "7d"
    LAST_30_DAYS = "30d"

    @property
    def label(self) -> str:
        return self.name.replace("_", " ").capitalize()

    def window(self, now: datetime, tz: ZoneInfo) -> Window:
        return _last(self.value, now, tz)


DEFAULT_PRESET = Preset.LAST_24_HOURS


def parse_window(start: str | None, end: str | None, last: str | None, now: datetime, tz: ZoneInfo) -> Window:
    """Builds a window from `--from`, `--to` and `--last`. Without `--to`, it runs until now."""
    if last and (start or end):
        raise InvalidInput("Give either --last, or --from and --to, but not both.")
    if end and not start:
        raise InvalidInput("--to needs --from. Say where the window starts.")
    if start:
        return Window(parse_time(start, tz), parse_time(end, tz) if end else now)
    return _last(last or DEFAULT_PRESET, now, tz)


def parse_time(text: str, tz: ZoneInfo) -> datetime:
    """Parses an ISO date or timestamp. One without an offset is taken to be in `tz`."""
    try:
        instant = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise InvalidInput(f"{text!r} is not a time. Write it as 2026-03-14 or 2026-03-14T06:30.") from None
    return instant if instant.tzinfo else instant.replace(tzinfo=tz)


def calendar_days(first: date, last: date, tz: ZoneInfo) -> Window:
    """Returns the window from the midnight that starts `first` to the one that ends `last`."""
    return Window(wall_clock(first, time(), tz), wall_clock(last + timedelta(days=1), time(), tz))


def _last(span: str, now: datetime, tz: ZoneInfo) -> Window:
    span = span.strip().lower()
    if span in (Preset.TODAY, Preset.YESTERDAY):
        day = now.astimezone(tz).date() - timedelta(days=span == Preset.YESTERDAY)
        return calendar_days(day, day, tz)
    found = re.fullmatch(r"0*([1-9]\d{0,4}) ?([mhdw])", span)
    if not found:
        raise InvalidInput(f"{span!r} is not a length of time. Write it as 90m, 24h, 7d, today or yesterday.")
    # Days go back on the wall clock, and hours in elapsed time.
    end = now.astimezone(tz if found[2] in "dw" else UTC)
    return Window(end - timedelta(**{_UNITS[found[2]]: int(found[1])}), now)
