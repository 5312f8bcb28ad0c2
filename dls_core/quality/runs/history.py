"""Queries over the stored runs. Data values are left out for those who may not see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.auth.roles import Actor, Permission
from dls_core.errors import NotFound
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal
from dls_core.quality.library import all_monitors, rule_key
from dls_core.quality.measuring.hidden_columns import HiddenColumns
from dls_core.quality.measuring.measurement import Number
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Metric, Rule
from dls_core.quality.runs.problem_rows import read_problem_rows
from dls_core.quality.runs.run import QUIET_KINDS, Bounds, RuleResult, Run, RunKind, Verdict, worst
from dls_core.quality.runs.run_index import is_one_of, read_runs, run_index
from dls_core.quality.runs.stored_runs import instant, runs_from, series_of

_CHARTED = timedelta(days=90)
_NOT_A_TEST = f"kind != {literal(RunKind.TEST)}"


@dataclass(frozen=True)
class TableVerdicts:
    # By monitor and rule.
    verdicts: dict[tuple[str, str], Verdict]
    ran_at: datetime
    # The runs whose deliveries are still kept out of the table.
    blocks: list[Run]

    @property
    def verdict(self) -> Verdict | None:
        """The table's worst verdict, counting blocks whose rule has gone. None is "not checked"."""
        found = [*self.verdicts.values(), *(run.verdict for run in self.blocks)]
        return worst(found) if found else None


@dataclass(frozen=True)
class RunPage:
    runs: list[Run]
    total: int


@dataclass(frozen=True)
class ChartPoint:
    run_id: str
    at: datetime
    value: Number | None
    verdict: Verdict
    orange_outside: Bounds
    red_outside: Bounds
    held_back: bool


def latest_verdicts(
    lake: Lake, open_blocks: Sequence[str] = ()
) -> dict[tuple[str, str | None], TableVerdicts]:
    """The verdicts of each table and connection, from each monitor's newest run and `open_blocks`.

    A verdict counts while its monitor still runs that very rule.
    """
    monitors = {monitor.name: monitor for monitor in all_monitors(lake)}
    listed = run_index(lake, is_one_of("monitor", monitors) & ~is_one_of("kind", QUIET_KINDS))
    newest = _last_of_each_monitor(listed, "sample_at", "ran_at", "run_id")
    rules = lake.catalog.documents(Kind.RULE, Rule)

    def still_holds(run: Run, result: RuleResult) -> bool:
        monitor = monitors.get(run.monitor.name)
        rule = rules.get(rule_key(run.monitor.table, result.rule.name, run.monitor.connection))
        runs_it = (
            monitor and _table_of(monitor) == _table_of(run.monitor) and result.rule.name in monitor.rules
        )
        return bool(runs_it and rule and rule.enabled and rule.judges_like(result.rule))

    latest = [
        run
        for run in read_runs(lake, newest)
        if _table_of(run.monitor) == _table_of(monitors[run.monitor.name])
    ]
    blocks = read_runs(lake, run_index(lake, is_one_of("run_id", open_blocks)))
    found: dict[tuple[str, str | None], TableVerdicts] = {}
    for run in [*latest, *blocks]:
        verdicts = found.setdefault(_table_of(run.monitor), TableVerdicts({}, run.ran_at, [])).verdicts
        for result in run.results:
            if still_holds(run, result):
                key = run.monitor.name, result.rule.name
                verdicts[key] = worst([result.verdict, verdicts.get(key, Verdict.PASS)])
    for run in blocks:
        found[_table_of(run.monitor)].blocks.append(run)
    return found


def runs_of(
    lake: Lake,
    actor: Actor,
    table: str,
    connection: str | None = None,
    *,
    monitor: str | None = None,
    offset: int = 0,
    limit: int = 25,
) -> RunPage:
    """A page of a table's runs, newest first, test runs included."""
    place = pc.field("connection") == connection if connection else pc.field("connection").is_null()
    wanted = place & (pc.field("table_name") == table)
    listed = run_index(lake, wanted & (pc.field("monitor") == monitor) if monitor else wanted)
    if not limit or offset >= listed.num_rows:
        return RunPage([], listed.num_rows)
    first = pc.select_k_unstable(listed, offset + limit, [("ran_at", "descending"), ("run_id", "descending")])
    return RunPage(as_seen_by(lake, actor, read_runs(lake, listed.take(first[offset:]))), listed.num_rows)


def run_by_id(lake: Lake, actor: Actor, run_id: str) -> Run:
    if not (runs := read_runs(lake, run_index(lake, pc.field("run_id") == run_id))):
        raise NotFound("There is no such run. Choose one from the table's run history.")
    return as_seen_by(lake, actor, runs)[0]


def runs_of_file(lake: Lake, actor: Actor, file_key: str) -> list[Run]:
    """The newest run of each monitor that judged this delivery."""
    listed = run_index(lake, (pc.field("file_key") == file_key) & is_one_of("kind", [RunKind.PUBLISH]))
    runs = read_runs(lake, listed)
    return as_seen_by(lake, actor, [*{run.monitor.name: run for run in reversed(runs)}.values()])


def chart_points(
    lake: Lake, actor: Actor, monitor: Monitor, rule: Rule, until: datetime | None = None
) -> list[ChartPoint]:
    """A rule's samples for a chart, oldest first. Only its current series counts, and only the last rerun."""
    until = until or lake.clock()
    rows = lake.quality_results.rows(
        f"series = {literal(series_of(monitor, rule))} and rule = {literal(rule.name)} and {_NOT_A_TEST} "
        f"and sample_at >= {instant(until - _CHARTED)} and sample_at <= {instant(until)}"
    )
    newest = {run.file_key or run.at: run for run in reversed(runs_from(rows))}
    return [
        ChartPoint(
            run.run_id,
            run.at,
            one.measurement.value,
            one.verdict,
            one.orange_outside,
            one.red_outside,
            run.held_back,
        )
        for run in as_seen_by(lake, actor, sorted(newest.values(), key=lambda run: run.at))
        for one in run.results
    ]


def problem_rows(lake: Lake, actor: Actor, run: Run, rule_name: str) -> pa.Table | None:
    """A rule's stored problem rows, without hidden columns. None if none were kept, or they expired."""
    actor.require(Permission.SEE_VALUES)
    for position, result in enumerate(run.results):
        if result.rule.name == rule_name and (rows := read_problem_rows(lake, run, position)) is not None:
            visible = HiddenColumns(lake).left_out(run.monitor, result.rule, rows)
            return visible if visible.num_columns else None
    return None


def as_seen_by(lake: Lake, actor: Actor, runs: Sequence[Run]) -> list[Run]:
    hidden = HiddenColumns(lake)

    def seen(run: Run, result: RuleResult) -> RuleResult:
        if actor.may(Permission.SEE_VALUES):
            return result.without_values() if hidden.hide_result_of(run.monitor, result.rule) else result
        rule = _as_marked_now(lake, run.monitor, result.rule)
        if not rule.gives_a_value:
            return result
        if rule.metric is Metric.SQL and result.verdict is not Verdict.ERROR:
            # The stored message may date from a time when the result counted as a figure.
            advice = rule.message if result.verdict in (Verdict.ORANGE, Verdict.RED) else ""
            result = replace(result, message=f"Only stewards see the query's result. {advice}".strip())
        return result.without_values()

    return [replace(run, results=tuple(seen(run, result) for result in run.results)) for run in runs]


def _as_marked_now(lake: Lake, monitor: Monitor, rule: Rule) -> Rule:
    """A SQL rule as it is now if its query is unchanged, so that its `figure` flag applies to old runs."""
    if rule.metric is not Metric.SQL:
        return rule
    now = lake.catalog.document(Kind.RULE, rule_key(monitor.table, rule.name, monitor.connection), Rule)
    same = (
        now and series_of(monitor, now) == series_of(monitor, rule) and now.expected_sql == rule.expected_sql
    )
    return now if now and same else rule


def _table_of(monitor: Monitor) -> tuple[str, str | None]:
    return monitor.table, monitor.connection


def _last_of_each_monitor(listed: pa.Table, *order: str) -> pa.Table:
    for column in order:
        highest = listed.group_by("monitor").aggregate([(column, "max")])
        places = pc.index_in(listed["monitor"], highest["monitor"].combine_chunks())
        listed = listed.filter(pc.equal(listed[column], highest[f"{column}_max"].take(places)))
    return listed
