"""Taking in requests to withdraw or purge, and tracing them once they are carried out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from dls_core.errors import PermanentError
from dls_core.lake.archive import checksum_of
from dls_core.lake.lake import Lake
from dls_core.lake.messages import Command, Message, Request
from dls_core.lake.rows import WITHDRAWN, Delivery, Purge, Step
from dls_core.lake.sourcefiles import Target
from dls_core.pipeline.detection import LANDING, find_deliveries
from dls_core.pipeline.intake import histories_of
from dls_core.pipeline.job import Job
from dls_core.pipeline.operations import Status, known_operations
from dls_core.pipeline.skip_step import mark_skipped
from dls_core.publishing.declarations import Declarations
from dls_core.publishing.rebuild_requests import Rebuild, Withdrawal, request_rebuild
from dls_core.rebuilding.purging import destroy_copies, purge_note


def request_withdrawals(lake: Lake, jobs: Sequence[Job]) -> None:
    """The marks come first, so that from now on nothing publishes these files."""
    if not jobs:
        return
    mark_skipped(lake, jobs)
    lake.purges.append([_purge(lake, job) for job in jobs if _withdrawal(job).purges])
    declarations, by_target = Declarations.of(lake), defaultdict[Target | None, dict[str, Withdrawal]](dict)
    for job in jobs:
        sourcefile = declarations.last_declared(job.traced_sourcefile or "")
        by_target[sourcefile.named_target if sourcefile else None][job.delivery.file_key] = _withdrawal(job)
    for target, withdrawals in by_target.items():
        if target is None:  # no source file ever took them, so no table has them
            finish_withdrawals(lake, withdrawals)
            continue
        latest = [*withdrawals.values()][-1]
        rebuild = Rebuild(
            target=target,
            reason=f"{'Purged' if latest.purges else 'Withdrawn'}: {latest.reason}",
            requested_by=latest.by,
            requested_at=lake.clock(),
            replays=False,
            withdrawals=withdrawals,
        )
        request_rebuild(lake, rebuild)


def finish_withdrawals(lake: Lake, withdrawals: Mapping[str, Withdrawal]) -> None:
    """For files whose rows have left their tables."""
    purges = {key: one for key, one in withdrawals.items() if one.purges}
    destroy_copies(lake, [job.delivery for job in _jobs_for(lake, purges)])
    trace_withdrawals(lake, withdrawals)


def trace_withdrawals(lake: Lake, withdrawals: Mapping[str, Withdrawal]) -> None:
    jobs = _jobs_for(lake, withdrawals)
    ended = known_operations(lake, jobs)
    for operations in ended:
        job, how = operations.job, withdrawals[operations.job.delivery.file_key]
        note = f"Withdrawn by {how.by}: {how.reason.rstrip('.')}. Restart it to publish it again."
        if how.purges:
            note = purge_note(lake, how.by, how.reason, job.delivery)
        operations.set_status(Status.WITHDRAWN, error=note)
        job.record(WITHDRAWN, error=note)
    lake.publish_events.append([row for operations in ended for row in operations.rows])
    lake.file_events.append([event for job in jobs for event in job.events])


def trace_failed_withdrawals(lake: Lake, withdrawals: Mapping[str, Withdrawal], cause: str) -> None:
    jobs = _jobs_for(lake, withdrawals)
    for job in jobs:
        job.record(Step.PUBLISHED, error=f"It could not be withdrawn yet. {cause} Then rebuild the table.")
    lake.file_events.append([event for job in jobs for event in job.events])


def _withdrawal(job: Job) -> Withdrawal:
    request = job.message.request
    return Withdrawal(
        by=request.requested_by or "someone",
        reason=request.reason or "no reason was given",
        detected_at=job.delivery.detected_at,
        purges=request.command is Command.PURGE,
    )


def _purge(lake: Lake, job: Job) -> Purge:
    """The checksum is what keeps the bytes from being taken in again."""
    how, checksum = _withdrawal(job), job.delivery.sha256
    if checksum is None:
        with lake.store.scratch() as scratch, suppress(PermanentError):
            stored = lake.store.download(LANDING + job.delivery.landing_path, scratch / "copy")
            if job.delivery.object_version.startswith(stored.version):
                checksum = checksum_of(scratch / "copy")
    return Purge(job.delivery.file_key, checksum, how.by, how.reason, job.message.sent_at)


def _jobs_for(lake: Lake, withdrawals: Mapping[str, Withdrawal]) -> list[Job]:
    if not withdrawals:
        return []
    since = min(one.detected_at for one in withdrawals.values())
    deliveries: list[Delivery] = [*find_deliveries(lake, [*withdrawals], since).values()]
    histories, declarations = histories_of(lake, deliveries), Declarations.of(lake)
    message = Message("", lake.clock(), Request(command=Command.WITHDRAW))
    jobs = (
        Job(one, message, lambda _sent_at: lake.clock(), history=histories[one.file_key])
        for one in deliveries
    )
    return [replace(job, sourcefile=declarations.last_declared(job.traced_sourcefile or "")) for job in jobs]
