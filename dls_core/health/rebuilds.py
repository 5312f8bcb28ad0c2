"""The progress and failures of rebuilds and withdrawals."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from dls_core.lake.lake import Lake
from dls_core.publishing.rebuild_requests import (
    Rebuild,
    ended_rebuild,
    ended_rebuilds,
    open_rebuild,
    open_rebuilds,
)
from dls_core.trace.cache.trace_cache import trace_cache

_WITHDRAWALS = """
    with files_asked as (
        select distinct on (file_key) coalesce(withdrawn_at >= $since, false) as done,
            not done and published_failed_at >= $since as failed, published_error
        from among order by file_key, reached desc
    )
    select count(*) filter (done), count(*) filter (failed), min(published_error) filter (failed)
    from files_asked"""


@dataclass(frozen=True)
class WithdrawalOutcome:
    done: int
    waiting: int
    failed: int
    # The error of one of the failed files.
    error: str | None


def latest_rebuild(lake: Lake, target: str) -> Rebuild | None:
    return open_rebuild(lake, target) or ended_rebuild(lake, target)


def failed_rebuilds(lake: Lake) -> list[Rebuild]:
    """Returns the failed rebuilds, except those being retried or whose source files now use another table."""
    failed = [one for one in ended_rebuilds(lake) if one.error]
    if not failed:
        return []
    retried, in_use = {one.key for one in open_rebuilds(lake)}, {one.target_key for one in lake.sourcefiles()}
    return [
        one
        for one in failed
        if one.key not in retried and (one.key in in_use or one.withdrawals or not one.follows_edit)
    ]


def withdrawal_outcome(lake: Lake, file_keys: Sequence[str], since: datetime) -> WithdrawalOutcome:
    """Counts the done, waiting and failed files of a withdrawal or purge that was requested at `since`."""
    with trace_cache(lake).files_among(pa.table({"file_key": pa.array(file_keys, pa.string())})) as db:
        [(done, failed, error)] = db.execute(_WITHDRAWALS, {"since": since}).fetchall()
    return WithdrawalOutcome(done, len(file_keys) - done - failed, failed, error)
