"""Trusted to Published, with one operation in the trace for each of a file's tables."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from dls_core.errors import RetryableError
from dls_core.formats.levels.paths import ROOT
from dls_core.lake.lake import Lake
from dls_core.lake.storage.base import LockBusy
from dls_core.lake.tables.rows import PublishEvent, SkipMark, Step
from dls_core.pipeline.job import Job, cause_of
from dls_core.pipeline.operations import (
    Operations,
    Status,
    earlier_operations,
    known_operations,
    start_operations,
    write_operations,
)
from dls_core.pipeline.steps.check import remember_published
from dls_core.publishing.claims import skip_note
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.many_targets import MOST_TARGETS, can_go_with_others, publish_to_many
from dls_core.publishing.methods.base import Fate
from dls_core.publishing.planning import TableResult
from dls_core.publishing.precedence import Effect, Verdict
from dls_core.publishing.publisher import BeingRebuilt, Outcome, Published, publish
from dls_core.publishing.rejects import delete_rejects, write_published_rejects, write_rejects
from dls_core.publishing.staging.layout import wanted_table_name
from dls_core.publishing.staging.rejecting import TooManyRejects
from dls_core.publishing.staging.staged_file import FileToPublish
from dls_core.wording import counted

_log = logging.getLogger(__name__)


def publish_files(
    lake: Lake, ready: Sequence[tuple[Job, FileToPublish]], unreachable: Mapping[str, str], scratch: Path
) -> None:
    """Publishes a batch's files and traces their operations.

    `unreachable` has the error of each source file whose target did not answer. Its files are postponed.
    """
    earlier = earlier_operations(lake, [job for job, _ in ready])
    attempts = [_Attempt(job, file) for job, file in ready]
    write_operations(lake, (attempt.operations for attempt in attempts))
    by_sourcefile: dict[str, list[_Attempt]] = defaultdict(list)
    for attempt in attempts:
        by_sourcefile[attempt.file.sourcefile.key].append(attempt)
    for key, fault in unreachable.items():
        for attempt in by_sourcefile.pop(key, ()):
            attempt.postpone(fault)
    for groups in _rounds([*by_sourcefile.values()]):
        for together in _publish_to_many(lake, groups, scratch) if len(groups) > 1 else groups:
            _publish(lake, together, scratch)
    remember_published(lake, [attempt.file.checked for attempt in attempts if attempt.is_published])
    ended = [row for attempt in attempts for row in attempt.operations.rows]
    for attempt in attempts:
        if rows := earlier.get(attempt.file.delivery.file_key):
            ended += attempt.outdated(rows)
    lake.own.publish_events.append(ended)


def refuse_expired(lake: Lake, jobs: Sequence[Job]) -> None:
    """Fails the restarts of files that have expired from Trusted. A published file stays published."""
    refused = known_operations(lake, [job for job in jobs if not job.reached(Step.PUBLISHED)])
    for operations in refused:
        reason = "The file has no parsed copy left to publish from. Load it again from its archived copy."
        operations.stop(Status.FAILED, reason, ErrorType.TRUSTED_EXPIRED)
    write_operations(lake, refused)


def _rounds(groups: list[list["_Attempt"]]) -> Iterator[list[list["_Attempt"]]]:
    """Gathers the source files that follow each other and can be published in one round."""
    by_target: dict[str, list[_Attempt]] = {}
    for group in groups:
        target = group[0].file.declared.key.lower()
        is_retried = any(one.job.message.request.retries for one in group)
        shares = not is_retried and can_go_with_others([one.file for one in group])
        if not shares or target in by_target or len(by_target) == MOST_TARGETS:
            yield [*by_target.values()]
            by_target = {}
        if shares:
            by_target[target] = group
        else:
            yield [group]
    yield [*by_target.values()]


def _publish_to_many(lake: Lake, groups: list[list["_Attempt"]], scratch: Path) -> list[list["_Attempt"]]:
    """Returns the files that are still to be published, by source file."""
    waiting = {attempt.file.delivery.file_key: attempt for group in groups for attempt in group}
    outcomes = publish_to_many(lake, [[attempt.file for attempt in group] for group in groups], scratch)
    try:
        with closing(outcomes):
            for file_key, outcome in outcomes:
                _record_rejects(lake, waiting[file_key], outcome)
                waiting.pop(file_key).end(outcome)
    except Exception as error:
        _log.warning("The targets of a batch are published one by one. %s", cause_of(error))
    left = ([one for one in group if one.file.delivery.file_key in waiting] for group in groups)
    return [group for group in left if group]


def _publish(lake: Lake, attempts: list["_Attempt"], scratch: Path) -> None:
    """Publishes files together, halving a group that keeps failing in case one file is the cause."""
    groups, failed_alone = [attempts], 0
    while groups:
        waiting = {attempt.file.delivery.file_key: attempt for attempt in groups.pop()}
        try:
            for file_key, outcome in publish(lake, [attempt.file for attempt in waiting.values()], scratch):
                _record_rejects(lake, waiting[file_key], outcome)
                waiting.pop(file_key).end(outcome)
            failed_alone = 0
        except Exception as error:
            left, transient = list(waiting.values()), isinstance(error, RetryableError | OSError)
            new_fault = any(attempt.job.message.request.retries < 2 for attempt in left)
            # Two files that each fail alone suggest that the target is at fault.
            wait = transient and (
                new_fault or failed_alone >= 2 or isinstance(error, LockBusy | BeingRebuilt)
            )
            if len(left) > 1 and not wait:
                groups += [left[len(left) // 2 :], left[: len(left) // 2]]
                continue
            failed_alone += 1
            for attempt in left:
                if transient:
                    attempt.postpone(str(error))
                else:
                    attempt.end(PublishError(ErrorType.UNEXPECTED, cause_of(error)))


def _record_rejects(lake: Lake, attempt: "_Attempt", outcome: Outcome) -> None:
    """Updates a file's list of rejected rows. That of a published file says what its table lacks."""
    if isinstance(outcome, Published) and outcome.rejects and outcome.verdict.effect is not Effect.DUPLICATE:
        write_published_rejects(lake, outcome.rejects)
    elif attempt.file.published_before and not isinstance(outcome, Published):
        return
    elif isinstance(outcome, TooManyRejects):
        write_rejects(lake, outcome.rejects)
    elif any(event.step != Step.LANDING for event in attempt.job.history):
        delete_rejects(lake, [attempt.file.delivery.file_key])


class _Attempt:
    def __init__(self, job: Job, file: FileToPublish) -> None:
        self.job, self.file = job, file
        tables = [
            (table.level.path, wanted_table_name(file.sourcefile.table, table)) for table in file.tables
        ]
        # Table names come from the file's own keys, which may not be shown.
        whole_file = [(ROOT, file.sourcefile.table)]
        self.operations = start_operations(job, whole_file if file.checked.holds else tables)

    @property
    def is_published(self) -> bool:
        return self.operations.rows[0].status == Status.PUBLISHED

    def end(self, outcome: Outcome) -> None:
        if isinstance(outcome, PublishError):
            self.operations.stop(Status.FAILED, str(outcome), outcome.error_type)
        elif isinstance(outcome, SkipMark):
            self.operations.stop(Status.SKIPPED, skip_note(outcome))
        else:
            self.operations.set_status(Status.PUBLISHED)
            self.operations.rows = [
                replace(
                    row,
                    target_table=result.table,
                    rows_inserted=result.rows,
                    error=_note(outcome, result),
                )
                for row, result in zip(self.operations.rows, outcome.tables, strict=True)
            ]
            self.job.record(Step.PUBLISHED, outcome.url)

    def postpone(self, fault: str) -> None:
        self.operations.set_status(Status.RETRYING, ErrorType.TARGET_UNAVAILABLE, fault)
        self.job.postpone(Step.PUBLISHED, fault)

    def outdated(self, earlier: Sequence[PublishEvent]) -> list[PublishEvent]:
        """Returns events that close an earlier attempt's operations for levels the file no longer has."""
        current = {row.publish_id for row in self.operations.rows}
        gone = Operations(self.job, [row for row in earlier if row.publish_id not in current])
        gone.set_status(Status.PUBLISHED, error="The file no longer has rows for this table.")
        return gone.rows if self.is_published else []


def _note(outcome: Published, result: TableResult) -> str | None:
    notes = [_why_fewer_rows(outcome.verdict, result)]
    if outcome.rejects and outcome.verdict.counts and result is outcome.tables[0]:
        notes.append(f"Rejected {outcome.rejects.counts}, which its timeline lists.")
    return " ".join(filter(None, notes)) or None


def _why_fewer_rows(verdict: Verdict, result: TableResult) -> str | None:
    other = verdict.other.landing_path if verdict.other else ""
    if result.unwritten:
        return " ".join(_unwritten_notes(result.unwritten, is_child=result.is_child))
    return {
        Effect.DUPLICATE: "Duplicate: this path held the same bytes last time, so they are no new data.",
        Effect.SUPERSEDED: f"A newer delivery was already published: {other}.",
        Effect.EMPTY: "The file has no rows, so it replaced nothing. Set allow_empty to let it.",
    }.get(verdict.effect)


def _unwritten_notes(unwritten: Counter[Fate], *, is_child: bool) -> Iterator[str]:
    deleted, absent = unwritten[Fate.DELETED], unwritten[Fate.NOTHING_TO_DELETE]
    if is_child and deleted + absent:
        yield f"Left out {counted(deleted + absent, 'child row')} of delete rows."
    if deleted and not is_child:
        yield f"Deleted {counted(deleted, 'row')}."
    if absent and not is_child:
        yield f"{counted(absent, 'delete')} found no row."
    if repeated := unwritten[Fate.REPEATED]:
        yield f"{counted(repeated, 'row')} lost to a later change in this file."
    if late := unwritten[Fate.LATE]:
        yield f"Newer deliveries have the keys of {counted(late, 'row')} of this file."
