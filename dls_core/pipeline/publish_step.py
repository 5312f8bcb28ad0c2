"""Trusted to Published, with one operation in the trace for each of a file's tables."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
from pathlib import Path

from dls_core.errors import RetryableError
from dls_core.lake.lake import Lake
from dls_core.lake.rows import PublishEvent, Step
from dls_core.lake.store import LockBusy
from dls_core.pipeline.faults import describe_unexpected
from dls_core.pipeline.job import Job
from dls_core.publishing.claims import Effect
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.layout import wanted_table_name
from dls_core.publishing.publisher import Published, publish
from dls_core.publishing.staging import FileToPublish

_WHY_NO_ROWS = {
    Effect.DUPLICATE: "Duplicate: this path was published before with the same content.",
    Effect.SUPERSEDED: "A newer delivery was already published.",
    Effect.EMPTY: "The file has no rows, so the table was kept. Set allow_empty to let it empty the table.",
}


def publish_files(lake: Lake, ready: Sequence[tuple[Job, FileToPublish]], scratch: Path) -> None:
    attempts = [_Attempt(job, file) for job, file in ready]
    lake.publish_events.append([operation for attempt in attempts for operation in attempt.operations])
    by_sourcefile: dict[str, list[_Attempt]] = defaultdict(list)
    for attempt in attempts:
        by_sourcefile[attempt.file.sourcefile.key].append(attempt)
    for together in by_sourcefile.values():
        _publish(lake, together, scratch)
    lake.publish_events.append([operation for attempt in attempts for operation in attempt.operations])


def _publish(lake: Lake, attempts: list["_Attempt"], scratch: Path) -> None:
    """What looks like a passing fault can be one file's doing, so a group that keeps failing is halved."""
    groups, failed_alone = [attempts], 0
    while groups:
        waiting = {attempt.file.delivery.file_key: attempt for attempt in groups.pop()}
        try:
            for file_key, outcome in publish(lake, [attempt.file for attempt in waiting.values()], scratch):
                waiting.pop(file_key).end(outcome)
            failed_alone = 0
        except Exception as error:
            left, passing = list(waiting.values()), isinstance(error, RetryableError | OSError)
            new_fault = any(attempt.job.message.request.retries < 2 for attempt in left)
            # Two files that each fail alone point at the target.
            wait = passing and (new_fault or failed_alone >= 2 or isinstance(error, LockBusy))
            if len(left) > 1 and not wait:
                groups += [left[len(left) // 2 :], left[: len(left) // 2]]
                continue
            failed_alone += 1
            for attempt in left:
                if passing:
                    attempt.postpone(str(error))
                else:
                    attempt.end(PublishError(ErrorType.UNEXPECTED, describe_unexpected(error)))


class _Attempt:
    def __init__(self, job: Job, file: FileToPublish) -> None:
        self.job, self.file = job, file
        started_at, key, sourcefile = job.now(), job.delivery.file_key, file.sourcefile
        self.operations = [
            PublishEvent(
                publish_id=publish_id(key, table.level.path),
                file_key=key,
                system=sourcefile.system,
                sourcefile=sourcefile.name,
                source_level=table.level.path,
                target_table=wanted_table_name(sourcefile.table, table),
                target_method=sourcefile.target.method,
                normalization=sourcefile.target.normalization,
                status="started",
                rows_inserted=None,
                error_type=None,
                error=None,
                started_at=started_at,
                day=started_at.astimezone(UTC).date(),
                event_at=started_at,
            )
            for table in file.tables
        ]

    def end(self, outcome: Published | PublishError) -> None:
        if isinstance(outcome, PublishError):
            self._set_status("failed", outcome.error_type, str(outcome))
            self.job.record(Step.PUBLISHED, error=str(outcome))
            return
        self._set_status("published", None, _WHY_NO_ROWS.get(outcome.effect))
        self.operations = [
            replace(operation, target_table=result.table, rows_inserted=result.rows)
            for operation, result in zip(self.operations, outcome.tables, strict=True)
        ]
        self.job.record(Step.PUBLISHED, outcome.url)

    def postpone(self, fault: str) -> None:
        self._set_status("retrying", ErrorType.TARGET_UNAVAILABLE, fault)
        self.job.postpone(Step.PUBLISHED, fault)

    def _set_status(self, status: str, error_type: str | None, error: str | None) -> None:
        now = self.job.now()
        self.operations = [
            replace(operation, status=status, error_type=error_type, error=error, event_at=now)
            for operation in self.operations
        ]


def publish_id(file_key: str, level: str) -> str:
    """By level and not by table, so that correcting the target's name cures the same operation."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{file_key}/{level}"))
