"""Alerts for tables whose rebuild has failed, or has long been paused by a transient error."""

from collections.abc import Mapping
from datetime import timedelta

from dls_core.alerts.problems import AlertState, Severity, Topic
from dls_core.health.rebuilds import failed_rebuilds
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import Alert
from dls_core.publishing.rebuild_requests import Rebuild, open_rebuilds

_PATIENCE = timedelta(minutes=15)


def troubled_rebuilds(lake: Lake, problems: Mapping[str, Alert]) -> list[AlertState]:
    """Returns the alert states of failed and paused rebuilds. A retry in progress does not close an alert."""
    # Read before and after, since a rebuild may start or end in between.
    before, failed, after = open_rebuilds(lake), failed_rebuilds(lake), open_rebuilds(lake)
    paused = [one for one in after if one.error and lake.clock() - one.requested_at >= _PATIENCE]
    unfinished = {one.key for one in (*before, *failed, *after)}
    return [
        *(_troubled(lake, one) for one in (*failed, *paused)),
        *(_recovered(table) for table in problems if table not in unfinished),
    ]


def _troubled(lake: Lake, rebuild: Rebuild) -> AlertState:
    severity, title = Severity.CRITICAL, f"{rebuild.key} could not be rebuilt"
    if not rebuild.ended_at:
        title, effect = f"The rebuild of {rebuild.key} is paused", "Its new files wait."
    elif rebuild.follows_edit:
        effect = "An edit has not reached the table, and its new files fail."
    elif rebuild.withdrawals:
        effect = "The table still has the rows of withdrawn files."
    else:
        severity, effect = Severity.WARNING, "The table is as it was."
    systems = sorted({one.system for one in lake.sourcefiles() if one.target_key == rebuild.key})
    return AlertState(
        Topic.REBUILD,
        rebuild.key,
        severity,
        title,
        f"{effect}\n{rebuild.error}",
        "health",
        frozenset({f"rebuild={rebuild.id}", "failed" if rebuild.ended_at else "paused"}),
        system=next(iter(systems), None),
        other_systems=tuple(systems[1:]),
    )


def _recovered(table: str) -> AlertState:
    title, detail = f"{table} no longer waits for a rebuild", "It was rebuilt, or is no longer published to."
    return AlertState(Topic.REBUILD, table, Severity.FINE, title, detail, "health")
