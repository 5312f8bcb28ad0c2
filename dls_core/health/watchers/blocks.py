"""Closing a monitor's alert once every file that it blocked has been dealt with."""

from collections.abc import Mapping

from dls_core.alerts.file_causes import files_of
from dls_core.alerts.ownership import publishers_of
from dls_core.alerts.problems import AlertState, Severity, Topic
from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal, one_of
from dls_core.lake.tables.rows import Alert
from dls_core.quality.monitors.alert_states import alert_state_of
from dls_core.quality.runs.run import RunKind
from dls_core.quality.runs.stored_runs import runs_from
from dls_core.trace.unresolved import open_blocks


def ended_blocks(lake: Lake, problems: Mapping[str, Alert]) -> list[AlertState]:
    blocking = {monitor: told for monitor, told in problems.items() if files_of(told)}
    still = {block.monitor for block in open_blocks(lake)} if blocking else set()
    return [_without_blocks(lake, told) for monitor, told in blocking.items() if monitor not in still]


def _without_blocks(lake: Lake, told: Alert) -> AlertState:
    """Returns a monitor's alert state once it blocks no file. Its newest run may show another problem."""
    own = f"monitor = {literal(told.subject)} and not {one_of('kind', (RunKind.TEST, RunKind.BACKFILL))}"
    newest = max(
        lake.quality_results.read(f"{own} and position = 0", ["run_id"])["run_id"].to_pylist(), default=""
    )
    for run in runs_from(lake.quality_results.rows(f"run_id = {literal(newest)} and not held_back")):
        publishers = publishers_of(lake, run.monitor.table, run.monitor.connection)
        if (alert_state := alert_state_of(run, publishers, told.creator)).severity is not Severity.FINE:
            return alert_state
    title = f"{told.subject} blocks no delivery any more"
    detail = "Each was published, skipped, withdrawn or superseded."
    return AlertState(
        Topic.QUALITY, told.subject, Severity.FINE, title, detail, told.link, creator=told.creator
    )
