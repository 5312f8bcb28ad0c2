"""The action log with one row for each action, newest first."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.lake.sql import literal, one_of
from dls_core.lake.tables.rows import Phase

_IS_START = f"(phase = {literal(Phase.STARTED)})"
# A clock that is set back makes an action end before it started.
_CLOCK_STEP = timedelta(days=1)


@dataclass(frozen=True)
class PastAction:
    action_id: str
    action: str
    actor: str
    subject: str
    started_at: datetime
    # STARTED while it runs, and forever if its process was killed.
    phase: Phase
    result: dict[str, object]


class ActionHistory:
    """Knows when each action started, and reads only the actions that are asked for."""

    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        self._starts = _starts(lake, lake.action_log.version())

    def __len__(self) -> int:
        return len(self._starts)

    def page(self, offset: int, limit: int) -> list[PastAction]:
        if not len(starts := self._starts.slice(offset, limit)):
            return []
        newest, oldest = (literal(starts[end].as_py().isoformat()) for end in (0, -1))
        started = self._read(f"{_IS_START} and event_at >= {oldest} and event_at <= {newest}")
        # Actions that started at the same time may lie on both sides of the page's edge.
        earlier = offset - pc.index(self._starts, starts[0]).as_py()
        started.sort(key=lambda one: (one["event_at"], one["action_id"]), reverse=True)
        return self._with_endings(started[earlier : earlier + len(starts)])

    def find(self, action_id: str) -> PastAction | None:
        started = self._read(f"{_IS_START} and action_id = {literal(action_id)}")
        return self._with_endings(started)[0] if started else None

    def _with_endings(self, started: list[dict[str, Any]]) -> list[PastAction]:
        since = min(one["event_at"] for one in started) - _CLOCK_STEP
        ids = one_of("action_id", (one["action_id"] for one in started))
        ended = self._read(f"event_at >= {literal(since.isoformat())} and {ids} and not {_IS_START}")
        last = {one["action_id"]: one for one in (*started, *sorted(ended, key=lambda one: one["event_at"]))}
        return [
            PastAction(
                **{name: one[name] for name in ("action_id", "action", "actor", "subject")},
                started_at=one["event_at"],
                phase=Phase(last[one["action_id"]]["phase"]),
                result=json.loads(last[one["action_id"]]["detail"]),
            )
            for one in started
        ]

    def _read(self, predicate: str) -> list[dict[str, Any]]:
        """Leaves out the file keys, since one action may have a million."""
        columns = [name for name in self._lake.action_log.schema.names if name != "file_keys"]
        rows: list[dict[str, Any]] = self._lake.action_log.read(predicate, columns).to_pylist()
        return rows


def file_keys_of(lake: Lake, action_id: str) -> list[str]:
    started = lake.action_log.rows(f"action_id = {literal(action_id)} and phase = {literal(Phase.STARTED)}")
    return started[0].file_keys if started else []


@cached_per_lake(maxsize=1)
def _starts(lake: Lake, _version: int) -> pa.ChunkedArray:
    return lake.action_log.read(_IS_START, ["event_at"]).sort_by([("event_at", "descending")])["event_at"]
