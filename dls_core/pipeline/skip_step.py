"""Skipping a file, and taking that back when it is restarted."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from dls_core.errors import Unavailable
from dls_core.lake.lake import Lake
from dls_core.lake.messages import Command
from dls_core.lake.rows import SkipMark, Step
from dls_core.lake.sourcefiles import SourceFile
from dls_core.lake.sql import one_of
from dls_core.pipeline.job import Job, is_passing
from dls_core.pipeline.operations import Status, known_operations
from dls_core.publishing.claims import read_claims
from dls_core.publishing.failures import PublishError
from dls_core.publishing.shapes import FILE_KEY
from dls_core.publishing.skips import skip_note, skipped_files
from dls_core.publishing.targets import open_target, target_lock


def skip_files(lake: Lake, jobs: Sequence[Job]) -> None:
    by_target = defaultdict(list)
    for job in jobs:
        if not job.reached(Step.PUBLISHED):
            by_target[job.sourcefile.target_key if job.sourcefile else ""].append(job)
    for target, together in by_target.items():
        # The publisher looks at the marks under the same lock.
        try:
            with lake.store.lock(target_lock(target)):
                _skip(lake, target, together)
        except Unavailable as fault:
            # A database that is down must not keep the rest of the batch waiting.
            for job in together:
                job.postpone(Step.PUBLISHED, str(fault))


def lift_skips(lake: Lake, jobs: Sequence[Job]) -> None:
    """Also for a file that is not skipped, since an older skip may still be on the queue."""
    lake.skips.append([_mark(job) for job in jobs])


def _skip(lake: Lake, target: str, jobs: list[Job]) -> None:
    claimed = read_claims(lake, target, one_of("file_key", (job.delivery.file_key for job in jobs)))
    # A publish that has begun to write must finish, or the file's tables would disagree.
    failed = {job.delivery.file_key for job in jobs if _failed_for_good(job)} & claimed.keys()
    begun = (claimed.keys() - failed) | _with_rows(lake, jobs[0].sourcefile, failed)
    jobs = [job for job in jobs if job.delivery.file_key not in begun]
    lake.skips.append([_mark(job) for job in jobs])
    marks = skipped_files(lake, [job.delivery.file_key for job in jobs])
    skipped = known_operations(lake, [job for job in jobs if job.delivery.file_key in marks])
    for operations in skipped:
        note = skip_note(marks[operations.job.delivery.file_key])
        operations.set_status(Status.SKIPPED, error=note)
        operations.job.record(Step.PUBLISHED, error=note)
    lake.publish_events.append([row for operations in skipped for row in operations.rows])
    lake.file_events.append([event for job in jobs for event in job.events])


def _with_rows(lake: Lake, sourcefile: SourceFile | None, file_keys: set[str]) -> set[str]:
    if not sourcefile or not file_keys:
        return set()
    with lake.store.scratch() as scratch, suppress(PublishError):
        target = open_target(lake, sourcefile, scratch)
        chunks = (
            rows for shape in target.shapes().values() for rows in target.read(shape, [FILE_KEY], file_keys)
        )
        return {key for rows in chunks for key in rows[FILE_KEY].unique().to_pylist()}
    return set()


def _failed_for_good(job: Job) -> bool:
    tries = [event for event in job.history if event.step == Step.PUBLISHED]
    return bool(tries) and not is_passing(tries[-1])


def _mark(job: Job) -> SkipMark:
    message = job.message
    skipped = message.request.command is Command.SKIP
    return SkipMark(
        job.delivery.file_key, skipped, message.request.requested_by or "someone", message.sent_at
    )
