"""One run of a monitor, and the result of each of its rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

import pyarrow as pa

from dls_core.quality.measuring.measurement import Measurement
from dls_core.quality.monitors.monitor import Breach, Monitor
from dls_core.quality.rules.rule import Rule


class Verdict(StrEnum):
    """The outcome of a rule, from best to worst."""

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


# These kinds of run neither block nor alert.
QUIET_KINDS = (RunKind.TEST, RunKind.BACKFILL)


@dataclass(frozen=True)
class Bounds:
    """The limits between which a sample passes, for charts. None is unbounded."""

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
    # Only on a run that has just been evaluated. `history.problem_rows` reads those of a stored one.
    problem_rows: pa.Table | None = None
    # How many problem rows were stored.
    kept_rows: int = 0
    # For `group_count`: the values that did not pass.
    failing_groups: Mapping[str | None, Verdict] = field(default_factory=dict)

    @property
    def finding(self) -> Breach | None:
        """The result as a policy breach, or None on a pass. No baseline is an error, but only for alerts."""
        if self.verdict is Verdict.PASS:
            return None
        verdict = Verdict.ERROR if self.verdict is Verdict.NO_BASELINE else self.verdict
        return Breach(f"{self.rule.strength}_{verdict}")

    def without_values(self) -> "RuleResult":
        bare = Measurement(sql=self.measurement.sql, error=self.measurement.error)
        return RuleResult(self.rule, bare, self.verdict, self.message)

    def blocks(self, monitor: Monitor) -> bool:
        return self.verdict is not Verdict.NO_BASELINE and self.finding in monitor.block_on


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

    @property
    def verdict(self) -> Verdict:
        return worst(result.verdict for result in self.results)

    @property
    def blocking_results(self) -> list[RuleResult]:
        return [result for result in self.results if result.blocks(self.monitor)]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index, default=Verdict.PASS)
