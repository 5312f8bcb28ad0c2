"""Publishes of the last days that failed and have not been published or skipped since."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from urllib.parse import urlencode

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.alerts.problems import Severity, Standing, Topic
from dls_core.lake.delta import stream
from dls_core.lake.lake import Lake
from dls_core.lake.rows import Alert
from dls_core.trace.mirroring.folds import OPERATIONS
from dls_core.trace.statuses import Status, statuses_of
from dls_core.watching.engine import small_engine
from dls_core.wording import counted

_WATCHED_FOR = timedelta(days=7)
# A failure after such a quiet spell is news, even though older ones still wait.
_QUIET_SPELL = timedelta(days=2)
# Its monitor has alerted already.
_BLOCKED = "QualityBlocked"
# Another pipeline's error text may quote values.
_NO_TYPE = "no error type"


@dataclass(frozen=True)
class _Failures:
    system: str | None
    source: str
    error_type: str
    files: int
    spell_began_at: datetime


def failed_publishes(lake: Lake, problems: Mapping[str, Alert]) -> list[Standing]:
    now = lake.clock()
    groups = _failures(lake, (now - _WATCHED_FOR).date(), lake.publish_events.version())
    failing = {f"{group.source}: {group.error_type}": group for group in groups}
    return [
        *(_failing(subject, group, problems.get(subject)) for subject, group in failing.items()),
        *(_recovered(alert, now) for subject, alert in problems.items() if subject not in failing),
    ]


def _failing(subject: str, group: _Failures, told: Alert | None) -> Standing:
    same_spell = told and group.spell_began_at <= told.raised_at
    began = [f"failing since {group.spell_began_at:%Y-%m-%d %H:%M} UTC"]
    query = {"window": "7d", "sourcefile": group.source, "status": Status.FAILED.value}
    return Standing(
        Topic.FAILED_PUBLISH,
        subject,
        Severity.CRITICAL,
        f"{group.source} fails to publish ({group.error_type})",
        f"{counted(group.files, 'file is', 'files are')} not published for this cause.",
        f"publishes?{urlencode(query)}",
        causes=frozenset(told.causes if told and same_spell else began),
        system=group.system,
    )


def _recovered(told: Alert, now: datetime) -> Standing:
    source, _, error_type = told.subject.partition(": ")
    detail = "No file waits for this cause any more."
    if now - told.raised_at > _WATCHED_FOR - timedelta(days=1):
        detail = "No failure of the last week waits. System Health lists any older files that still do."
    title = f"{source} no longer fails to publish ({error_type})"
    link = f"publishes?{urlencode({'window': '7d', 'sourcefile': source})}"
    return Standing(
        Topic.FAILED_PUBLISH, told.subject, Severity.FINE, title, detail, link, system=told.system
    )


@lru_cache(maxsize=1)
def _failures(lake: Lake, since: date, _version: int) -> list[_Failures]:
    endings = _endings_of_failed(lake, since)
    if not endings.num_rows:
        return []
    with small_engine() as db:
        db.register("operations", OPERATIONS.fold(endings))
        rows = db.sql(
            """with failed as (
                   select system, concat_ws('/', system, sourcefile) as source, file_key, event_at,
                       coalesce(nullif(trim(error_type), ''), $no_type) as error_type,
                   from operations where outcome = $failed),
               spaced as (
                   select *, event_at - lag(event_at) over (partition by source, error_type order by event_at)
                       as gap from failed)
               select any_value(system) as system, source, error_type, count(distinct file_key) as files,
                   max(event_at) filter (gap is null or gap > $quiet) as spell_began_at
               from spaced where error_type <> $blocked and event_at is not null
               group by source, error_type order by source, error_type""",
            params={
                "no_type": _NO_TYPE,
                "failed": Status.FAILED.value,
                "quiet": _QUIET_SPELL,
                "blocked": _BLOCKED,
            },
        ).to_arrow_table()
    in_utc = rows.set_column(4, "spell_began_at", rows["spell_began_at"].cast(pa.timestamp("us", "UTC")))
    return [_Failures(**row) for row in in_utc.to_pylist()]


def _endings_of_failed(lake: Lake, since: date) -> pa.Table:
    """The final events of each operation that ever failed. A restart under way is no recovery yet."""
    columns = [
        "publish_id",
        "file_key",
        "system",
        "sourcefile",
        "status",
        "error_type",
        "started_at",
        "event_at",
    ]
    recent, failed = f"day >= '{since}'", []
    with lake.publish_events.latest() as table:
        for batch in stream(table, ["publish_id", "status"], f"{recent} and status != 'published'"):
            events = pa.table(batch)
            failed += (
                events["publish_id"].filter(pc.equal(statuses_of(events["status"]), "failed")).to_pylist()
            )
        if not failed:
            return pa.table({})
        ids = pa.array(set(failed), pa.string())
        reader = stream(table, columns, recent)
        endings = [batch.filter(pc.is_in(batch["publish_id"], ids)) for batch in reader]
    events = pa.Table.from_batches(endings).combine_chunks()
    return events.filter(pc.not_equal(statuses_of(events["status"]), Status.IN_PROGRESS.value))
