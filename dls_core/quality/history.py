"""Questions about the stored runs. Values from a table are left out for those who may not see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import duckdb
import pyarrow as pa

from dls_core.errors import NotFound
from dls_core.lake.access import Actor, Permission
from dls_core.lake.catalog import Kind
from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal, one_of
from dls_core.quality.hidden_columns import HiddenColumns
from dls_core.quality.kept_rows import read_kept_rows
from dls_core.quality.library import all_monitors, rule_key
from dls_core.quality.measurement import Number
from dls_core.quality.monitors import Monitor
from dls_core.quality.rules import Rule
from dls_core.quality.runs import Bounds, RuleResult, Run, RunKind, Verdict
from dls_core.quality.stored_runs import moment, runs_from, series_of

_CHARTED = timedelta(days=90)
_NOT_A_TEST = f"kind != {literal(RunKind.TEST)}"


@dataclass(frozen=True)
class TableVerdicts:
    # By monitor and rule.
    verdicts: dict[tuple[str, str], Verdict]
    ran_at: datetime
    blocked: bool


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


def latest_verdicts(lake: Lake) -> dict[tuple[str, str | None], TableVerdicts]:
    """By table and connection: the newest run of each monitor, for the rules that it still runs."""
    monitors = {monitor.name: monitor for monitor in all_monitors(lake)}
    heads = lake.quality_results.read(
        f"position = 0 and {_NOT_A_TEST} and kind != {literal(RunKind.BACKFILL)} "
        f"and {one_of('monitor', monitors)}",
        ["monitor", "run_id", "sample_at", "ran_at"],
    )
    newest = _ids(heads, "select arg_max(run_id, (sample_at, ran_at, run_id)) from heads group by monitor")
    enabled = {key for key, rule in lake.catalog.documents(Kind.RULE, Rule).items() if rule.enabled}
    found: dict[tuple[str, str | None], TableVerdicts] = {}
    for run in _runs(lake, newest):
        monitor = monitors[run.monitor.name]
        if (key := (monitor.table, monitor.connection)) == (run.monitor.table, run.monitor.connection):
            running = {name for name in monitor.rules if rule_key(key[0], name, key[1]) in enabled}
            own = {
                (monitor.name, one.rule.name): one.verdict for one in run.results if one.rule.name in running
            }
            so_far = found.get(key, TableVerdicts({}, run.ran_at, blocked=False))
            overruled = run.kind is RunKind.PUBLISH and not run.held_back
            blocked = so_far.blocked or (run.blocked and not overruled)
            found[key] = TableVerdicts(so_far.verdicts | own, so_far.ran_at, blocked)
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
    """Newest first, test runs included."""
    wanted = [
        f"position = 0 and table_name = {literal(table)}",
        f"connection = {literal(connection)}" if connection else "connection is null",
        *([f"monitor = {literal(monitor)}"] if monitor else []),
    ]
    heads = lake.quality_results.read(" and ".join(wanted), ["run_id", "ran_at"])
    page = heads.sort_by([("ran_at", "descending"), ("run_id", "descending")]).slice(offset, limit)
    return RunPage(as_seen_by(lake, actor, _runs(lake, page["run_id"].to_pylist())), heads.num_rows)


def run_by_id(lake: Lake, actor: Actor, run_id: str) -> Run:
    if not (runs := as_seen_by(lake, actor, _runs(lake, [run_id]))):
        raise NotFound("There is no such run. Choose one from the table's run history.")
    return runs[0]


def runs_of_file(lake: Lake, actor: Actor, file_key: str) -> list[Run]:
    """The newest run of each monitor that judged this delivery."""
    wanted = f"file_key = {literal(file_key)} and kind = {literal(RunKind.PUBLISH)}"
    runs = runs_from(lake.quality_results.rows(wanted))
    return as_seen_by(lake, actor, [*{run.monitor.name: run for run in reversed(runs)}.values()])


def chart_points(
    lake: Lake, actor: Actor, monitor: Monitor, rule: Rule, until: datetime | None = None
) -> list[ChartPoint]:
    """Oldest first, while the rule measured what it does now. A rerun stands in for the run before it."""
    until = until or lake.clock()
    rows = lake.quality_results.rows(
        f"series = {literal(series_of(monitor, rule))} and rule = {literal(rule.name)} and {_NOT_A_TEST} "
        f"and sample_at >= {moment(until - _CHARTED)} and sample_at <= {moment(until)}"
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
    """None when none were kept, or they have expired."""
    actor.require(Permission.SEE_VALUES)
    for position, result in enumerate(run.results):
        if result.rule.name == rule_name and (rows := read_kept_rows(lake, run, position)) is not None:
            visible = HiddenColumns(lake).left_out(run.monitor, result.rule, rows)
            return visible if visible.num_columns else None
    return None


def as_seen_by(lake: Lake, actor: Actor, runs: Sequence[Run]) -> list[Run]:
    hidden = HiddenColumns(lake)

    def seen(run: Run, result: RuleResult) -> RuleResult:
        if not result.rule.gives_a_value:
            return result
        if actor.may(Permission.SEE_VALUES) and not hidden.hide_result_of(run.monitor, result.rule):
            return result
        return result.without_values()

    return [replace(run, results=tuple(seen(run, result) for result in run.results)) for run in runs]


def _runs(lake: Lake, run_ids: Sequence[str]) -> list[Run]:
    return runs_from(lake.quality_results.rows(one_of("run_id", run_ids))) if run_ids else []


def _ids(heads: pa.Table, query: str) -> list[str]:
    with duckdb.connect() as connection:
        connection.register("heads", heads)
        return [run_id for (run_id,) in connection.execute(query).fetchall()]
