"""Opening a source file's target, whichever kind it is."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from dls_core.config.connections import ConnectionType, connection_named
from dls_core.errors import PermanentError
from dls_core.lake.catalog.sourcefiles import Target
from dls_core.lake.lake import Lake
from dls_core.publishing.targets.base import DatabaseTarget, TargetTables
from dls_core.publishing.targets.delta import DeltaTarget


def open_target(lake: Lake, target: Target, scratch: Path) -> TargetTables:
    """Opens a target's tables. `target.table` must be set, as in a source file's `named_target`."""
    if target.connection:
        return kind_of(target.connection)(lake, target.connection, target.table or "", scratch, target.keys)
    return DeltaTarget(lake, target.table or "", scratch, target.partition_by, merges=bool(target.keys))


def kind_of(connection: str) -> type[DatabaseTarget]:
    """The kind of target on a connection. For an unusable one it is PostgreSQL, whose errors say why."""
    kind = connection_named(connection).type if takes_deliveries(connection) else ConnectionType.POSTGRES
    found: type[DatabaseTarget] = import_module(f"{__package__}.{kind}.target").TARGET
    return found


def takes_deliveries(connection: str | None) -> bool:
    """Whether a connection's type has a package here, so that it can be published to. None is the lake."""
    try:
        return connection is None or bool(find_spec(f"{__package__}.{connection_named(connection).type}"))
    except PermanentError:
        return False


def target_lock(target: str) -> str:
    """Returns the name of the lock that gives a target one writer at a time."""
    return f"target-{target.lower()}"
