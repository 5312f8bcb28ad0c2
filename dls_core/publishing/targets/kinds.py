"""Opening a source file's target, whichever kind it is."""

from pathlib import Path

from dls_core.lake.catalog.sourcefiles import Target
from dls_core.lake.lake import Lake
from dls_core.publishing.targets.base import TargetTables
from dls_core.publishing.targets.delta import DeltaTarget
from dls_core.publishing.targets.postgres.target import PostgresTarget


def open_target(lake: Lake, target: Target, scratch: Path) -> TargetTables:
    """Opens a target's tables. `target.table` must be set, as in a source file's `named_target`."""
    if target.connection:
        return PostgresTarget(target.connection, target.table or "", scratch, target.keys)
    return DeltaTarget(lake, target.table or "", scratch, target.partition_by)


def target_lock(target: str) -> str:
    """Returns the name of the lock that gives a target one writer at a time."""
    return f"target-{target.lower()}"
