"""What the product needs from a queue: each message at least once, in any order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

# A worker that is told to stop finishes its poll first.
LONGEST_WAIT_SECONDS = 10


@dataclass(frozen=True)
class Received:
    body: str
    receipt: str
    # 1 the first time. More means that a worker took it and never answered.
    times_received: int


@dataclass(frozen=True)
class QueueDepth:
    waiting: int
    in_flight: int
    delayed: int
    dead: int
    # Since when the oldest message has waited, where the queue can tell.
    oldest_at: datetime | None = field(default=None, compare=False)


class Queue(Protocol):
    """Every method raises `Unavailable` when the queue does not answer."""

    @property
    def visibility_seconds(self) -> float:
        """How long a received message stays hidden unless it is extended."""

    def send(self, bodies: Sequence[str], delay_seconds: float = 0) -> list[bool]:
        """Whether the queue took each body."""

    def receive(self, limit: int, wait_seconds: float = 0) -> list[Received]:
        """A queue that charges for each call may wait this long for the first message."""

    def extend(self, messages: Sequence[Received]) -> None:
        """Starts the visibility time anew."""

    def acknowledge(self, messages: Sequence[Received]) -> None: ...

    def dead_letter(self, messages: Sequence[Received]) -> None:
        """Moves messages to the dead letters."""

    def dead_letters(self, limit: int) -> list[str]:
        """Their bodies. They stay where they are."""

    def redrive(self) -> int:
        """Puts every dead letter back on the queue, and returns how many."""

    def depth(self) -> QueueDepth: ...
