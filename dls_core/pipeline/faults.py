"""Keeping one file's fault from the others."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from dls_core.errors import DlsError, PermanentError, RetryableError
from dls_core.lake.rows import Step
from dls_core.pipeline.job import Job

_log = logging.getLogger(__name__)


@contextmanager
def attempt(job: Job, step: Step) -> Iterator[None]:
    """A fault ends the block and is traced on the file."""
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
    """Leaves out the error's own text, in which a library may quote the data."""
    _log.error("Unexpected %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return f"An unexpected {type(error).__name__} stopped this file. The worker's log says where."
