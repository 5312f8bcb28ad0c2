"""Compacting, expiring and vacuuming, so that the millionth file costs what the first did."""

from collections import Counter, defaultdict
from contextlib import suppress
from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

from dls_core.errors import DlsError, Unavailable, describe
from dls_core.lake.catalog.sourcefiles import SourceFile, top_table
from dls_core.lake.clock import utc_now
from dls_core.lake.heartbeats import read_heartbeats, remove_heartbeat
from dls_core.lake.lake import Lake
from dls_core.lake.markers import expire_uses
from dls_core.lake.sql import literal, one_of
from dls_core.lake.storage.base import LockBusy
from dls_core.lake.tables.delta import DeltaFolder
from dls_core.lake.tables.meta_table import MAINTENANCE_LOCK
from dls_core.lake.tables.rows import Step
from dls_core.publishing.targets.delta_layout import KEEPING_THE_LOG, MERGE_WRITER, merged_file_bytes
from dls_core.publishing.targets.kinds import target_lock

# Only files below this size are ever rewritten, which bounds the cost of each compaction.
_COMPACT_BYTES = 16 * 2**20
# Results shrink to a few bytes each, and are looked up a few at a time.
_RESULTS_BYTES = 2 * 2**20
_SMALL_FILES_ALLOWED = 24
# Far longer than any read or write of a table in `meta/` takes.
_META_RETENTION_HOURS = 1
_DEAD_WORKERS_SHOWN_FOR = timedelta(minutes=30)


class Maintenance:
    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        self._tended_versions: dict[str, int] = {}

    def compact(self) -> None:
        """Compacts the tables that have changed. The first error is raised after all have been tried."""
        tables: list[tuple[DeltaFolder, SourceFile | None]] = [
            (one.folder, None) for one in self._lake.meta_tables
        ]
        targets = {sourcefile.target_key: sourcefile for sourcefile in self._lake.sourcefiles()}
        for name, folder in self._lake.published_in_use().items():
            if sourcefile := targets.get(top_table(name)):
                tables.append((folder, sourcefile))
        failures = []
        for folder, sourcefile in tables:
            lock = target_lock(sourcefile.target_key) if sourcefile else MAINTENANCE_LOCK
            if folder.known_version == self._tended_versions.get(folder.key):
                continue
            try:
                with suppress(LockBusy), self._lake.store.lock(lock, wait_seconds=0):
                    self._compact(folder, sourcefile)
            except DlsError as error:
                failures.append(error)
            except Exception as error:
                failures.append(Unavailable(describe(error, f"the compaction of {folder.url}")))
        if failures:
            raise failures[0]

    def expire(self) -> None:
        store = self._lake.store
        with suppress(LockBusy), store.lock("expiry", wait_seconds=0):
            _expire_trusted(self._lake)
            expire_uses(store, utc_now())
            for heartbeat in read_heartbeats(store):
                if self._lake.clock() - heartbeat.beat_at > _DEAD_WORKERS_SHOWN_FOR:
                    remove_heartbeat(store, heartbeat.worker_id)

    def vacuum(self) -> None:
        with suppress(LockBusy), self._lake.store.lock(MAINTENANCE_LOCK, wait_seconds=0):
            for meta in self._lake.meta_tables:
                with meta.latest() as table:
                    table.vacuum(
                        _META_RETENTION_HOURS, dry_run=False, enforce_retention_duration=False, full=True
                    )

    def _compact(self, folder: DeltaFolder, sourcefile: SourceFile | None) -> None:
        with folder.latest() as table:
            if table is None:
                return
            merges = sourcefile is not None and bool(sourcefile.target.keys)
            size = min(_COMPACT_BYTES, merged_file_bytes(table)) if merges else _COMPACT_BYTES
            if folder is self._lake.quality_results.folder:
                size = _RESULTS_BYTES
            for partition in _crowded_partitions(table, size):
                table.optimize.compact(
                    partition or None,
                    target_size=size,
                    # With one compression for all its files, their sizes say how many rows they hold.
                    writer_properties=MERGE_WRITER if merges else None,
                    post_commithook_properties=KEEPING_THE_LOG if sourcefile else None,
                )
            self._tended_versions[folder.key] = table.version()


def oldest_kept(lake: Lake) -> datetime:
    return lake.clock() - timedelta(days=lake.settings().keep_data_in_trusted_for_days)


def _expire_trusted(lake: Lake) -> None:
    """Expires files from Trusted. A file's retention period restarts each time it enters Trusted."""
    limit = oldest_kept(lake)
    keys_by_folder: dict[str, set[str]] = defaultdict(set)

    def is_recent_day(folder: str) -> bool:
        return folder.count("/") == 3 and not _is_day_until(folder.rpartition("/")[2], limit.date())

    for stored in lake.store.objects(Step.TRUSTED, skips=is_recent_day):
        match stored.key.split("/"):
            case [zone, system, sourcefile, day, file_key, _] if _is_day_until(day, limit.date()):
                keys_by_folder[f"{zone}/{system}/{sourcefile}/{day}"].add(file_key)
    if not keys_by_folder:
        return
    days = one_of("day", (folder.rpartition("/")[2] for folder in keys_by_folder))
    entries = lake.own.file_events.read(
        f"{days} and step = {literal(Step.TRUSTED)} and url is not null", ["file_key", "event_at"]
    )
    newest = entries.group_by("file_key").aggregate([("event_at", "max")])
    expired = set(newest.filter(pc.field("event_at_max") < limit)["file_key"].to_pylist())
    for folder, keys in keys_by_folder.items():
        whole_day = keys <= expired and not folder.endswith(limit.date().isoformat())
        for key in [folder] if whole_day else [f"{folder}/{file_key}" for file_key in keys & expired]:
            lake.store.delete(key)


def _is_day_until(name: str, last: date) -> bool:
    try:
        return date.fromisoformat(name) <= last
    except ValueError:
        return False


def _crowded_partitions(table: DeltaTable, full_bytes: int) -> list[list[tuple[str, str, str]]]:
    columns = table.metadata().partition_columns
    files = pa.table(table.get_add_actions(flatten=True))
    if files.num_rows <= _SMALL_FILES_ALLOWED:
        return []
    described = files.select(["size_bytes", *(f"partition.{column}" for column in columns)]).to_pydict()
    small = Counter(
        tuple(values) for size, *values in zip(*described.values(), strict=True) if size < full_bytes / 2
    )
    return [
        [
            (column, "=", "" if value is None else str(value))
            for column, value in zip(columns, values, strict=True)
        ]
        for values, count in small.items()
        if count > _SMALL_FILES_ALLOWED
    ]
