"""Reading a value from a rule or a range as a column's type."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal

from dls_core.quality.measuring.columns import ColumnKind

Value = bool | Decimal | str | date | datetime

NUMBER = r"[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,3})?"
TRUTH_WORDS = {True: ("true", "yes"), False: ("false", "no")}

_PARTS = re.compile(
    r"(\d{4})(?:[-/._]?(\d\d)(?:[-/._]?(\d\d)(?:[-T _/]?(\d\d)(?:[-:._]?(\d\d)(?:[-:._]?(\d\d))?)?)?)?)?",
    re.ASCII,
)
_LENGTHS = {3: timedelta(days=1), 4: timedelta(hours=1), 5: timedelta(minutes=1), 6: timedelta(seconds=1)}


@dataclass(frozen=True)
class Period:
    """A year, month, day, hour, minute or second: from `start` up to, but without, `end`."""

    start: datetime
    end: datetime
    # How many of those six parts were written.
    parts: int

    def limits(self, kind: ColumnKind, tz: tzinfo) -> tuple[date, date]:
        start, end = (each.astimezone(tz) if each.tzinfo else each for each in (self.start, self.end))
        if kind is ColumnKind.DATE:
            return start.date(), (end - timedelta(microseconds=1)).date() + timedelta(days=1)
        if kind is ColumnKind.LOCAL_TIMESTAMP:
            return start.replace(tzinfo=None), end.replace(tzinfo=None)
        return start.replace(tzinfo=tz).astimezone(UTC), end.replace(tzinfo=tz).astimezone(UTC)


def as_number(value: object) -> Decimal | None:
    text = str(value).strip()
    return Decimal(text) if re.fullmatch(NUMBER, text) else None


def as_truth(value: object) -> bool | None:
    word = str(value).strip().lower()
    return next((truth for truth, words in TRUTH_WORDS.items() if word in (*words, str(int(truth)))), None)


def as_period(value: object) -> Period | None:
    text = str(value).strip()
    try:
        found = _PARTS.fullmatch(text)
        if found is None:
            instant = datetime.fromisoformat(text)
            return Period(
                instant, instant + timedelta(microseconds=1 if instant.microsecond else 1_000_000), 6
            )
        parts = [int(part) for part in found.groups() if part]
        year, month, day, hour, minute, second = parts + [0, 1, 1, 0, 0, 0][len(parts) :]
        start = datetime(year, month, day, hour, minute, second)
        if len(parts) in _LENGTHS:
            return Period(start, start + _LENGTHS[len(parts)], len(parts))
        years, months = divmod(month - 1 + (12 if len(parts) == 1 else 1), 12)
        return Period(start, datetime(year + years, months + 1, 1), len(parts))
    except (ValueError, OverflowError):
        return None
