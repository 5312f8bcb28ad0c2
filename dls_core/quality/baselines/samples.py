"""The earlier samples that a run's baselines may use."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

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


def pasts_of(
    lake: Lake,
    monitor: Monitor,
    rules: Sequence[Rule],
    at: datetime,
    file_key: str | None,
    unstored: Sequence[Run],
) -> list[Past]:
    """Each rule's earlier samples, from one shared read."""
    series = {series_of(monitor, rule) for rule in rules if rule.baseline}
    since = at - timedelta(days=LOOKBACK_DAYS + 2)
    rows = _read(lake, series, f"sample_at >= {instant(since)} and sample_at <= {instant(at)}")
    rows += [vars(row) for run in unstored if series and since <= run.at <= at for row in rows_of(run)]
    pasts, tz = [], lake.settings().tz
    for rule in rules:
        own = series_of(monitor, rule)
        samples = _samples([row for row in rows if row["series"] == own], at, file_key)
        if not samples and Baseline.PREVIOUS in rule.baseline:
            samples = _samples(_read(lake, {own}, f"sample_at < {instant(since)}"), at, file_key)
        pasts.append(Past(samples, at, tz))
    return pasts


def _read(lake: Lake, series: set[str], when: str) -> list[_Row]:
    if not series:
        return []
    return list(lake.quality_results.read(f"{one_of('series', series)} and {when}", _COLUMNS).to_pylist())


def _samples(rows: Sequence[_Row], at: datetime, file_key: str | None) -> list[Sample]:
    newest: dict[object, _Row] = {}
    for row in sorted(rows, key=lambda row: (row["ran_at"], row["run_id"])):
        if row["kind"] != RunKind.TEST and not row["held_back"] and not row["error"]:
            key = row["file_key"] or row["sample_at"]
            # A delivery that is measured again keeps its place in time.
            newest[key] = row | {"sample_at": newest.get(key, row)["sample_at"]}
    newest.pop(file_key or at, None)
    in_order = sorted(newest.values(), key=lambda row: (row["sample_at"], row["ran_at"], row["run_id"]))
    return [sample for row in in_order if (sample := _sample(row))]


def _sample(row: _Row) -> Sample | None:
    if row["group_counts"] is not None:
        return Sample(row["sample_at"], None, groups_from(row["group_counts"]))
    value = number_from(row["value"])
    return Sample(row["sample_at"], exact(value)) if value is not None and math.isfinite(value) else None
