"""The error for a value that does not fit its column's type."""

from dls_core.errors import PermanentError


class DoesNotFit(PermanentError):
    def __init__(self, position: int, reason: str) -> None:
        super().__init__(f"Value {position + 1:,} {reason}.")
        # The index in the chunk of the first value that does not fit.
        self.position = position
        # Continues "The value ...", and never quotes it.
        self.reason = reason
