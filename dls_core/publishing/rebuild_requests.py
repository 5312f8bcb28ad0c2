"""Rebuild requests and their progress. Publishes to a target wait while it has an open request."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from urllib.parse import quote

from pydantic import BaseModel, Field

from dls_core.lake.catalog.sourcefiles import Target, target_key
from dls_core.lake.lake import Lake
from dls_core.lake.storage.base import read_document, read_documents

FOLDER = "meta/rebuilds"


class Withdrawal(BaseModel):
    by: str
    reason: str
    detected_at: datetime
    purges: bool = False


class Rebuild(BaseModel):
    # A new request has a new id, and restarts the work.
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    # With `table` filled in.
    target: Target
    reason: str
    requested_by: str
    requested_at: datetime
    # False when only withdrawals were asked for, which may need no replay.
    replays: bool = True
    # The declarations have changed, so nothing can be published to the table as it is.
    follows_edit: bool = False
    # By file key.
    withdrawals: Mapping[str, Withdrawal] = {}
    # Tables that source files have left for this one. They are rebuilt once this one is complete.
    vacated: Sequence[Target] = ()
    files_done: int = 0
    files_total: int | None = None
    # Why the rebuild is paused or, if it has ended, why it failed without changing anything.
    error: str | None = None
    ended_at: datetime | None = None
    # The fingerprint of the declarations that it ended under.
    fingerprint: str | None = None

    @property
    def key(self) -> str:
        return target_key(self.target.table or "", self.target.connection)


def request_rebuild(lake: Lake, rebuild: Rebuild) -> None:
    with requesting(lake, rebuild):
        pass


@contextmanager
def requesting(lake: Lake, rebuild: Rebuild) -> Iterator[None]:
    """Requests a rebuild that no worker starts until the block ends. An error in the block cancels it."""
    with request_lock(lake, rebuild.key):
        pending, unfinished = open_rebuild(lake, rebuild.key), unfinished_rebuild(lake, rebuild.key)
        for vacated in rebuild.vacated:
            if left := unfinished_rebuild(lake, target_key(vacated.table or "", vacated.connection)):
                # Withdrawals follow their files.
                rebuild = rebuild.model_copy(
                    update={"withdrawals": {**left.withdrawals, **rebuild.withdrawals}}
                )
        _write(lake, "open", _joined(unfinished, rebuild) if unfinished else rebuild)
        try:
            yield
        except Exception:
            if pending:
                _write(lake, "open", pending)
            else:
                lake.store.delete(_key("open", rebuild.key))
            raise


def request_lock(lake: Lake, target: str) -> AbstractContextManager[None]:
    return lake.store.lock(f"rebuild-request-{target.lower()}")


def open_rebuild(lake: Lake, target: str) -> Rebuild | None:
    return read_document(lake.store, _key("open", target), Rebuild)


def ended_rebuild(lake: Lake, target: str) -> Rebuild | None:
    """Returns the target's most recently ended rebuild, if any."""
    return read_document(lake.store, _key("ended", target), Rebuild)


def unfinished_rebuild(lake: Lake, target: str) -> Rebuild | None:
    """Returns the target's open rebuild, or else its latest if that failed."""
    ended = ended_rebuild(lake, target)
    return open_rebuild(lake, target) or (ended if ended and ended.error else None)


def open_rebuilds(lake: Lake) -> list[Rebuild]:
    """Returns the rebuilds that are waiting or running, oldest first."""
    return _all(lake, "open")


def ended_rebuilds(lake: Lake) -> list[Rebuild]:
    """Returns each target's most recently ended rebuild, oldest first."""
    return _all(lake, "ended")


def report(lake: Lake, rebuild: Rebuild) -> bool:
    """Stores a rebuild's progress or end. Returns False, storing nothing, if it has been superseded."""
    with request_lock(lake, rebuild.key):
        current = open_rebuild(lake, rebuild.key)
        if current is None or current.id != rebuild.id:
            return False
        _write(lake, "ended" if rebuild.ended_at else "open", rebuild)
        if rebuild.ended_at:
            lake.store.delete(_key("open", rebuild.key))
    return True


def _joined(unfinished: Rebuild, new: Rebuild) -> Rebuild:
    # A plain rebuild that failed has left nothing undone.
    still_replays = unfinished.follows_edit or (unfinished.replays and not unfinished.ended_at)
    purges = {key: one for key, one in unfinished.withdrawals.items() if one.purges}
    return new.model_copy(
        update={
            "replays": new.replays or still_replays,
            "follows_edit": new.follows_edit or unfinished.follows_edit,
            "withdrawals": {**unfinished.withdrawals, **new.withdrawals, **purges},
            "vacated": [
                one for one in dict.fromkeys([*unfinished.vacated, *new.vacated]) if one != new.target
            ],
        }
    )


def _all(lake: Lake, state: str) -> list[Rebuild]:
    return sorted(read_documents(lake.store, f"{FOLDER}/{state}", Rebuild), key=lambda one: one.requested_at)


def _write(lake: Lake, state: str, rebuild: Rebuild) -> None:
    lake.store.write(_key(state, rebuild.key), rebuild.model_dump_json(exclude_defaults=True).encode())


def _key(state: str, target: str) -> str:
    return f"{FOLDER}/{state}/{quote(target, safe='')}.json"


def rebuilding_lock(target: str) -> str:
    return f"rebuilding-{target.lower()}"
