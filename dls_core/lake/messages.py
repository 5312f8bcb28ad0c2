"""Queue messages: the shape of an S3 event notification, with our own fields beside it under `dls`."""

import json
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any
from urllib.parse import quote_plus, unquote_plus

from pydantic import AwareDatetime, BaseModel, ConfigDict

from dls_core.errors import InvalidInput


class Command(StrEnum):
    DETECT = "detect"
    LOAD_RAW = "load_raw"
    LOAD_TRUSTED = "load_trusted"
    RESTART = "restart"
    PUBLISH_ANYWAY = "publish_anyway"
    SKIP = "skip"


class Request(BaseModel):
    """Our own fields. The store's notifications have none, which asks for plain detection."""

    model_config = ConfigDict(frozen=True)

    command: Command = Command.DETECT
    file_key: str | None = None
    detected_at: AwareDatetime | None = None
    action_id: str | None = None
    requested_by: str | None = None
    # How many passing faults it has met.
    retries: int = 0
    # How often a worker took it and never answered, before it was last put back.
    unanswered: int = 0


@dataclass(frozen=True)
class Message:
    url: str
    sent_at: datetime
    request: Request

    def asking(self, **changes: object) -> "Message":
        return replace(self, request=self.request.model_copy(update=changes))

    def encode(self) -> str:
        bucket, key = self.url[5:].partition("/")[::2] if self.url.startswith("s3://") else ("", self.url)
        record = {
            "eventVersion": "2.1",
            "eventSource": "aws:s3",
            "eventName": "ObjectCreated:Put",
            "eventTime": self.sent_at.isoformat(timespec="microseconds").replace("+00:00", "Z"),
            "s3": {"bucket": {"name": bucket}, "object": {"key": quote_plus(key, safe="/")}},
            "dls": self.request.model_dump(mode="json", exclude_none=True),
        }
        return json.dumps({"Records": [record]})


def decode_messages(body: str) -> list[Message]:
    """The new objects that a body announces."""
    try:
        records = json.loads(body)["Records"]
        return [_from_record(record) for record in records if record["eventName"].startswith("ObjectCreated")]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InvalidInput("The message is not an object notification.") from error


def _from_record(record: dict[str, Any]) -> Message:
    bucket, key = record["s3"]["bucket"]["name"], unquote_plus(record["s3"]["object"]["key"])
    return Message(
        url=f"s3://{bucket}/{key}" if bucket else key,
        sent_at=datetime.fromisoformat(record["eventTime"]),
        request=Request.model_validate(record.get("dls", {})),
    )
