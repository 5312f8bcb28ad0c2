"""The errors people see. A message names the object, the cause and the next step, and never a data value."""

import logging
import traceback

_log = logging.getLogger(__name__)


class DlsError(Exception):
    """Shown as it is, without a traceback."""


class RetryableError(DlsError):
    """A transient error: the same call may work later."""


class PermanentError(DlsError):
    """The same call will fail again until someone changes something."""


class Unavailable(RetryableError):
    """The store, the queue or a database does not answer."""


class InvalidInput(PermanentError):
    """An option, a form or a document is wrong."""


class NotFound(PermanentError):
    """There is no such lake, object or catalog entry."""


class NotAllowed(PermanentError):
    """The person's role does not cover this."""


class Conflict(PermanentError):
    """The change was based on a version that is no longer the latest."""


class UnreadableFile(PermanentError):
    """A delivery cannot be parsed, or is past a limit."""


def describe(error: Exception, stopped: str = "it") -> str:
    """Our own message, or else the error's type. An unexpected error leaves its traceback in the log."""
    if isinstance(error, DlsError):
        return str(error)
    _log.error("Unexpected %s", for_the_log(error))
    return f"An unexpected {type(error).__name__} stopped {stopped}."


def for_the_log(error: BaseException) -> str:
    """Its type and its place. A library may quote a value or a secret in the text, so that is left out."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
