"""Trusted to Profile, with one commit for a batch's profiles."""

from collections.abc import Sequence

from dls_core.contracts.hints import hints_of
from dls_core.contracts.registry import registry_for
from dls_core.errors import RetryableError
from dls_core.lake.lake import Lake
from dls_core.lake.rows import ProfileRow, Step
from dls_core.lake.sourcefiles import SourceFile
from dls_core.pipeline.faults import cause_of
from dls_core.pipeline.job import Job
from dls_core.profiling.profiler import Hints, profile_file
from dls_core.profiling.stored import StoredProfile, to_rows
from dls_core.publishing.staging import FileToPublish

Ready = Sequence[tuple[Job, FileToPublish]]


def profile_files(lake: Lake, ready: Ready) -> Ready:
    """Returns the files that go on, which those with a failed profile do too."""
    wanted = [(job, file) for job, file in ready if file.sourcefile.profile]
    sourcefiles = {file.sourcefile.key: file.sourcefile for _, file in wanted}
    hints = {key: _hints_or_fault(lake, sourcefile) for key, sourcefile in sourcefiles.items()}
    rows: list[ProfileRow] = []
    profiled = []
    for job, file in wanted:
        known = hints[file.sourcefile.key]
        if isinstance(known, str):
            # Only the contract says which values must not be stored.
            job.postpone(Step.PROFILE, f"The contract of {file.sourcefile.key} cannot be read. {known}")
            continue
        try:
            rows += _rows(job, file, known)
            profiled.append(job)
        except Exception as error:
            job.record(Step.PROFILE, error=cause_of(error))
    going_on = [(job, file) for job, file in ready if not job.fault]
    try:
        lake.profiles.append(rows)
    except (RetryableError, OSError) as fault:
        for job in profiled:
            job.postpone(Step.PROFILE, str(fault))
    else:
        for job in profiled:
            job.record(Step.PROFILE, lake.profiles.folder.url)
    return going_on


def _hints_or_fault(lake: Lake, sourcefile: SourceFile) -> Hints | str:
    try:
        return hints_of(registry_for(lake).get(sourcefile.system, sourcefile.name))
    except Exception as error:
        return cause_of(error)


def _rows(job: Job, file: FileToPublish, hints: Hints) -> list[ProfileRow]:
    delivery, sourcefile = job.delivery, file.sourcefile
    return to_rows(
        StoredProfile(
            file_key=delivery.file_key,
            system=sourcefile.system,
            sourcefile=sourcefile.name,
            file_name=delivery.landing_path.rpartition("/")[2],
            detected_at=delivery.detected_at,
            profile=profile_file(file.parsed, sourcefile.options, hints),
            profiled_at=job.now(),
        )
    )
