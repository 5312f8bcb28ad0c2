"""Keeps a channel's secret address out of urllib3's log, and lets all other requests be logged."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# They log each request's path, and the whole URL when an answer's headers are malformed.
_LOGGERS = ("urllib3.connectionpool", "urllib3.connection")
_is_secret = ContextVar("is_secret", default=False)


@contextmanager
def unlogged_requests() -> Iterator[None]:
    """Drops urllib3's records of the requests that this thread makes within the block."""
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_may_be_logged)
    before = _is_secret.set(True)
    try:
        yield
    finally:
        _is_secret.reset(before)


def _may_be_logged(_record: logging.LogRecord) -> bool:
    return not _is_secret.get()
