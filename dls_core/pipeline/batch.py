"""Running a batch of jobs through every step, with one commit per table for the whole batch."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from importlib import import_module
from pathlib import Path

from dls_core.errors import PermanentError
from dls_core.holds.hold import Cause
from dls_core.holds.readings import options_of
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.lake import Lake
from dls_core.lake.queue.commands import Command
from dls_core.lake.tables.rows import Delivery, ProfileRow, Purge, Step
from dls_core.pipeline.batch_locks import in_hand, wait_for_batches
from dls_core.pipeline.job import Job, write_trace
from dls_core.pipeline.steps.archive import Purged, archive
from dls_core.pipeline.steps.check import Checker
from dls_core.pipeline.steps.marker import MarkerCheck
from dls_core.pipeline.steps.profile import profile_file, store_profiles
from dls_core.pipeline.steps.publish import publish_files, refuse_expired
from dls_core.pipeline.steps.skip import fail_early_restarts, was_skipped_early, write_skip_marks
from dls_core.pipeline.steps.trusted import Read, Reader, fetch_from_trusted, keeping_in_trusted, reader_of
from dls_core.pipeline.steps.withdraw import finish_withdrawals, request_withdrawals, trace_withdrawals
from dls_core.pipeline.tasks.maintenance import oldest_kept
from dls_core.publishing.rebuild_requests import Withdrawal
from dls_core.publishing.staging.staged_file import FileToPublish
from dls_core.rebuilding.purging import purged

# Parsed files wait in memory for the commit, which comes early once they and their scans reach this size.
_BATCH_BYTES = 96 * 2**20
# Small files are parsed before the earlier ones are checked, so that their columns are scanned together.
_READ_AHEAD_BYTES, _READ_AHEAD_FILES = 2**20, 64
_WITHDRAWALS = (Command.WITHDRAW, Command.PURGE)


def run_jobs(lake: Lake, jobs: Sequence[Job], wait_for_turn: Callable[[], object] | None = None) -> None:
    """With `wait_for_turn`, the files are read while earlier batches run, and are traced after those."""
    if not jobs:
        return
    with in_hand(lake, jobs) as free:
        unmatched = request_withdrawals(lake, _asking(free, *_WITHDRAWALS))
        _run(lake, free, wait_for_turn)
    if unmatched:
        wait_for_batches(lake, unmatched)
        finish_withdrawals(lake, unmatched)


def _asking(jobs: Sequence[Job], *commands: Command) -> list[Job]:
    return [job for job in jobs if job.message.request.command in commands]


def _run(lake: Lake, jobs: Sequence[Job], wait_for_turn: Callable[[], object] | None) -> None:
    purges = purged(lake)
    jobs = [job for job in jobs if job.delivery.file_key not in purges]
    # Even if no skip is recorded, since an older one may still be on the queue.
    write_skip_marks(lake, [job for job in jobs if job.restarts])
    # Any other command that reads no file has a step of its own name.
    for command in Command:
        if not command.reads_file and command not in _WITHDRAWALS and (asking := _asking(jobs, command)):
            import_module(f"{__package__}.steps.{command}").run(lake, asking)
    left = [job for job in reversed(jobs) if job.message.request.command.reads_file]
    while left:
        with lake.store.scratch() as scratch:
            batch = _Batch(lake, left, purges, scratch)
            while left and batch.has_room_for(left[-1]):
                batch.prepare(left.pop())
            batch.check_and_profile()
            if wait_for_turn:
                wait_for_turn()
                batch.put_off_outdated()
                wait_for_turn = None
            left += reversed(batch.take_back())
            batch.finish()


@dataclass
class _File:
    """How far a job has come in its batch."""

    job: Job
    sourcefile: SourceFile
    # Its delivery as it was stored when the batch began.
    stored: Delivery
    withdrawal: Withdrawal | None = None
    is_expired: bool = False
    is_restarted: bool = False
    # Whether it starts again in the next batch, once the earlier files of its feed have their outcome.
    is_put_off: bool = False
    to_publish: FileToPublish | None = None
    profile: list[ProfileRow] | None = None


@dataclass(frozen=True)
class _ReadAhead:
    file: _File
    copy: Path
    reader: Reader
    read: Read


class _Batch:
    def __init__(self, lake: Lake, jobs: Sequence[Job], purges: Mapping[str, Purge], scratch: Path) -> None:
        self._purges = purges
        self._lake = lake
        self._checker = Checker(lake, jobs, scratch)
        self._scratch = scratch
        self._files: dict[str, _File] = {}
        self._unchecked: list[_ReadAhead] = []
        self._feeds_put_off: set[str] = set()
        self._bytes = 0

    def has_room_for(self, job: Job) -> bool:
        fits = self._bytes + job.delivery.size_bytes <= _BATCH_BYTES
        return not self._files or (fits and job.delivery.file_key not in self._files)

    def prepare(self, job: Job) -> None:
        if job.sourcefile is None:
            return
        file = self._files[job.delivery.file_key] = _File(job, job.sourcefile, job.delivery)
        if job.sourcefile.key in self._feeds_put_off:
            file.is_put_off = True
        # A withdrawal can be undone at any time, even after the copy in Trusted has expired.
        elif job.restarts and not job.is_withdrawn and not was_skipped_early(job) and not job.overrules_wait:
            self._check_waiting()
            self._restart(file)
        elif (copy := self._archive(file)) and not self._read_ahead(file, copy):
            self._check_waiting()
            self._load(file, copy)
        if len(self._unchecked) == _READ_AHEAD_FILES:
            self._check_waiting()

    def check_and_profile(self) -> None:
        self._check_waiting()
        for file in self._checkable():
            if file.to_publish and not file.is_restarted:
                file.profile = profile_file(file.job, file.to_publish)

    def put_off_outdated(self) -> None:
        """Puts off the files whose feed another batch has changed since they were checked."""
        outdated = self._checker.outdated()
        for file in self._files.values():
            file.is_put_off |= file.sourcefile.key in outdated

    def take_back(self) -> list[Job]:
        """Removes the jobs that were put off, and returns them to be run from the start."""
        put_off = [self._files.pop(key) for key, file in [*self._files.items()] if file.is_put_off]
        for file in put_off:
            file.job.start_over(file.stored)
        return [file.job for file in put_off]

    def finish(self) -> None:
        """Traces and publishes the batch. Each step is traced only after it has finished."""
        lake, files = self._lake, self._files.values()
        jobs = [file.job for file in files]
        lake.deliveries.append([file.job.delivery for file in files if file.job.delivery is not file.stored])
        self._checker.list_rejects({file.sourcefile.key for file in files})
        store_profiles(lake, [(file.job, file.profile) for file in files if file.profile is not None])
        fail_early_restarts(lake, jobs)
        write_trace(lake, jobs)
        trace_withdrawals(lake, {key: one.withdrawal for key, one in self._files.items() if one.withdrawal})
        refuse_expired(lake, [file.job for file in files if file.is_expired])
        self._checker.record([(file.job, file.to_publish) for file in self._checkable() if file.to_publish])
        ready = [(file.job, file.to_publish) for file in files if file.to_publish]
        publish_files(lake, ready, self._checker.unreachable, self._scratch)
        write_trace(lake, jobs)

    def _checkable(self) -> list[_File]:
        return [file for file in self._files.values() if file.sourcefile.key not in self._checker.unreachable]

    def _read_ahead(self, file: _File, copy: Path) -> bool:
        """Parses a small file of a feed whose shape is known, and leaves its check for later."""
        job = file.job
        if file.sourcefile.marker or job.delivery.size_bytes > _READ_AHEAD_BYTES:
            return False
        with suppress(Exception):  # it comes again, in its turn
            feed = self._checker.feed_of(job, file.sourcefile)
            if (known := self._checker.past_of(job).known_shape(feed)).fields:
                reader = reader_of(copy, feed, self._scratch)
                self._unchecked.append(ahead := _ReadAhead(file, copy, reader, reader(known)))
                self._bytes += _expected_bytes(ahead)
                return True
        return False

    def _check_waiting(self) -> None:
        waiting, self._unchecked = self._unchecked, []
        firsts: dict[str, _ReadAhead] = {}
        for one in waiting:
            if (first := firsts.setdefault(one.file.sourcefile.key, one)) is not one:
                first.read.scans.following.append(one.read)
        for one in waiting:
            self._bytes -= _expected_bytes(one)
            self._load(one.file, one.copy, one.reader)

    def _load(self, file: _File, copy: Path, reader: Reader | None = None) -> None:
        job = file.job
        with job.attempt(Step.TRUSTED):
            marker = MarkerCheck(self._lake, job, file.sourcefile, self._scratch)
            if not marker.lets_on():
                return
            feed = self._checker.feed_of(job, file.sourcefile)
            reader = reader or reader_of(copy, feed, self._scratch)
            if self._puts_off(file, reader):
                return
            try:
                parsed, scans = reader(self._checker.past_of(job).known_shape(feed))
                self._checker.refuse_ragged(job, feed, parsed)
            except PermanentError:
                marker.settle(agrees=False)
                raise
            with keeping_in_trusted(self._lake.store, job, file.sourcefile, parsed, self._scratch):
                to_publish = self._checker.check(job, feed, parsed, scans)
            holds = to_publish.checked.holds
            marker.settle(agrees=all(hold.cause is not Cause.MARKER_TOTALS for hold in holds))
            self._keep(file, to_publish)

    def _puts_off(self, file: _File, reader: Reader) -> bool:
        """Only a published file is evidence, so one that relies on this batch's files waits for them."""
        key = file.sourcefile.key
        if key in self._feeds_put_off or self._checker.depends_on_batch(file.job, file.sourcefile, reader):
            self._feeds_put_off.add(key)
            file.is_put_off = True
        return file.is_put_off

    def _archive(self, file: _File) -> Path | None:
        job = file.job
        with job.attempt(Step.RAW):
            try:
                return archive(self._lake.store, job, file.sourcefile, self._scratch, self._purges)
            except Purged as again:
                by, reason = again.purge.requested_by, again.purge.reason
                file.withdrawal = Withdrawal(
                    by=by, reason=reason, detected_at=job.delivery.detected_at, purges=True
                )
        return None

    def _restart(self, file: _File) -> None:
        job, sourcefile = file.job, file.sourcefile
        entered = [event.event_at for event in job.history if event.step == Step.TRUSTED and event.url]
        # A restart that was requested before the expiry still counts, however long it was queued.
        if not entered or entered[-1] < self._oldest_kept - (self._lake.clock() - job.message.sent_at):
            file.is_expired = True
            return
        with job.attempt(Step.PUBLISHED):
            feed, past = self._checker.feed_of(job, sourcefile), self._checker.past_of(job)
            latest = past.readings[-1] if past.readings else None
            # Its copy in Trusted was parsed with another feed shape or other options, so parse it again.
            if latest and (latest.held or options_of(latest) != feed.sourcefile.options):
                if copy := self._archive(file):
                    self._load(file, copy)
                return
            reader = None
            if parsed := fetch_from_trusted(self._lake.store, job, sourcefile, self._scratch):
                reader = Reader(lambda _known: parsed)
            elif copy := self._archive(file):
                reader = reader_of(copy, feed, self._scratch)
            if reader and not self._puts_off(file, reader):
                file.is_restarted = True
                self._keep(file, self._checker.check(job, feed, *reader(past.known_shape(feed))))

    @cached_property
    def _oldest_kept(self) -> datetime:
        return oldest_kept(self._lake)

    def _keep(self, file: _File, to_publish: FileToPublish) -> None:
        self._checker.learn_from(to_publish)
        file.to_publish, checked = to_publish, to_publish.checked
        self._bytes += max(checked.delivery.size_bytes, checked.parsed.bytes_in_memory)
        self._bytes += checked.scans.bytes_in_memory


def _expected_bytes(ahead: _ReadAhead) -> int:
    """The memory that a file will take once its columns are scanned."""
    return 4 * ahead.read.parsed.bytes_in_memory
