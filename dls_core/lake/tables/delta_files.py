"""The files of a Delta table: those that are missing, uncommitted or expired, and destroying history."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import takewhile
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from pyarrow import parquet

from dls_core.errors import Unavailable
from dls_core.lake.storage.base import ObjectStore, StoredObject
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


class History:
    """The versions in a table's log. As in time travel, a version's time is that of its commit's file."""

    def __init__(self, folder: DeltaFolder) -> None:
        self._folder = folder
        self._log: list[tuple[int, str]] = []
        self._commits: dict[int, datetime] = {}
        self._checkpoints: list[int] = []
        for stored in sorted(folder.store.objects(f"{folder.key}/{_LOG}"), key=lambda stored: stored.key):
            if name := re.fullmatch(r"([0-9]{20})\.(.+)", stored.key.rpartition("/")[2]):
                version = int(name[1])
                self._log.append((version, stored.key))
                if name[2] == "json":
                    self._commits[version] = stored.modified_at
                elif name[2] == "checkpoint.parquet":
                    self._checkpoints.append(version)

    def version_at(self, time: datetime) -> int | None:
        """The version that was current at a time, or None if the log cannot give it."""
        version = max(takewhile(lambda one: self._commits[one] <= time, self._commits), default=None)
        start = 0 if 0 in self._commits else min(self._checkpoints, default=None)
        return version if version is not None and start is not None and start <= version else None

    def first_commit_after(self, time: datetime) -> datetime | None:
        return next((one for one in self._commits.values() if one > time), None)

    def data_files_before(self, time: datetime) -> list[str]:
        """The keys of the data files that no version since `time` has. Nothing may write meanwhile.

        deltalake's vacuum cannot tell: it forgets a file's removal after a week, and then goes by its age.
        """
        folder, version = self._folder, self.version_at(time)
        if version is None:
            return []
        unused = {one.key for one in _unused_files(folder) if one.modified_at <= time}
        # The next version's files may have been written before `time`, and those of later ones were not.
        for needed in (version, version + 1):
            if unused and needed in self._commits:
                with folder.reaching():
                    table = DeltaTable(folder.url, needed, storage_options=folder.store.delta_options())
                    unused -= _files_of(folder, table)
        return sorted(unused)

    def log_files_before(self, time: datetime) -> list[str]:
        """The keys of the log's files that no version since `time` needs. Delete them in this order."""
        version = self.version_at(time) or 0
        first_kept = max((one for one in self._checkpoints if one <= version), default=0)
        return [key for number, key in self._log if number < first_kept]


def remove_empty_partitions(store: ObjectStore, key: str) -> None:
    for partition in (
        () if store.is_remote else (f"{key}/{name}" for name in store.folders(key) if "=" in name)
    ):
        if any(store.objects(partition)):
            remove_empty_partitions(store, partition)
        else:
            store.delete(partition)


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
    for stored in _unused_files(folder):
        if written_since is None or stored.modified_at >= written_since:
            folder.store.delete(stored.key)
    remove_empty_partitions(folder.store, folder.key)


def _unused_files(folder: DeltaFolder) -> list[StoredObject]:
    """The data files that the current version does not have."""
    current, log = _current_files(folder), f"{folder.key}/{_LOG}/"
    return [
        stored
        for stored in folder.store.objects(folder.key)
        # On a disk, a file that is still being written ends in `.parquet#1`.
        if stored.key.rpartition("/")[2].partition("#")[0].endswith(".parquet")
        and stored.key not in current
        and not stored.key.startswith(log)
    ]


def _current_files(folder: DeltaFolder) -> set[str]:
    with folder.latest() as table:
        return _files_of(folder, table) if table else set()


def _files_of(folder: DeltaFolder, table: DeltaTable) -> set[str]:
    return {f"{folder.key}/{unquote(path)}" for path in pa.table(table.get_add_actions())["path"].to_pylist()}
