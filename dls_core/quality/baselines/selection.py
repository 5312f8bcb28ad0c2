"""Which earlier samples a baseline is made of. Days are those of the lake's zone."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from fractions import Fraction
from functools import cached_property, partial
from operator import attrgetter

from dls_core.quality.rules.rule import Baseline
from dls_core.wording import counted

# The furthest that any baseline but `previous` looks back.
LOOKBACK_DAYS = 56
_DAY = timedelta(days=1)
_DYNAMIC_LEAST_DAYS = 21
_DAYS_AGO = {Baseline.DAY_1: 1, Baseline.DAY_7: 7, Baseline.DAY_30: 30}
_SPANS = {Baseline.AVG_7D: 7, Baseline.AVG_30D: 30, Baseline.STDDEV_7D: 7, Baseline.STDDEV_30D: 30}
DEVIATIONS = (Baseline.STDDEV_7D, Baseline.STDDEV_30D)


@dataclass(frozen=True)
class Sample:
    at: datetime
    value: Fraction | None
    groups: Mapping[str | None, int] | None = None


@dataclass(frozen=True)
class Missing:
    # Follows "needs" in a sentence.
    what: str


@dataclass(frozen=True)
class Past:
    """The samples before the one being judged, oldest first."""

    samples: Sequence[Sample]
    at: datetime
    tz: tzinfo

    def behind(self, baseline: Baseline) -> Mapping[int, Sample] | Missing:
        """The samples that make up a baseline, by age in days, or what is missing for it."""
        if baseline is Baseline.PREVIOUS:
            return {0: self.samples[-1]} if self.samples else Missing("1 earlier sample")
        if baseline is Baseline.DYNAMIC:
            found = self._within(LOOKBACK_DAYS)
            return found if len(found) >= _DYNAMIC_LEAST_DAYS else _short(len(found), _DYNAMIC_LEAST_DAYS)
        if baseline in _SPANS:
            return self._span(_SPANS[baseline], least=2 if baseline in DEVIATIONS else 1)
        # On the first of a month, `month_first` is that of the month before.
        ago = _DAYS_AGO.get(baseline) or (self._today - timedelta(days=1)).day
        if ago not in self._daily:
            return Missing(f"the sample of {self._today - timedelta(days=ago)}")
        return {ago: self._daily[ago]}

    def _span(self, days: int, least: int) -> Mapping[int, Sample] | Missing:
        """The samples of the last `days` days. Gaps are fine, but the history must be at least that old."""
        found = self._within(days)
        if (age := max(self._daily, default=0)) < days:
            return _short(age, days)
        if len(found) < least:
            return Missing(f"samples on {least} of the last {days} days and has {len(found)}")
        return found

    def _within(self, days: int) -> dict[int, Sample]:
        return {ago: sample for ago, sample in self._daily.items() if ago <= days}

    @cached_property
    def _today(self) -> date:
        return self.at.astimezone(self.tz).date()

    @cached_property
    def _daily(self) -> dict[int, Sample]:
        """One sample per earlier day: the nearest in time of day, so that nights are compared with nights."""
        now = self.at.astimezone(self.tz).replace(tzinfo=None)
        nearest: dict[int, tuple[timedelta, Sample]] = {}
        for sample in self._candidates(now):
            then = sample.at.astimezone(self.tz).replace(tzinfo=None)
            ago = (now.date() - then.date()).days
            distance = abs(now - then - timedelta(days=ago))
            if ago > 0 and (ago not in nearest or distance <= nearest[ago][0]):
                nearest[ago] = distance, sample
        return {ago: sample for ago, (_, sample) in nearest.items()}

    def _candidates(self, now: datetime) -> list[Sample]:
        """The samples next to this time of day on each earlier day, since a day can have thousands."""
        place = partial(bisect_right, self.samples, key=attrgetter("at"))
        oldest = self.samples[0].at.astimezone(self.tz).date() if self.samples else now.date()
        places: set[int] = set()
        for ago in range(1, (now.date() - oldest).days + 1):
            then = (now - timedelta(days=ago)).replace(tzinfo=self.tz)
            if (then - _DAY).utcoffset() != (then + _DAY).utcoffset():  # the clocks change
                places.update(range(place(then - _DAY), place(then + _DAY)))
                continue
            after = place(then)
            places.add(after - 1)
            if after < len(self.samples):
                places.add(place(self.samples[after].at) - 1)
        return [self.samples[one] for one in sorted(places) if one >= 0]


def _short(has: int, needs: int) -> Missing:
    return Missing(f"{counted(needs - has, 'more day')} of history (it has {has} of {needs})")
