"""The errors people see. A message names the object, the cause and the next step, and never a data value."""

import traceback


class DlsError(Exception):
    """Shown as it is, without a traceback."""


class RetryableError(DlsError):
    """A passing fault: the same call may work later."""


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


def for_the_log(error: BaseException) -> str:
    """Its type and its place. A library may quote a value or a secret in the text, so that is left out."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
