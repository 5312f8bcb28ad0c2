"""The files of a Delta table: finding missing ones, removing uncommitted ones and destroying history."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from pyarrow import parquet

from dls_core.errors import Unavailable
from dls_core.lake.storage.base import ObjectStore
from dls_core.lake.tables.delta import DeltaFolder

_LOG = "_delta_log"
# A marker in the table's folder during a write. Delta's readers ignore a name that starts with `_`.
_WRITING = "_dls_writing"
# How long checkpoints go on listing a removed file, with its partition values and statistics.
_RETENTION = "delta.deletedFileRetentionDuration"
_NO_TIME, _DEFAULT_RETENTION = "interval 0 seconds", "interval 1 week"


def missing_files(folder: DeltaFolder) -> list[str]:
    """The keys of the data files that the table's log names and its folder lacks."""
    return sorted(_current_files(folder) - {stored.key for stored in folder.store.objects(folder.key)})


@contextmanager
def leaving_no_files(folder: DeltaFolder) -> Iterator[None]:
    """Wraps a write by the table's only writer, and removes the files of a failed or killed write."""
    marker = f"{folder.key}/{_WRITING}"
    _remove_uncommitted(folder, marker)
    folder.store.write(marker, b"")
    try:
        yield
    except Exception:
        with suppress(Unavailable):  # the marker stays, so the next write does it
            _remove_uncommitted(folder, marker)
        raise
    with suppress(Unavailable):
        folder.store.delete(marker)


def destroy_history(folder: DeltaFolder) -> None:
    """Deletes all but the current version's files. Nothing else may write meanwhile. Safe to repeat."""
    store, log = folder.store, f"{folder.key}/{_LOG}"
    with folder.latest() as table:
        first_kept = f"{_clean_checkpoint(store, log, table):020}" if table else ""
    # Oldest first: an open handle takes its own commit as proof that the later ones are there.
    for key in sorted(stored.key for stored in store.objects(log)):
        name = key.removeprefix(f"{log}/")
        is_unfinished = "#" in name or name.endswith(".tmp")
        if is_unfinished or (name[:20].isdigit() and name[:20] < first_kept):
            store.delete(key)
    _remove_unused(folder, written_since=None)


def _clean_checkpoint(store: ObjectStore, log: str, table: DeltaTable) -> int:
    """Writes a checkpoint that lists no removed file, and returns its version."""
    retention = table.metadata().configuration.get(_RETENTION, _NO_TIME)
    table.alter.set_table_properties({_RETENTION: _NO_TIME})
    table.create_checkpoint()
    version = table.version()
    table.alter.set_table_properties({_RETENTION: _DEFAULT_RETENTION if retention == _NO_TIME else retention})
    # An empty write, since a table's freshness is the time of the last write in its log.
    table.create_write_transaction([], "append", table.schema(), table.metadata().partition_columns)
    checkpoint = pa.BufferReader(store.read(f"{log}/{version:020}.checkpoint.parquet"))
    if parquet.ParquetFile(checkpoint).read(["remove"]).drop_null().num_rows:
        raise Unavailable(f"{store.url(log)} has a change that is dated ahead. Check the workers' clocks.")
    return version


def _remove_uncommitted(folder: DeltaFolder, marker: str) -> None:
    if began := folder.store.stat(marker):
        _remove_unused(folder, began.modified_at)
        folder.store.delete(marker)


def _remove_unused(folder: DeltaFolder, written_since: datetime | None) -> None:
    store, current = folder.store, _current_files(folder)
    for stored in list(store.objects(folder.key)):
        # On a disk, a file that is still being written ends in `.parquet#1`.
        is_data = stored.key.partition(f"{folder.key}/")[2].partition("#")[0].endswith(".parquet")
        if not is_data or stored.key in current or stored.key.startswith(f"{folder.key}/{_LOG}/"):
            continue
        if written_since is None or stored.modified_at >= written_since:
            store.delete(stored.key)
    if not store.is_remote:
        _remove_empty_partitions(store, folder.key)


def _remove_empty_partitions(store: ObjectStore, key: str) -> None:
    for partition in (f"{key}/{name}" for name in store.folders(key) if "=" in name):
        if any(store.objects(partition)):
            _remove_empty_partitions(store, partition)
        else:
            store.delete(partition)


def _current_files(folder: DeltaFolder) -> set[str]:
    with folder.latest() as table:
        paths = pa.table(table.get_add_actions())["path"].to_pylist() if table else []
    return {f"{folder.key}/{unquote(path)}" for path in paths}
