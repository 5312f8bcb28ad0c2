"""Carrying out one requested rebuild, from its plan to the swap of its tables."""

import hashlib
import logging
import threading
from collections.abc import Mapping
from pathlib import Path

from dls_core.errors import NotFound, RetryableError
from dls_core.holds.checking import Checked
from dls_core.holds.readings import Past
from dls_core.lake.lake import Lake
from dls_core.pipeline.batch_locks import renames_under_way, wait_for_batches
from dls_core.pipeline.job import cause_of
from dls_core.pipeline.steps.check import forget_deliveries, remember_published
from dls_core.pipeline.steps.withdraw import finish_withdrawals, trace_failed_withdrawals
from dls_core.publishing.claims import skipped_files, write_claims
from dls_core.publishing.declarations import Declarations, DeclaredTarget
from dls_core.publishing.rebuild_requests import (
    Rebuild,
    Withdrawal,
    open_rebuild,
    report,
    request_lock,
    request_rebuild,
)
from dls_core.publishing.rejects import replace_rejects, write_rejects
from dls_core.publishing.targets.base import TargetTables
from dls_core.publishing.targets.kinds import open_target, target_lock
from dls_core.rebuilding.planning import RebuildPlan, delete_changes, plan_changes, swap_changes
from dls_core.rebuilding.purging import shadow_folder
from dls_core.rebuilding.replay import Replay

_log = logging.getLogger(__name__)


def rebuild(lake: Lake, key: str, stop: threading.Event) -> bool:
    # Taking this lock waits out any publish that began before the request. Later ones wait for the rebuild.
    with lake.store.lock(target_lock(key)), request_lock(lake, key):
        request = open_rebuild(lake, key)
    if request is None:
        return False
    folder, fingerprint, error = shadow_folder(key), None, None
    # A restart since the request undoes a withdrawal.
    marked = skipped_files(lake, request.withdrawals)
    withdrawals = {key: one for key, one in request.withdrawals.items() if key in marked or one.purges}
    if withdrawals.keys() != request.withdrawals.keys():
        # An interrupted run may already have withdrawn the file from some of the tables.
        request = request.model_copy(update={"replays": True})
    try:
        declared = Declarations.of(lake).target(request.target)
        fingerprint = declared.fingerprint
        # Until its claims have the new name, a source file would seem to have no deliveries.
        if renames := [one for name, one in renames_under_way(lake).items() if name in declared.sourcefiles]:
            raise RetryableError(renames[0].note)
        # A batch that began before a purge was marked may yet store or publish the file.
        if purges := [file_key for file_key, one in withdrawals.items() if one.purges]:
            wait_for_batches(lake, {*purges, *declared.sourcefiles})
        with lake.store.scratch() as scratch:
            run = _Run(lake, request, declared, withdrawals, scratch)
            if not run.carry_out(folder, stop):
                return False
        request = run.request
    except (RetryableError, OSError) as fault:
        _log.warning("The rebuild of %s waits: %s", key, fault)
        report(lake, request.model_copy(update={"error": str(fault)}))
        return False
    except Exception as failure:
        error = cause_of(failure)
        trace_failed_withdrawals(lake, withdrawals, error)
    lake.store.delete(folder)
    ending = {
        "ended_at": lake.clock(),
        "error": error,
        "fingerprint": fingerprint,
        "withdrawals": withdrawals,
    }
    return report(lake, request.model_copy(update=ending))


class _Run:
    def __init__(
        self,
        lake: Lake,
        request: Rebuild,
        declared: DeclaredTarget,
        withdrawals: Mapping[str, Withdrawal],
        scratch: Path,
    ) -> None:
        self.request = request
        self._lake = lake
        self._declared = declared
        self._withdrawals = withdrawals
        self._scratch = scratch
        self._target = open_target(lake, declared.settings, scratch)

    def carry_out(self, folder: str, stop: threading.Event) -> bool:
        """Runs the rebuild, and returns False if it was stopped or superseded. It is safe to repeat."""
        lake, target = self._lake, self._target
        plan = plan_changes(lake, self._declared, self._withdrawals, replays=self.request.replays)
        shadow = self._replayed(plan, folder, stop) if plan.replays else None
        if plan.replays and shadow is None:
            return False
        with lake.store.lock(target_lock(target.key)):
            shapes = target.shapes()
            changes = delete_changes(shapes, plan.leaving)
            if shadow:
                changes = swap_changes(self._declared, shapes, shadow)
            target.prepare(changes)()
            write_claims(lake, plan.withdrawn)
            if shadow:
                replace_rejects(lake, [one.file_key for one in plan.counting], f"{folder}/rejects")
        forget_deliveries(lake, plan.withdrawn)
        lake.store.delete(folder)
        for vacated in self.request.vacated:
            reason = f"Its rows have moved to {target.key}"
            request_rebuild(
                lake,
                Rebuild(
                    target=vacated,
                    reason=reason,
                    **self.request.model_dump(include={"requested_by", "requested_at"}),
                ),
            )
        finish_withdrawals(lake, self._withdrawals)
        return True

    def _replayed(self, plan: RebuildPlan, folder: str, stop: threading.Event) -> TargetTables | None:
        lake = self._lake
        replay = Replay(lake, self._declared, plan.counting, self._target, self._scratch)
        # Shadow tables can be reused only by a run with the same plan.
        inputs = repr((self.request.id, self._declared.fingerprint, [one.file_key for one in plan.counting]))
        zone = f"{folder}/{hashlib.sha256(inputs.encode()).hexdigest()[:16]}"
        try:
            start: int | None = int(lake.store.read(f"{zone}/files_done"))
        except NotFound:
            start = None
            lake.store.delete(folder)
            lake.store.write(f"{zone}/files_done", b"0")
        shadow, done = replay.shadow(f"{zone}/tables"), start or 0
        if not self._report(done, len(plan.counting)):
            return None
        for batch in replay.into(shadow, self._target.shapes(), start):
            self._record([(one.file.checked, past) for one, past in batch])
            for rejects in (one.rejects for one, _ in batch if one.rejects):
                write_rejects(lake, rejects, f"{folder}/rejects")
            done += len(batch)
            lake.store.write(f"{zone}/files_done", str(done).encode())
            if not self._report(done, len(plan.counting)) or stop.is_set():
                return None
        return shadow

    def _record(self, batch: list[tuple[Checked, Past]]) -> None:
        """Records the readings that have changed, so that later replays read the files the same way."""
        readings = [(checked.reading(self._lake.clock(), past.request), past) for checked, past in batch]
        self._lake.readings.append([reading for reading, past in readings if past.differs_from(reading)])
        remember_published(self._lake, [checked for checked, _ in batch if not checked.is_repeat])

    def _report(self, done: int, total: int) -> bool:
        self.request = self.request.model_copy(
            update={"files_done": done, "files_total": total, "error": None}
        )
        return report(self._lake, self.request)
