"""Removing the history that Delta targets no longer keep, without opening each target at every run."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import BaseModel, ValidationError

from dls_core.errors import DlsError, Unavailable, describe
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.catalog.sourcefiles import FOREVER, SourceFile, top_table
from dls_core.lake.lake import Lake
from dls_core.lake.storage.base import LockBusy, read_document
from dls_core.lake.tables.delta import DeltaFolder
from dls_core.lake.tables.delta_files import History, remove_empty_partitions
from dls_core.publishing.targets.delta import is_published_here
from dls_core.publishing.targets.kinds import target_lock

_SCHEDULE = "meta/_vacuum_schedule.json"
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
# Delta's default. The log is small, and says who wrote what.
_SHORTEST_LOG = timedelta(days=30)
# The tables to look at and files to delete in one run, during which the worker moves no file.
_STEPS_ON_DISK, _STEPS_IN_A_BUCKET = 2000, 200
_STEPS_TO_OPEN = 10


class _Due(BaseModel):
    # The `keep_history_days` that the time was worked out for.
    days: int
    at: datetime


class _Schedule(BaseModel):
    targets: dict[str, _Due] = {}


def vacuum_targets(lake: Lake) -> None:
    """Vacuums the targets that are due, the longest waiting first. An error is raised after the others."""
    kept, now = _days_kept(lake), lake.clock()
    known = _schedule(lake) if kept else {}
    schedule = {
        name: known[name] if name in known and known[name].days == days else _Due(days=days, at=now)
        for name, days in kept.items()
    }
    due = sorted(
        (name for name, one in schedule.items() if one.at <= now), key=lambda name: schedule[name].at
    )
    if not due:
        return
    run, failures = _Run(lake, now), []
    for name in due:
        if run.steps_left <= 0:
            break
        # One that fails or is busy goes to the back of the queue.
        schedule[name].at = lake.clock()
        try:
            with suppress(LockBusy):
                schedule[name].at = run.vacuum(name, schedule[name].days)
        except DlsError as error:
            failures.append(error)
        except Exception as error:
            failures.append(Unavailable(describe(error, f"the vacuum of {name}")))
    lake.store.write(_SCHEDULE, _Schedule(targets=schedule).model_dump_json().encode())
    if failures:
        raise failures[0]


class _Run:
    def __init__(self, lake: Lake, now: datetime) -> None:
        self.steps_left = _STEPS_IN_A_BUCKET if lake.store.is_remote else _STEPS_ON_DISK
        self._store, self._now = lake.store, now
        self._tables: dict[str, list[str]] = defaultdict(list)
        for table in lake.store.folders("published"):
            self._tables[top_table(table)].append(table)

    def vacuum(self, target: str, days: int) -> datetime:
        """Vacuums a target's tables, and returns when it is due again."""
        # Even at 0 days, a running query gets an hour to finish.
        period = max(timedelta(days=days), _HOUR)
        due = [self._vacuum_table(target, table, period) for table in self._tables[target]]
        self.steps_left -= len(due)
        return min(due, default=self._now + period)

    def _vacuum_table(self, target: str, table: str, period: timedelta) -> datetime:
        # A handle of its own, so that the worker does not hold every table in memory.
        folder, since = DeltaFolder(self._store, f"published/{table}"), self._now - period
        history = History(folder)
        if history.version_at(since) is not None:
            self.steps_left -= _STEPS_TO_OPEN
            with self._store.lock(target_lock(target), wait_seconds=0):
                if not self._remove_before(folder, since):
                    return self._now
        # Nothing more expires until the next commit, past or future, is old enough.
        expires_at = (history.first_commit_after(since) or self._now) + period
        return max(expires_at, self._now + min(max(period / 10, _HOUR), _DAY))

    def _remove_before(self, folder: DeltaFolder, since: datetime) -> bool:
        """Removes what only the versions before `since` need. Returns whether it got to the end."""
        with folder.latest() as table:
            if table is None or not is_published_here(table):
                return True
        history = History(folder)
        log = history.log_files_before(min(since, self._now - _SHORTEST_LOG))
        is_done = self._delete([*history.data_files_before(since), *log])
        remove_empty_partitions(self._store, folder.key)
        return is_done

    def _delete(self, keys: Sequence[str]) -> bool:
        allowed = keys[: max(self.steps_left, _STEPS_TO_OPEN)]
        self.steps_left -= len(allowed)
        for key in allowed:
            self._store.delete(key)
        return len(allowed) == len(keys)


def _days_kept(lake: Lake) -> dict[str, int]:
    """The longest `keep_history_days` of each Delta target, without those that keep history for ever.

    Removed source files count only for a table that has no other, since nobody can edit them.
    """
    asked: dict[str, list[int | str]] = {}
    for sourcefiles in (
        lake.catalog.removed_documents(Kind.SOURCEFILE, SourceFile).values(),
        lake.sourcefiles(),
    ):
        by_table = defaultdict(list)
        for one in sourcefiles:
            if not one.target.connection:
                by_table[one.table].append(one.target.keep_history_days)
        asked |= by_table
    return {table: max(map(int, days)) for table, days in asked.items() if FOREVER not in days}


def _schedule(lake: Lake) -> dict[str, _Due]:
    # It only saves work, so a damaged one is made again.
    with suppress(ValidationError):
        if stored := read_document(lake.store, _SCHEDULE, _Schedule):
            return stored.targets
    return {}
