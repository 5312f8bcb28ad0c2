"""The calls to one SQS queue, which takes and gives ten messages at a time."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from dls_core.errors import Unavailable
from dls_core.lake import aws
from dls_core.lake.queue import LONGEST_WAIT_SECONDS, Received

_PER_CALL = 10
_BYTES_PER_CALL = 256 * 2**10
_LONGEST_DELAY_SECONDS = 900


@dataclass(frozen=True)
class SqsChannel:
    url: str
    quick: Any
    # Its timeout outlasts a long poll.
    patient: Any

    def send(self, bodies: Sequence[str], delay_seconds: float = 0) -> list[bool]:
        """A call that fails after others worked leaves the rest unsent, so that the count stays true."""
        delay = min(math.ceil(delay_seconds), _LONGEST_DELAY_SECONDS)
        taken: list[bool] = []
        for some in _callfuls(bodies):
            entries = [{"MessageBody": body, "DelaySeconds": delay} for body in some]
            try:
                taken += self._call("send_message_batch", entries)
            except Unavailable:
                if not any(taken):
                    raise
                break
        return taken + [False] * (len(bodies) - len(taken))

    def receive(self, limit: int, wait_seconds: float, hidden_seconds: float) -> list[Received]:
        """Gathers until the queue has no more, and stops long before the first would show again."""
        wait = min(math.ceil(wait_seconds), LONGEST_WAIT_SECONDS)
        found = self._receive_once(limit, wait, hidden_seconds)
        stop_at = time.monotonic() + hidden_seconds / 4
        while found and len(found) < limit and time.monotonic() < stop_at:
            try:
                more = self._receive_once(limit - len(found), 0, hidden_seconds)
            except Unavailable:
                break
            if not more:
                break
            found |= more
        return list(found.values())

    def hide(self, messages: Sequence[Received], seconds: float) -> None:
        self._for_each("change_message_visibility_batch", messages, VisibilityTimeout=math.ceil(seconds))

    def delete(self, messages: Sequence[Received]) -> None:
        self._for_each("delete_message_batch", messages)

    def attributes(self) -> dict[str, str]:
        with self.reaching():
            return self.quick.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"])["Attributes"]

    def reaching(self) -> AbstractContextManager[None]:
        return aws.reaching(f"The queue {self.url}")

    def _receive_once(self, limit: int, wait: int, hidden_seconds: float) -> dict[str, Received]:
        with self.reaching():
            reply = self.patient.receive_message(
                QueueUrl=self.url,
                MaxNumberOfMessages=min(limit, _PER_CALL),
                WaitTimeSeconds=wait,
                VisibilityTimeout=math.ceil(hidden_seconds),
                MessageSystemAttributeNames=["ApproximateReceiveCount"],
            )
        return {
            one["MessageId"]: Received(
                one["Body"], one["ReceiptHandle"], int(one["Attributes"]["ApproximateReceiveCount"])
            )
            for one in reply.get("Messages", [])
        }

    def _for_each(self, operation: str, messages: Sequence[Received], **values: int) -> None:
        """An entry that fails is a message that comes again, which every step allows for."""
        for start in range(0, len(messages), _PER_CALL):
            some = messages[start : start + _PER_CALL]
            self._call(operation, [{"ReceiptHandle": one.receipt, **values} for one in some])

    def _call(self, operation: str, entries: Sequence[dict[str, Any]]) -> list[bool]:
        numbered = [{"Id": str(number), **entry} for number, entry in enumerate(entries)]
        with self.reaching():
            reply = getattr(self.quick, operation)(QueueUrl=self.url, Entries=numbered)
        worked = {one["Id"] for one in reply.get("Successful", [])}
        return [entry["Id"] in worked for entry in numbered]


def _callfuls(bodies: Sequence[str]) -> Iterator[list[str]]:
    some: list[str] = []
    for body in bodies:
        if some and (len(some) == _PER_CALL or len("".join([*some, body]).encode()) > _BYTES_PER_CALL):
            yield some
            some = []
        some.append(body)
    if some:
        yield some
