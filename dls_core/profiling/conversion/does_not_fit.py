"""The error of a value that its type cannot hold."""

from dls_core.errors import PermanentError


class DoesNotFit(PermanentError):
    def __init__(self, position: int, reason: str) -> None:
        super().__init__(f"Value {position + 1:,} {reason}.")
        # Of the first such value in the chunk, from 0.
        self.position = position
        # Continues "The value ...", and never quotes it.
        self.reason = reason
