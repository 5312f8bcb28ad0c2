"""The error for an undelivered alert. Its message holds no address and no secret."""

from dls_core.errors import RetryableError


class NotDelivered(RetryableError):
    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds
