"""One run of a monitor, and the result of each of its rules."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import pyarrow as pa

from dls_core.quality.measurement import Measurement
from dls_core.quality.monitors import Monitor
from dls_core.quality.rules import Rule


class Verdict(StrEnum):
    PASS = "pass"
    NO_BASELINE = "no_baseline"
    ORANGE = "orange"
    ERROR = "error"
    RED = "red"


class RunKind(StrEnum):
    PUBLISH = "publish"
    SCHEDULE = "schedule"
    MANUAL = "manual"
    TEST = "test"
    BACKFILL = "backfill"
    ASSERTION = "assertion"


@dataclass(frozen=True)
class Bounds:
    """For charts: the sample passes between these. None is open."""

    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class RuleResult:
    rule: Rule
    measurement: Measurement
    verdict: Verdict
    # Says how far off it is, and quotes no value from the table.
    message: str
    orange_outside: Bounds = Bounds()
    red_outside: Bounds = Bounds()
    problem_rows: pa.Table | None = None


@dataclass(frozen=True)
class Run:
    run_id: str
    monitor: Monitor
    kind: RunKind
    # The scheduled time; on `publish`, when the file was detected.
    at: datetime
    # As resolved for that time.
    range: str
    results: tuple[RuleResult, ...]
    # Whether this monitor's policy blocks.
    blocked: bool
    ran_at: datetime
    file_key: str | None = None
    file_name: str | None = None
    # Whether the delivery was kept out of the table, by this monitor or another. Then it is no baseline.
    held_back: bool = False
