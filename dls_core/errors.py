"""The errors people see. A message names the object, the cause and the next step, and never a data value."""

import logging
import traceback

_log = logging.getLogger(__name__)


class DlsError(Exception):
    """The base of all errors whose message is shown to the user, without a traceback."""


class RetryableError(DlsError):
    """A transient error: the same call may work later."""


class PermanentError(DlsError):
    """A permanent error: the same call will fail again until someone changes something."""


class Unavailable(RetryableError):
    """The store, the queue or a database does not answer."""


class InvalidInput(PermanentError):
    """An option, a form or a document is wrong."""


class NotFound(PermanentError):
    """There is no such lake, object or catalog entry."""


class NotAllowed(PermanentError):
    """The user's role does not permit the action."""


class Conflict(PermanentError):
    """The change was based on a version that is no longer the latest."""


class UnreadableFile(PermanentError):
    """A delivery cannot be parsed, or is past a limit."""


def describe(error: Exception, stopped: str = "it") -> str:
    """A safe message for any error. An unexpected one is named by its type, and its traceback is logged."""
    if isinstance(error, DlsError):
        return str(error)
    _log.error("Unexpected %s", for_the_log(error))
    return f"An unexpected {type(error).__name__} stopped {stopped}."


def for_the_log(error: BaseException) -> str:
    """An error's type and traceback, without its message, which may quote a value or a secret."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
