"""Converts local timestamps to UTC."""

from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dls_core.profiling.inference.timestamps import DAY_SECONDS

_EPOCH = datetime(1970, 1, 1)
_EARLIEST, _LATEST = ((end - _EPOCH) // timedelta(seconds=1) for end in (datetime.min, datetime.max))
MICROSECOND_RANGE = _EARLIEST * 10**6, (_LATEST + 1) * 10**6 - 1


def to_utc(wall_micros: NDArray[np.int64], tz: tzinfo) -> NDArray[np.int64]:
    """Converts local microseconds to UTC. A sentinel such as 9999-12-31 stays within the years 1 to 9999."""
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
