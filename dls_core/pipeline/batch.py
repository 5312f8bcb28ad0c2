"""Taking a batch of jobs through every step, with one commit per table for all of them."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path

from dls_core.formats.levels import ParsedFile
from dls_core.lake.lake import Lake
from dls_core.lake.messages import Command
from dls_core.lake.rows import Delivery, Step
from dls_core.lake.sourcefiles import SourceFile
from dls_core.pipeline.archive_step import archive
from dls_core.pipeline.faults import attempt
from dls_core.pipeline.job import Job
from dls_core.pipeline.profile_step import profile_files
from dls_core.pipeline.publish_step import publish_files, refuse_expired
from dls_core.pipeline.retention import oldest_kept
from dls_core.pipeline.skip_step import lift_skips, skip_files
from dls_core.pipeline.trusted_step import fetch_from_trusted, keep_in_trusted, parse
from dls_core.publishing.staging import FileToPublish

# Parsed files wait in memory for their commit; this many bytes of them bring it forward.
_HELD_BYTES = 64 * 2**20


def run_jobs(lake: Lake, jobs: Sequence[Job]) -> None:
    lift_skips(lake, [job for job in jobs if job.restarts])
    skip_files(lake, [job for job in jobs if job.message.request.command is Command.SKIP])
    left = [job for job in reversed(jobs) if job.message.request.command is not Command.SKIP]
    while left:
        with lake.store.scratch() as scratch:
            batch = _Batch(lake, scratch)
            while left and batch.has_room_for(left[-1]):
                batch.prepare(left.pop())
            batch.finish()


class _Batch:
    def __init__(self, lake: Lake, scratch: Path) -> None:
        self._lake = lake
        self._scratch = scratch
        self._jobs: dict[str, Job] = {}
        self._archived: list[Delivery] = []
        self._parsed: list[tuple[Job, FileToPublish]] = []
        self._restarted: list[tuple[Job, FileToPublish]] = []
        self._expired: list[Job] = []
        self._held = 0

    def has_room_for(self, job: Job) -> bool:
        fits = self._held + job.delivery.size_bytes <= _HELD_BYTES
        return not self._jobs or (fits and job.delivery.file_key not in self._jobs)

    def prepare(self, job: Job) -> None:
        folder = self._scratch / str(len(self._jobs))
        self._jobs[job.delivery.file_key] = job
        if job.sourcefile is None:
            return
        if job.restarts:
            self._restart(job, job.sourcefile, folder)
        elif copy := self._archive(job, job.sourcefile, folder):
            with attempt(job, Step.TRUSTED):
                parsed = parse(copy, job.sourcefile, folder)
                keep_in_trusted(self._lake.store, job, job.sourcefile, parsed, folder)
                self._parsed.append(self._hold(job, job.sourcefile, parsed))

    def finish(self) -> None:
        """The trace is written after what it tells of, so it never says more than has happened."""
        self._lake.deliveries.append(self._archived)
        profiled = profile_files(self._lake, self._parsed)
        self._write_trace()
        refuse_expired(self._lake, self._expired)
        publish_files(self._lake, [*profiled, *self._restarted], self._scratch)
        self._write_trace()

    def _archive(self, job: Job, sourcefile: SourceFile, folder: Path) -> Path | None:
        recorded, copy = job.delivery, None
        with attempt(job, Step.RAW):
            (folder / "raw").mkdir(parents=True)
            copy = archive(self._lake.store, job, sourcefile, folder / "raw")
        if job.delivery is not recorded:
            self._archived.append(job.delivery)
        return copy

    def _restart(self, job: Job, sourcefile: SourceFile, folder: Path) -> None:
        entered = [event.event_at for event in job.history if event.step == Step.TRUSTED and event.url]
        # A restart that was asked for in time is not lost by waiting on the queue.
        if not entered or entered[-1] < self._oldest_kept - (self._lake.clock() - job.message.sent_at):
            self._expired.append(job)
            return
        with attempt(job, Step.PUBLISHED):
            parsed = fetch_from_trusted(self._lake.store, job, sourcefile, folder)
            if parsed is None and (copy := self._archive(job, sourcefile, folder)):
                parsed = parse(copy, sourcefile, folder)
            if parsed:
                self._restarted.append(self._hold(job, sourcefile, parsed))

    @cached_property
    def _oldest_kept(self) -> datetime:
        return oldest_kept(self._lake)

    def _hold(self, job: Job, sourcefile: SourceFile, parsed: ParsedFile) -> tuple[Job, FileToPublish]:
        tables = (level.data for level in parsed.levels if not isinstance(level.data, Path))
        self._held += max(job.delivery.size_bytes, sum(table.get_total_buffer_size() for table in tables))
        anyway = job.message.request.command is Command.PUBLISH_ANYWAY
        return job, FileToPublish(job.delivery, sourcefile, parsed, job.reached(Step.PUBLISHED), anyway)

    def _write_trace(self) -> None:
        self._lake.file_events.append([event for job in self._jobs.values() for event in job.events])
        for job in self._jobs.values():
            job.events = []
