"""Closing a monitor's alert once every file that it blocked has been dealt with."""

from collections.abc import Mapping

import pyarrow.compute as pc

from dls_core.alerts.file_causes import files_of
from dls_core.alerts.ownership import publishers_of
from dls_core.alerts.problems import AlertState, Severity, Topic
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import Alert
from dls_core.quality.monitors.alert_states import alert_state_of
from dls_core.quality.runs.run import QUIET_KINDS
from dls_core.quality.runs.run_index import is_one_of, read_runs, run_index
from dls_core.trace.unresolved import open_blocks


def ended_blocks(lake: Lake, problems: Mapping[str, Alert]) -> list[AlertState]:
    blocking = {monitor: told for monitor, told in problems.items() if files_of(told)}
    still = {block.monitor for block in open_blocks(lake)} if blocking else set()
    return [_without_blocks(lake, told) for monitor, told in blocking.items() if monitor not in still]


def _without_blocks(lake: Lake, told: Alert) -> AlertState:
    """Returns a monitor's alert state once it blocks no file. Its newest run may show another problem."""
    own = run_index(lake, (pc.field("monitor") == told.subject) & ~is_one_of("kind", QUIET_KINDS))
    newest = own.filter(pc.equal(own["run_id"], pc.max(own["run_id"])))
    for run in read_runs(lake, newest.filter(~pc.field("held_back"))):
        publishers = publishers_of(lake, run.monitor.table, run.monitor.connection)
        if (alert_state := alert_state_of(run, publishers, told.creator)).severity is not Severity.FINE:
            return alert_state
    title = f"{told.subject} blocks no delivery any more"
    detail = "Each was published, skipped, withdrawn or superseded."
    return AlertState(
        Topic.QUALITY, told.subject, Severity.FINE, title, detail, told.link, creator=told.creator
    )
