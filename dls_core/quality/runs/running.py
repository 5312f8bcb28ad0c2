"""Running a monitor: `evaluate` measures and judges, and `record` stores and alerts."""

import secrets
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from functools import cache, cached_property

from dls_core.alerts.ownership import publishers_of
from dls_core.alerts.problems import AlertState, Severity, Topic
from dls_core.alerts.reporting import OpenProblems, report_in_turn
from dls_core.errors import PermanentError
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal, one_of
from dls_core.quality.baselines.samples import SampleHistory
from dls_core.quality.library import monitor_versions, rules_in
from dls_core.quality.measuring.hidden_columns import HiddenColumns
from dls_core.quality.measuring.measurement import Measurement, PendingDelivery
from dls_core.quality.measuring.open_table import OpenTable
from dls_core.quality.measuring.tables import open_table
from dls_core.quality.monitors.alert_states import alert_state_of, with_blocks
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.monitors.ranges import Range, RangeKind, resolve_range
from dls_core.quality.monitors.time_expressions import in_zone
from dls_core.quality.rules.rule import Rule
from dls_core.quality.runs.judging import judge
from dls_core.quality.runs.problem_rows import MOST_ROWS, store_problem_rows, with_total
from dls_core.quality.runs.run import QUIET_KINDS, RuleResult, Run, RunKind, Verdict
from dls_core.quality.runs.stored_runs import instant, rows_of

_ALERTING = f"not {one_of('kind', QUIET_KINDS)}"


class Evaluator:
    """Measures and judges a monitor's rules at some times, reading once what those runs share.

    It stores nothing, and raises only transient errors.
    """

    def __init__(
        self,
        lake: Lake,
        monitor: Monitor,
        kind: RunKind,
        times: Collection[datetime],
        rules: Sequence[Rule] | None = None,
    ) -> None:
        self._lake, self._monitor, self._kind, self._tz = lake, monitor, kind, lake.settings().tz
        self._rules = [rule for rule in (rules_in(lake, monitor) if rules is None else rules) if rule.enabled]
        hidden = HiddenColumns(lake)
        self._hidden = {
            one.name for one in self._rules if one.baseline and hidden.hide_result_of(monitor, one)
        }
        self._measured: dict[str, list[Measurement]] = {}
        self.history = SampleHistory(lake, monitor, self._rules, [*map(self._in_utc, times)])

    def measure_together(self, pending: PendingDelivery, times: Mapping[str, datetime]) -> None:
        """Measures several deliveries ahead of their runs. The new rows of `pending` are those of all."""
        with suppress(PermanentError), self._opened(pending) as table:  # each run then reports the error
            self._measured = table.measure_deliveries(self._rules, times, self._tz)

    def run(self, at: datetime, pending: PendingDelivery | None = None, range: str | None = None) -> Run:
        monitor, tz, at = self._monitor, self._tz, self._in_utc(at)
        ranged = monitor.model_copy(update={"range": range}) if range else monitor
        file_key, resolved = pending.file_key if pending else None, Range()
        with ExitStack() as opened:
            table = cache(lambda: opened.enter_context(self._opened(pending)))
            try:
                resolved = resolve_range(ranged.range_in_force, at, tz, file_key)
                if resolved.kind is RangeKind.DELIVERY and not file_key:
                    file_key = table().newest_delivery()
                    resolved = replace(resolved, file_key=file_key)
                measurements = self._measured.get(file_key or "")
                if measurements is None:
                    measurements = table().measure(self._rules, resolved, at, tz)
            except PermanentError as error:
                measurements = [Measurement(error=str(error))] * len(self._rules)
            pasts = self.history.pasts(at, file_key)
            results = [
                judge(rule, _no_baseline(rule) if rule.name in self._hidden else measurement, past)
                for rule, measurement, past in zip(self._rules, measurements, pasts, strict=True)
            ]
            if self._kind is not RunKind.BACKFILL:
                results = [_with_problem_rows(result, table, resolved, at, tz) for result in results]
        blocked = self._kind not in QUIET_KINDS and any(result.blocks(monitor) for result in results)
        return Run(
            run_id=new_run_id(),
            monitor=monitor,
            kind=self._kind,
            at=at,
            range=str(resolved),
            results=tuple(results),
            blocked=blocked,
            ran_at=self._lake.clock(),
            file_key=file_key,
            file_name=pending.file_name if pending else None,
            held_back=blocked and pending is not None,
        )

    def _opened(self, pending: PendingDelivery | None) -> AbstractContextManager[OpenTable]:
        return open_table(self._lake, _name(self._monitor, pending), self._monitor.connection, pending)

    def _in_utc(self, at: datetime) -> datetime:
        return in_zone(at, self._tz).astimezone(UTC)


def evaluate(
    lake: Lake,
    monitor: Monitor,
    kind: RunKind,
    at: datetime,
    *,
    pending: PendingDelivery | None = None,
    rules: Sequence[Rule] | None = None,
    range: str | None = None,
) -> Run:
    """Measures and judges a monitor's rules once. Stores nothing, and raises only transient errors."""
    return Evaluator(lake, monitor, kind, [at], rules).run(at, pending, range)


def new_run_id() -> str:
    """A run id that sorts by time, to order the runs that share a `ran_at`."""
    return f"{time.time_ns():016x}{secrets.token_hex(6)}"


def record(lake: Lake, runs: Sequence[Run]) -> list[Run]:
    """Stores runs in one commit, alerts as if they had come one by one, and returns them as stored."""
    hidden = HiddenColumns(lake)
    stored = [_with_rows_kept(lake, hidden, run) for run in runs]
    alerting = _Alerting(lake, [run for run in stored if run.kind not in QUIET_KINDS])
    lake.quality_results.append([row for run in stored for row in rows_of(run)])
    report_in_turn(lake, alerting.alert_states)
    return stored


def _name(monitor: Monitor, pending: PendingDelivery | None) -> str:
    """The monitor's table as the delivery spells it, so that letter case cannot bypass the monitor."""
    alike = (name for name in (pending.tables if pending else ()) if name.lower() == monitor.table.lower())
    return next(alike, monitor.table)


def _no_baseline(rule: Rule) -> Measurement:
    return Measurement(
        error=f"A contract excludes {rule.columns[0]} from profiling, so its values are not stored and "
        "there can be no baseline. Compare with a fixed value instead."
    )


def _with_problem_rows(
    result: RuleResult, table: Callable[[], OpenTable], range: Range, at: datetime, tz: tzinfo
) -> RuleResult:
    if not result.rule.keep_rows or result.verdict not in (Verdict.ORANGE, Verdict.RED):
        return result
    try:
        rows = table().problem_rows(result.rule, range, at, tz, MOST_ROWS)
        if len(rows) == MOST_ROWS:
            rows = with_total(rows, table().count_problem_rows(result.rule, range, at, tz))
        return replace(result, problem_rows=rows)
    except PermanentError as error:
        return replace(result, message=f"{result.message} Its problem rows were not kept. {error}")


def _with_rows_kept(lake: Lake, hidden: HiddenColumns, run: Run) -> Run:
    results = []
    for position, result in enumerate(run.results):
        if hidden.hide_result_of(run.monitor, result.rule):
            results.append(result.without_values())
            continue
        if result.problem_rows is None:
            results.append(result)
            continue
        rows = hidden.left_out(run.monitor, result.rule, result.problem_rows)
        kept = store_problem_rows(lake, run, position, rows) if rows and rows.num_columns else 0
        results.append(replace(result, problem_rows=None, kept_rows=kept))
    return replace(run, results=tuple(results))


class _Alerting:
    """The alert states that follow from some runs, with what they share read once."""

    def __init__(self, lake: Lake, runs: Sequence[Run]) -> None:
        self._lake, self._runs = lake, runs
        self._people: dict[str, tuple[Sequence[SourceFile], str | None]] = {}
        for monitor in {run.monitor.name: run.monitor for run in runs}.values():
            creator = next((one.author for one in monitor_versions(lake, monitor.name)), None)
            self._people[monitor.name] = publishers_of(lake, monitor.table, monitor.connection), creator

    def alert_states(self, problems: OpenProblems) -> Iterator[AlertState]:
        for run in self._runs:
            problem = problems.get((Topic.QUALITY, run.monitor.name))
            told = problem.newest if problem else None
            of_run = alert_state_of(run, *self._people[run.monitor.name])
            if alert_state := with_blocks(of_run, run, told, self._lake.clock()):
                is_better = told and alert_state.severity < Severity[told.severity.upper()]
                if not (told and is_better) or self._is_news(run, told.raised_at):
                    yield alert_state

    def _is_news(self, run: Run, raised_at: datetime) -> bool:
        """Whether a run may ease or end an alert. An earlier good file, or an older rerun, may not."""
        if run.at >= raised_at:
            return True
        if run.kind is RunKind.PUBLISH:
            return (run.monitor.name, run.file_key) in self._judged_before
        later = f"monitor = {literal(run.monitor.name)} and sample_at > {instant(run.at)}"
        return not self._lake.quality_results.read(f"{later} and {_ALERTING}", ["run_id"])

    @cached_property
    def _judged_before(self) -> set[tuple[str, str | None]]:
        """The monitors and file keys, among those of the runs, that other runs have too."""
        files, own = {run.file_key or "" for run in self._runs}, {run.run_id for run in self._runs}
        wanted = f"sample_at >= {instant(min(run.at for run in self._runs))} and {one_of('file_key', files)}"
        found = self._lake.quality_results.read(
            f"{wanted} and position = 0 and {_ALERTING}", ["monitor", "file_key", "run_id"]
        )
        return {(row["monitor"], row["file_key"]) for row in found.to_pylist() if row["run_id"] not in own}
