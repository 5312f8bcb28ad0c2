"""Finding a source file's target."""

from pathlib import Path

from dls_core.lake.lake import Lake
from dls_core.lake.sourcefiles import SourceFile
from dls_core.publishing.delta_target import DeltaTarget
from dls_core.publishing.postgres.target import PostgresTarget
from dls_core.publishing.target import TargetTables


def open_target(lake: Lake, sourcefile: SourceFile, scratch: Path) -> TargetTables:
    if connection := sourcefile.target.connection:
        return PostgresTarget(connection, sourcefile.table, scratch, sourcefile.target.keys)
    return DeltaTarget(lake, sourcefile.table, scratch, sourcefile.target.partition_by)


def target_lock(target: str) -> str:
    """One target has one writer at a time."""
    return f"target-{target.lower()}"
