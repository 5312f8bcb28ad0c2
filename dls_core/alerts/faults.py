"""Why an alert did not go out, in words that hold no address and no secret."""

from dls_core.errors import DlsError, RetryableError


class NotDelivered(RetryableError):
    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


def describe(error: Exception) -> str:
    """Libraries put URLs and logins in their messages, so only our own are repeated."""
    return str(error) if isinstance(error, DlsError) else f"An unexpected {type(error).__name__} stopped it."
