"""Opening a source file's target, whichever kind it is."""

from pathlib import Path

from dls_core.config.connections import ConnectionType, connection_named
from dls_core.errors import PermanentError
from dls_core.lake.catalog.sourcefiles import Target
from dls_core.lake.lake import Lake
from dls_core.publishing.targets.base import DatabaseTarget, TargetTables
from dls_core.publishing.targets.delta import DeltaTarget
from dls_core.publishing.targets.postgres.target import PostgresTarget

KINDS: dict[ConnectionType, type[DatabaseTarget]] = {
    ConnectionType.POSTGRES: PostgresTarget,
}


def open_target(lake: Lake, target: Target, scratch: Path) -> TargetTables:
    """Opens a target's tables. `target.table` must be set, as in a source file's `named_target`."""
    if target.connection:
        return kind_of(target.connection)(target.connection, target.table or "", scratch, target.keys)
    return DeltaTarget(lake, target.table or "", scratch, target.partition_by)


def kind_of(connection: str) -> type[DatabaseTarget]:
    """The kind of target on a connection. For an unusable one it is PostgreSQL, whose errors say why."""
    try:
        return KINDS[connection_named(connection).type]
    except (KeyError, PermanentError):
        return PostgresTarget


def target_lock(target: str) -> str:
    """Returns the name of the lock that gives a target one writer at a time."""
    return f"target-{target.lower()}"
