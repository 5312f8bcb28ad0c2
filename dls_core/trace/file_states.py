"""The current state of given files: their copies, their publish outcome and their time left in Trusted."""

from collections.abc import Sequence
from datetime import UTC, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.holds.hold import Cause
from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.lake.markers import WAITING
from dls_core.lake.sql import literal
from dls_core.lake.tables.distinct import DistinctValues
from dls_core.lake.tables.meta_table import MetaTable
from dls_core.lake.tables.rows import WITHDRAWN, FileEvent
from dls_core.publishing.failures import ErrorType
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.unresolved import superseded_files

_FILES = """
    select distinct on (file_key) file_key, file_name, source, size_bytes, detected_at, error,
        landing_url, raw_url, trusted_url, trusted_at, published_at,
        withdrawn_at is not null and published_at is null as withdrawn
    from asked left join among using (file_key)
    order by file_key, reached desc"""

_STATES = """
    with outcomes as (
        select file_key, bool_and(outcome = 'published') as all_published,
            bool_or(outcome = 'skipped') as any_skipped, bool_or(outcome = 'failed') as any_failed,
            bool_or(outcome = 'in_progress') as any_running, max(event_at) as event_at,
            bool_or(outcome = 'failed' and error_type = $blocked) as any_blocked,
            bool_or(outcome = 'failed' and list_contains($held, error_type)) as any_held,
            arg_min(target_table, length(source_level)) as target_table,
            arg_max(error, (outcome = 'failed', event_at)) as publish_error
        from operations semi join found using (file_key) group by file_key
    ), joined as (
        select *, coalesce(trusted_at, first_started_at) as started_at,
            published_at is not null or coalesce(all_published, false) as published
        from found left join outcomes using (file_key) left join first_starts using (file_key)
    )
    select file_key, file_name, source, size_bytes, detected_at, landing_url, raw_url, trusted_url,
        started_at,
        if(detected_at is null or trusted_url is not null, started_at, null)
            + to_seconds($kept::double) as expires_at,
        coalesce(expires_at < $now, false) and not withdrawn as expired,
        withdrawn, list_contains($purged, file_key) as purged,
        published, not published and coalesce(any_skipped, false) as skipped,
        file_key in (from superseded_keys) and any_skipped is not true as superseded,
        coalesce(any_blocked, false) as blocked, coalesce(any_held, false) as held, target_table,
        coalesce(starts_with(error, $waiting), false) as awaits_marker,
        case when skipped then 'skipped' when any_failed then 'failed' when any_running then 'in_progress'
             when published then 'published' when error is not null then 'failed' else 'in_progress'
        end as outcome,
        coalesce(publish_error, error) as error
    from joined order by detected_at desc, file_key"""


def file_states(lake: Lake, file_keys: Sequence[str]) -> pa.Table:
    """Returns one row of state for each file key, newest first, however old the file is.

    `started_at` is when the file last entered Trusted, or else when its first publish began. Retention runs
    from then, unless the trace shows that it never got there. A file that has only publish events has no
    name, URLs or `detected_at`. Another pipeline's retention is unknown, so its files never expire.
    """
    cache, asked = trace_cache(lake), pa.table({"file_key": pa.array(file_keys, pa.string())})
    with cache.files_among(asked) as db:
        found = db.sql(_FILES).to_arrow_table()
    starts = cache.first_starts(found["file_key"].filter(found["trusted_at"].is_null()).to_pylist())
    now = lake.clock()
    since = min(pc.min(times).as_py() or now for times in (found["detected_at"], starts["first_started_at"]))
    kept = timedelta(days=lake.settings().keep_data_in_trusted_for_days)
    superseded = _superseded(lake, found)
    with cache.operations(since.astimezone(UTC).date()) as db:
        db.register("found", found)
        db.register("first_starts", starts)
        db.register("superseded_keys", superseded)
        return db.sql(
            _STATES,
            params={
                "kept": None if lake.external().files else kept.total_seconds(),
                "now": now,
                "purged": ["", *lake.purges.read(columns=["file_key"])["file_key"].to_pylist()],
                "blocked": ErrorType.QUALITY_BLOCKED.value,
                "waiting": WAITING,
                "held": [cause.value for cause in Cause],
            },
        ).to_arrow_table()


def withdrawn_files(lake: Lake) -> frozenset[str]:
    """Returns the keys of the withdrawn files, except those since restarted and published again."""
    with lake.file_events.latest() as table:
        state = lake.file_events.folder.state_of(table)
    return _withdrawn(lake, state)


@cached_per_lake(maxsize=1)
def _ever_withdrawn(_lake: Lake, events: MetaTable[FileEvent]) -> DistinctValues:
    return DistinctValues(events, "file_key", f"step = {literal(WITHDRAWN)}")


@cached_per_lake(maxsize=2)
def _withdrawn(lake: Lake, _state: str) -> frozenset[str]:
    if not (ever := _ever_withdrawn(lake, lake.file_events).current()):
        return frozenset()
    states = file_states(lake, sorted(ever))
    return frozenset(states["file_key"].filter(states["withdrawn"]).to_pylist())


def _superseded(lake: Lake, found: pa.Table) -> pa.Table:
    unpublished = found.filter(pc.field("published_at").is_null() & ~pc.field("withdrawn"))
    oldest = pc.min(unpublished["detected_at"]).as_py()
    keys = superseded_files(lake, since=oldest.astimezone(UTC).date()) if oldest else frozenset()
    return pa.table({"file_key": pa.array([*keys], pa.string())})
