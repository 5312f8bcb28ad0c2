"""Trusted to Profile, with one commit for a batch's profiles."""

from collections.abc import Sequence

from dls_core.errors import RetryableError
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import ProfileRow, Step
from dls_core.pipeline.job import Job, cause_of
from dls_core.profiling.stored import StoredProfile, to_rows
from dls_core.publishing.staging.staged_file import FileToPublish


def profile_file(job: Job, file: FileToPublish) -> list[ProfileRow] | None:
    """A file's profile, if it gets one. A file whose profiling fails is still published."""
    if file.sourcefile.profile and file.checked.has_trusted_names:
        try:
            return _rows(job, file)
        except Exception as error:
            job.record(Step.PROFILE, error=cause_of(error))
    return None


def store_profiles(lake: Lake, profiles: Sequence[tuple[Job, list[ProfileRow]]]) -> None:
    profiled, rows = [job for job, _ in profiles], [row for _, rows in profiles for row in rows]
    try:
        lake.own.profiles.append(rows)
    except (RetryableError, OSError) as fault:
        for job in profiled:
            job.postpone(Step.PROFILE, str(fault))
    else:
        for job in profiled:
            job.record(Step.PROFILE, lake.own.profiles.folder.url)


def _rows(job: Job, file: FileToPublish) -> list[ProfileRow]:
    delivery, sourcefile = job.delivery, file.sourcefile
    return to_rows(
        StoredProfile(
            file_key=delivery.file_key,
            system=sourcefile.system,
            sourcefile=sourcefile.name,
            file_name=delivery.landing_path.rpartition("/")[2],
            detected_at=delivery.detected_at,
            profile=file.checked.profile(),
            profiled_at=job.now(),
        )
    )
