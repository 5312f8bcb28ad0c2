"""The dynamic band: what to expect today, from a trend and a level for each weekday.

Medians find the outliers, and least squares fits the rest, so an outlier neither moves nor widens the band.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median

# The values of one weekday, by how many days ago.
_Weekday = Mapping[int, float]

_DEVIATIONS = 4.0
_OUTLIER_DEVIATIONS = 6.0
_MEDIAN_TO_DEVIATION = 1.4826
# A series that has never moved may still move this much.
_LEAST_SHARE = 0.01
# A series is steady if it moves on at most this share of days, or repeats a count too large for chance.
_STEADY_SHARE = 0.25
_SMALL_COUNT = 10


@dataclass(frozen=True)
class Band:
    expected: float
    low: float
    high: float


@dataclass(frozen=True)
class _Fit:
    # Where each weekday's line stands today.
    today: list[float]
    slope: float
    deviation: float
    freedom: int

    @property
    def reach(self) -> float:
        """The band's half-width in deviations. It is wider when there are fewer days to learn from."""
        return _DEVIATIONS * (1 + 6 / max(self.freedom, 2))


def learn_band(values: Mapping[int, float]) -> Band:
    """Fits today's expected value and band to `values`, which are keyed by their age in days."""
    weekdays = [{ago: value for ago, value in values.items() if ago % 7 == day} for day in range(7)]
    own, rest = weekdays[0], [weekday for weekday in weekdays[1:] if weekday]
    # Quiet days have a trend and a spread of their own.
    alike = [weekday for weekday in rest if own and _similar(weekday, own)]
    fit = _fit([own or values, *alike])
    expected, deviation = fit.today[0], fit.deviation
    if own and (others := [weekday for weekday in rest if weekday not in alike]):
        # A few days can agree by chance, so the others set a floor, scaled as the spread of counts is.
        other = _fit(others)
        least = 1 if all(value == int(value) for value in values.values()) else 0
        if level := median(map(abs, other.today)):
            deviation = max(deviation, other.deviation * min(1, math.sqrt(max(abs(expected), least) / level)))
    reach = max(fit.reach * deviation, _LEAST_SHARE * abs(expected))
    return Band(expected, expected - reach, expected + reach)


def _similar(one: _Weekday, other: _Weekday) -> bool:
    first, second = median(one.values()), median(other.values())
    return abs(first - second) <= max(abs(first), abs(second)) / 2


def _fit(weekdays: Sequence[_Weekday]) -> _Fit:
    """Fits the trend without outliers, then refits with those that lie inside the first fit's band."""
    first = _parallel_lines(sure := _without_outliers(weekdays))
    reach = first.reach * first.deviation
    return _parallel_lines(
        [
            {
                **kept,
                **{ago: one for ago, one in days.items() if abs(one - today - first.slope * ago) <= reach},
            }
            for days, kept, today in zip(weekdays, sure, first.today, strict=True)
        ]
    )


def _parallel_lines(usual: Sequence[_Weekday]) -> _Fit:
    centres = [(fmean(days), fmean(days.values())) for days in usual]
    points = [
        (ago - x, value - y)
        for days, (x, y) in zip(usual, centres, strict=True)
        for ago, value in days.items()
    ]
    slope = sum(x * y for x, y in points) / (sum(x * x for x, _ in points) or 1)
    freedom = max(len(points) - len(usual) - 1, 1)
    deviation = math.hypot(*(y - slope * x for x, y in points)) / math.sqrt(freedom)
    return _Fit([y - slope * x for x, y in centres], slope, deviation, freedom)


def _without_outliers(weekdays: Sequence[_Weekday]) -> list[_Weekday]:
    slopes = [(days[a] - days[b]) / (a - b) for days in weekdays for a, b in combinations(days, 2)]
    slope = median(slopes or [0])
    levelled = [{ago: value - slope * ago for ago, value in days.items()} for days in weekdays]
    overall = median(value for days in levelled for value in days.values())
    residuals = []
    breaks: set[int] = set()
    for days in levelled:
        # Of two middle values, one may be the outlier, so the one nearer the other weekdays counts.
        middle = sorted(days.values())[(len(days) - 1) // 2 : len(days) // 2 + 1]
        centre = min(middle, key=lambda value: abs(value - overall))
        residuals.append({ago: abs(value - centre) for ago, value in days.items()})
        breaks |= {ago for ago, off in residuals[-1].items() if 0 < abs(centre + slope * ago) / 2 <= off}
    # Each weekday's smallest is its centre itself, and says nothing about the spread.
    spread = sorted(one for days in residuals for one in sorted(days.values())[1:]) or [0.0]
    far = _OUTLIER_DEVIATIONS * _MEDIAN_TO_DEVIATION * spread[(len(spread) - 1) // 2]
    moved = sum(map(bool, spread)) / len(spread)
    is_steady = not far and (moved <= _STEADY_SHARE or abs(overall) >= _SMALL_COUNT)
    # When most days repeat exactly, the median says that nothing moves. Then the furthest goes, and from a
    # steady series every day that is off by half its level.
    far = far or max(spread[:-1], default=0)
    return [
        {ago: value for ago, value in days.items() if off[ago] <= far and not (is_steady and ago in breaks)}
        for days, off in zip(weekdays, residuals, strict=True)
    ]
