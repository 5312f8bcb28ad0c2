"""The action log with one row for each action, newest first."""

import json
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal
from dls_core.lake.tables.rows import Phase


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
    """The action log in memory, without the file keys, since one action may have a million."""

    def __init__(self, lake: Lake) -> None:
        columns = [name for name in lake.action_log.schema.names if name != "file_keys"]
        self._actions = (
            pl.DataFrame(lake.action_log.read(columns=columns))
            .sort(pl.col("phase") != Phase.STARTED.value, "event_at")
            .group_by("action_id")
            .agg(
                pl.col("action", "actor", "subject").first(),
                pl.col("phase", "detail").last(),
                started_at=pl.col("event_at").min(),
            )
            .sort("started_at", "action_id", descending=True)
        )

    def __len__(self) -> int:
        return self._actions.height

    def page(self, offset: int, limit: int) -> list[PastAction]:
        return _past_actions(self._actions.slice(offset, limit))

    def find(self, action_id: str) -> PastAction | None:
        return next(iter(_past_actions(self._actions.filter(action_id=action_id))), None)


def file_keys_of(lake: Lake, action_id: str) -> list[str]:
    started = lake.action_log.rows(f"action_id = {literal(action_id)} and phase = {literal(Phase.STARTED)}")
    return started[0].file_keys if started else []


def _past_actions(rows: pl.DataFrame) -> list[PastAction]:
    return [
        PastAction(result=json.loads(row.pop("detail")), phase=Phase(row.pop("phase")), **row)
        for row in rows.iter_rows(named=True)
    ]
