"""The earlier samples that a run's baselines may use."""

import math
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

from dls_core.lake.lake import Lake
from dls_core.lake.sql import one_of
from dls_core.quality.baselines.selection import LOOKBACK_DAYS, Past, Sample
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Baseline, Rule
from dls_core.quality.rules.thresholds import exact
from dls_core.quality.runs.run import Run, RunKind
from dls_core.quality.runs.stored_runs import groups_from, instant, number_from, rows_of, series_of

_COLUMNS = [
    "series",
    "sample_at",
    "ran_at",
    "run_id",
    "file_key",
    "kind",
    "held_back",
    "error",
    "value",
    "group_counts",
]
_Row = dict[str, Any]
_TIME = attrgetter("at")
_LOOKBACK = timedelta(days=LOOKBACK_DAYS + 2)


class SampleHistory:
    """The samples of a monitor's rules, read once for runs at any of the given times."""

    def __init__(
        self, lake: Lake, monitor: Monitor, rules: Sequence[Rule], times: Collection[datetime]
    ) -> None:
        self._lake, self._tz, self._since = lake, lake.settings().tz, min(times) - _LOOKBACK
        self._rules = [(rule, series_of(monitor, rule)) for rule in rules]
        self._series = {name: _Series() for rule, name in self._rules if rule.baseline}
        self._read_whole: set[str] = set()
        self._read(
            self._series, f"sample_at >= {instant(self._since)} and sample_at <= {instant(max(times))}"
        )

    def pasts(self, at: datetime, file_key: str | None) -> list[Past]:
        """Each rule's earlier samples."""
        return [Past(self._samples(rule, name, at, file_key), at, self._tz) for rule, name in self._rules]

    def add(self, run: Run) -> None:
        """Counts a run that was not stored yet when the history was read."""
        if self._series:
            self._add(vars(row) for row in rows_of(run) if row.series in self._series)

    def _samples(self, rule: Rule, name: str, at: datetime, file_key: str | None) -> list[Sample]:
        if not rule.baseline:
            return []
        series, since = self._series[name], at - _LOOKBACK
        samples = series.between(since, at, file_key or at)
        if samples or Baseline.PREVIOUS not in rule.baseline:
            return samples
        if name not in self._read_whole:
            self._read([name], f"sample_at < {instant(self._since)}")
            self._read_whole.add(name)
        return series.between(datetime.min.replace(tzinfo=UTC), since - timedelta.resolution, file_key or at)

    def _read(self, series: Collection[str], when: str) -> None:
        if series:
            found = self._lake.quality_results.read(f"{one_of('series', series)} and {when}", _COLUMNS)
            self._add(found.sort_by("sample_at").to_pylist())

    def _add(self, rows: Iterable[_Row]) -> None:
        for row in rows:
            if row["kind"] != RunKind.TEST and not row["held_back"] and not row["error"]:
                subject = row["file_key"] or row["sample_at"]
                entry = _Entry(row["sample_at"], row["ran_at"], row["run_id"], subject, _sample(row))
                self._series[row["series"]].add(entry)


class _Entry(NamedTuple):
    at: datetime
    ran_at: datetime
    run_id: str
    # What was measured: a delivery, or else a time.
    subject: str | datetime
    sample: Sample | None


class _Series:
    def __init__(self) -> None:
        self._by_subject: dict[str | datetime, dict[str, _Entry]] = defaultdict(dict)
        # In order of time, the entries of the subjects that were measured once, as nearly all are.
        self._once: list[_Entry] = []
        self._repeated: set[str | datetime] = set()

    def add(self, entry: _Entry) -> None:
        runs = self._by_subject[entry.subject]
        if entry.run_id in runs:  # two rules measure the same
            return
        if len(runs) == 1:
            del self._once[bisect_left(self._once, next(iter(runs.values())))]
            self._repeated.add(entry.subject)
        elif not runs:
            insort(self._once, entry)
        runs[entry.run_id] = entry

    def between(self, first: datetime, last: datetime, own: str | datetime) -> list[Sample]:
        """The newest sample of each subject but `own`, oldest first."""
        start, end = bisect_left(self._once, first, key=_TIME), bisect_right(self._once, last, key=_TIME)
        found = self._once[start:end]
        for subject in self._repeated:
            runs = [one for one in self._by_subject[subject].values() if first <= one.at <= last]
            runs.sort(key=attrgetter("ran_at", "run_id"))
            if runs and (sample := runs[-1].sample):
                # A delivery that is measured again keeps its place in time.
                insort(found, runs[-1]._replace(at=runs[0].at, sample=replace(sample, at=runs[0].at)))
        return [one.sample for one in found if one.sample and one.subject != own]


def _sample(row: _Row) -> Sample | None:
    if row["group_counts"] is not None:
        return Sample(row["sample_at"], None, groups_from(row["group_counts"]))
    value = number_from(row["value"])
    return Sample(row["sample_at"], exact(value)) if value is not None and math.isfinite(value) else None
