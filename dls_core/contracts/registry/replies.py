"""A contract write in HTTP's terms, for the routes and for the command and pages that show its status."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus

from dls_core.config.validation_errors import ValidationErrors
from dls_core.contracts.contract import Contract
from dls_core.errors import Conflict, DlsError, InvalidInput, NotAllowed, NotFound, RetryableError

_STATUSES = {
    NotAllowed: HTTPStatus.FORBIDDEN,
    NotFound: HTTPStatus.NOT_FOUND,
    Conflict: HTTPStatus.CONFLICT,
    InvalidInput: HTTPStatus.UNPROCESSABLE_ENTITY,
    RetryableError: HTTPStatus.SERVICE_UNAVAILABLE,
}


@dataclass(frozen=True)
class Reply:
    status: int
    body: str

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def reason(self) -> str:
        """A refusal's `error`, or the whole body from a server that answers in another form."""
        try:
            return str(json.loads(self.body)["error"])
        except (ValueError, LookupError, TypeError):
            return self.body


# The contract as the catalog now has it, or a contract server's own answer, which need not hold one.
Written = Contract | Reply


class RefusedByServer(DlsError):
    def __init__(self, reply: Reply) -> None:
        super().__init__(f"The contract server answered with HTTP {reply.status}.")
        self.reply = reply


def reply_to(write: Callable[[], Written]) -> Reply:
    """Makes the write, and turns its result or its refusal into a reply."""
    try:
        written = write()
    except DlsError as error:
        return error_reply(error)
    if isinstance(written, Reply):
        return written
    return Reply(HTTPStatus.OK.value, written.model_dump_json(by_alias=True))


def error_reply(error: DlsError) -> Reply:
    if isinstance(error, RefusedByServer):
        return error.reply
    status = next(
        (status for kind, status in _STATUSES.items() if isinstance(error, kind)),
        HTTPStatus.INTERNAL_SERVER_ERROR,
    )
    body: dict[str, object] = {"error": str(error)}
    if isinstance(error, ValidationErrors):
        body["mistakes"] = [{"place": one.place, "problem": one.problem} for one in error.found]
    return Reply(status.value, json.dumps(body))
