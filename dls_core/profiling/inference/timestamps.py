"""Parses dates and times, checks that they exist, and converts local ones to UTC."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dls_core.profiling.inference.date_grammar import DateForm
from dls_core.profiling.inference.notations import ZERO, Matrix, Rows
from dls_core.profiling.profile import DataType

DAY_SECONDS = 86_400
# A date with a two-digit year lies at most so many years after its delivery.
_YEARS_AHEAD = 20
_CLOCK_PARTS = (("minute", 60, 59), ("second", 1, 59))
_ZONE_PARTS = (("zone_hour", 3600, 18), ("zone_minute", 60, 59))
_EPOCH = datetime(1970, 1, 1)
_EARLIEST, _LATEST = ((end - _EPOCH) // timedelta(seconds=1) for end in (datetime.min, datetime.max))
MICROSECOND_RANGE = _EARLIEST * 10**6, (_LATEST + 1) * 10**6 - 1


class Timestamp(NamedTuple):
    # Since 1970, in UTC if it has a zone. For a time of day, since midnight.
    seconds: int
    nanoseconds: int
    has_zone: bool


@dataclass(slots=True)
class Timestamps:
    type: DataType
    rows: Rows
    seconds: NDArray[np.int64]
    nanoseconds: NDArray[np.int32] | None
    has_zone: bool

    def part(self, span: slice, rows: Rows) -> "Timestamps":
        nanoseconds = None if self.nanoseconds is None else self.nanoseconds[span]
        return Timestamps(self.type, rows, self.seconds[span], nanoseconds, self.has_zone)

    def value(self, index: int) -> Timestamp:
        nanoseconds = 0 if self.nanoseconds is None else int(self.nanoseconds[index])
        return Timestamp(int(self.seconds[index]), nanoseconds, self.has_zone)

    def extremes(self) -> tuple[Timestamp, Timestamp]:
        low, high = self.value(int(self.seconds.argmin())), self.value(int(self.seconds.argmax()))
        if self.nanoseconds is None:
            return low, high
        return (
            low._replace(nanoseconds=int(self.nanoseconds[self.seconds == low.seconds].min())),
            high._replace(nanoseconds=int(self.nanoseconds[self.seconds == high.seconds].max())),
        )

    def fraction_digits(self) -> int:
        return 0 if self.nanoseconds is None else second_digits(self.nanoseconds, 9)


def read_timestamps(form: DateForm, rows: Rows, text: Matrix, delivered_on: date) -> list[Timestamps]:
    """Parses values of one shape as dates or times. Skips impossible ones, such as 30 February."""
    digits = np.subtract(text.T, ZERO, order="C")
    parts = {name: _number(digits, span) for name, span in form.spans.items()}
    seconds, is_real = np.zeros(len(rows), np.int64), np.ones(len(rows), bool)
    if "day" in parts:
        year, day, month = parts["year"], parts["day"], form.named_month or parts["month"]
        if len(form.spans["year"]) == 2:
            year = _full_years(year, month * 100 + day, delivered_on)
        index = year * 12 + (month - 1)
        days = _month_starts().take(index, mode="clip") + (day - 1)
        is_real &= (year > 0) & (month > 0) & (month <= 12) & (day > 0)
        is_real &= days < _month_starts().take(index + 1, mode="clip")
        seconds += days * DAY_SECONDS
    if "hour" in parts:
        hour = parts["hour"]
        is_real &= hour < 24 if form.half_day is None else (hour > 0) & (hour <= 12)
        clock = (hour if form.half_day is None else hour % 12 + form.half_day) * 3600
        for sign, units in ((1, _CLOCK_PARTS), (-form.zone_sign, _ZONE_PARTS)):
            for name, length, most in units:
                if name in parts:
                    is_real &= parts[name] <= most
                    clock += parts[name] * (sign * length)
        seconds += clock
    nanoseconds = parts["fraction"] * 10 ** (9 - len(form.spans["fraction"])) if "fraction" in parts else None
    if not is_real.all():
        rows, seconds = rows[is_real], seconds[is_real]
        nanoseconds = None if nanoseconds is None else nanoseconds[is_real]
    return [Timestamps(form.type, rows, seconds, nanoseconds, form.has_zone)] if len(rows) else []


def timestamp_text(instant: Timestamp, data_type: DataType) -> str:
    date, _, time = str(np.datetime64(instant.seconds, "s")).partition("T")
    if data_type is DataType.DATE:
        return date
    if instant.nanoseconds:
        time += f".{instant.nanoseconds:09}".rstrip("0")
    return time if data_type is DataType.TIME else f"{date}T{time}{'Z' * instant.has_zone}"


def second_digits(ticks: NDArray[Any], digits: int) -> int:
    """How many of the last `digits` digits are needed, once trailing zeros are gone."""
    while digits and (ticks == (coarser := ticks // 10) * 10).all():
        ticks, digits = coarser, digits - 1
    return digits


def to_utc(wall_micros: NDArray[np.int64], tz: tzinfo) -> NDArray[np.int64]:
    """Converts local microseconds to UTC. A sentinel such as 9999-12-31 stays within the years 1 to 9999."""
    # Arrow's `assume_timezone` has no summer time after 2037, and makes a skipped 02:30 into 03:00.
    micros = wall_micros - _utc_offsets(wall_micros // 10**6, tz) * 10**6
    was_within = wall_micros == wall_micros.clip(*MICROSECOND_RANGE)
    return np.where(was_within, micros.clip(*MICROSECOND_RANGE), micros)


def _utc_offsets(wall_seconds: NDArray[np.int64], tz: tzinfo) -> NDArray[np.int64] | int:
    """The UTC offset of each local time, in seconds. A repeated or skipped hour keeps the earlier offset."""
    if (fixed := tz.utcoffset(None)) is not None:
        return fixed // timedelta(seconds=1)
    days, day_of = np.unique(wall_seconds // DAY_SECONDS, return_inverse=True)
    ends = np.array([_day_ends(day, tz) for day in days.tolist()], np.int64).reshape(-1, 2)
    offsets = ends[day_of, 0]
    changing = np.flatnonzero((ends[:, 0] != ends[:, 1])[day_of])
    if len(changing):
        seconds, second_of = np.unique(wall_seconds[changing], return_inverse=True)
        offsets[changing] = np.array([_offset(second, tz) for second in seconds.tolist()])[second_of]
    return offsets


@lru_cache(maxsize=65_536)
def _day_ends(day: int, tz: tzinfo) -> tuple[int, int]:
    return _offset(day * DAY_SECONDS, tz), _offset((day + 1) * DAY_SECONDS, tz)


def _offset(wall_second: int, tz: tzinfo) -> int:
    offset = tz.utcoffset(_EPOCH + timedelta(0, min(max(wall_second, _EARLIEST), _LATEST)))
    return int(offset.total_seconds()) if offset else 0


def today() -> date:
    return datetime.now(UTC).date()


def _full_years(short: Any, month_and_day: Any, delivered_on: date) -> Any:
    last = delivered_on.year + _YEARS_AHEAD - (month_and_day > delivered_on.month * 100 + delivered_on.day)
    return last - (last - short) % 100


def _number(digits: Matrix, span: range) -> Any:
    number = digits[span.start].astype(np.int32)
    for position in span[1:]:
        number *= 10
        number += digits[position]
    return number


@cache
def _month_starts() -> NDArray[np.int64]:
    """The first day of each month since year 0, in days since 1970."""
    return (np.arange(10_000 * 12 + 1) - 1970 * 12).astype("M8[M]").astype("M8[D]").astype(np.int64)
