"""Taking a batch of jobs through every step, with one commit per table for all of them."""

from collections.abc import Sequence
from pathlib import Path

from dls_core.formats.levels import ParsedFile
from dls_core.lake.lake import Lake
from dls_core.lake.rows import Delivery, Step
from dls_core.pipeline.archive_step import archive
from dls_core.pipeline.faults import attempt
from dls_core.pipeline.job import Job
from dls_core.pipeline.profile_step import profile_files
from dls_core.pipeline.publish_step import publish_files
from dls_core.pipeline.trusted_step import parse_into_trusted
from dls_core.publishing.staging import FileToPublish

# Parsed files wait in memory for their commit; this many bytes of them bring it forward.
_HELD_BYTES = 64 * 2**20


def run_jobs(lake: Lake, jobs: Sequence[Job]) -> None:
    left = list(reversed(jobs))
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
        self._ready: list[tuple[Job, FileToPublish]] = []
        self._held = 0

    def has_room_for(self, job: Job) -> bool:
        fits = self._held + job.delivery.size_bytes <= _HELD_BYTES
        return not self._jobs or (fits and job.delivery.file_key not in self._jobs)

    def prepare(self, job: Job) -> None:
        folder = self._scratch / str(len(self._jobs))
        self._jobs[job.delivery.file_key] = job
        if job.sourcefile is None:
            return
        store, sourcefile, recorded, copy = self._lake.store, job.sourcefile, job.delivery, None
        with attempt(job, Step.RAW):
            (folder / "raw").mkdir(parents=True)
            copy = archive(store, job, sourcefile, folder / "raw")
        if job.delivery is not recorded:
            self._archived.append(job.delivery)
        if copy:
            with attempt(job, Step.TRUSTED):
                parsed = parse_into_trusted(store, job, sourcefile, copy, folder)
                self._ready.append((job, FileToPublish(job.delivery, sourcefile, parsed)))
                self._held += max(job.delivery.size_bytes, _bytes_in_memory(parsed))

    def finish(self) -> None:
        """The trace is written after what it tells of, so it never says more than has happened."""
        self._lake.deliveries.append(self._archived)
        ready = profile_files(self._lake, self._ready)
        self._write_trace()
        publish_files(self._lake, ready, self._scratch)
        self._write_trace()

    def _write_trace(self) -> None:
        self._lake.file_events.append([event for job in self._jobs.values() for event in job.events])
        for job in self._jobs.values():
            job.events = []


def _bytes_in_memory(parsed: ParsedFile) -> int:
    tables = (level.data for level in parsed.levels if not isinstance(level.data, Path))
    return sum(table.get_total_buffer_size() for table in tables)
