"""The dynamic band: what to expect today, from a trend and a level for each weekday.

Each estimate is a median or leaves out the far points, so an old outlier neither moves nor widens the band.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median

# The values of one weekday, by how many days ago.
_Weekday = Mapping[int, float]

_DEVIATIONS = 4.0
# A series that has never moved may still move this much.
_LEAST_SHARE = 0.01
_MEDIAN_TO_DEVIATION = 1.4826


@dataclass(frozen=True)
class Band:
    expected: float
    low: float
    high: float


@dataclass(frozen=True)
class _Fit:
    slope: float
    level: float
    deviation: float
    residuals: int


def learn_band(values: Mapping[int, float]) -> Band:
    """`values` are by how many days ago they were sampled."""
    weekdays = [{ago: value for ago, value in values.items() if ago % 7 == day} for day in range(7)]
    seen = [weekday for weekday in weekdays if weekday]
    own = weekdays[0] or values
    # Quiet days have a trend and a spread of their own.
    alike = [weekday for weekday in seen if _similar(median(weekday.values()), median(own.values()))]
    fit = _fit(alike or seen)
    expected = median(value + fit.slope * ago for ago, value in own.items())
    deviation = fit.deviation
    if others := [weekday for weekday in seen if weekday not in alike]:
        # A few days can agree by chance, so the others set a floor, scaled as the spread of counts is.
        rest = _fit(others)
        if rest.level:
            deviation = max(deviation, rest.deviation * min(1, math.sqrt(fit.level / rest.level)))
    # The fewer residuals, the less sure the spread, the level and the trend.
    reach = max(_DEVIATIONS * deviation * (1 + 6 / max(fit.residuals, 2)), _LEAST_SHARE * abs(expected))
    return Band(expected, expected - reach, expected + reach)


def _similar(one: float, other: float) -> bool:
    return abs(one - other) <= max(abs(one), abs(other)) / 2


def _fit(weekdays: Sequence[_Weekday]) -> _Fit:
    slopes = [(days[a] - days[b]) / (b - a) for days in weekdays for a, b in combinations(days, 2)]
    slope = median(slopes) if slopes else 0.0
    residuals: list[float] = []
    for days in weekdays:
        levelled = [value + slope * ago for ago, value in days.items()]
        centre = median(levelled)
        # The nearest is the median itself, and says nothing about the spread.
        residuals += sorted(abs(value - centre) for value in levelled)[1:]
    level = median(abs(value) for days in weekdays for value in days.values())
    return _Fit(slope, level, _deviation(sorted(residuals)), len(residuals))


def _deviation(residuals: Sequence[float]) -> float:
    if not residuals:
        return 0.0
    far = 3 * _MEDIAN_TO_DEVIATION * median(residuals)
    # Small counts often repeat exactly, and then the median says that nothing ever moves.
    near = [one for one in residuals if one <= far] if far else residuals[:-1]
    return math.hypot(*near) / math.sqrt(len(near)) if near else 0.0
