"""Keeping one file's error from affecting the rest of its batch."""

from collections.abc import Iterator
from contextlib import contextmanager

from dls_core.errors import DlsError, PermanentError, RetryableError, describe
from dls_core.lake.tables.rows import Step
from dls_core.pipeline.job import Job


@contextmanager
def attempt(job: Job, step: Step) -> Iterator[None]:
    """Catches an error in a step and traces it on the job. A transient error postpones the job."""
    try:
        yield
    except (RetryableError, OSError) as fault:
        job.postpone(step, str(fault))
    except PermanentError as error:
        job.record(step, error=str(error))
    except Exception as error:
        job.record(step, error=describe_unexpected(error))


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, DlsError | OSError) else describe_unexpected(error)


def describe_unexpected(error: Exception) -> str:
    """Describes an unexpected error without its message, in which a library may quote the data."""
    return f"{describe(error, 'this file')} The worker's log says where."
