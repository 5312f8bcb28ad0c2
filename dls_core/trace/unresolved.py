"""Files of any age that still need attention.

A file is open until it is published, skipped, withdrawn or superseded. Lists, the funnel and alerts all use
this definition. An object that has since been declared a marker, or ignored, counts as skipped.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from dls_core.holds.hold import HELD
from dls_core.lake.catalog.business_dates import NO_DATE
from dls_core.lake.catalog.patterns import has_wildcard
from dls_core.lake.catalog.sourcefiles import Method, OnResend, SourceFile
from dls_core.lake.detection import LANDING, Feeds
from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.lake.markers import WAITING
from dls_core.quality.runs.run_index import run_index
from dls_core.trace.cache.tables import newest_rows
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.files import FilePage, file_listing, traced_files
from dls_core.trace.filters import SqlCondition, among
from dls_core.trace.statuses import Status
from dls_core.trace.window import Window

STILL_MOVING = timedelta(minutes=2)
_MARKER_DUE_AFTER = timedelta(hours=1)
_ON_ITS_WAY = "published_at is null and error is null and moved_at >= $moving_since"
AWAITS_MARKER = "file_key in (from awaiting_marker)"
_HAS_STOPPED = f"not ({_ON_ITS_WAY}) and not {AWAITS_MARKER}"

_OPEN_FILES = """create temp view open_files as from unpublished_files
    where file_key not in (from skipped_files) and file_key not in (from superseded_files)"""


@dataclass(frozen=True)
class UnpublishedStates:
    """Unpublished files and their operations, and the keys of the files that need no attention."""

    files: pa.Table
    operations: pa.Table
    skipped: pa.Array
    # A skipped file is not also superseded.
    superseded: pa.Array
    # Those whose marker is not yet overdue.
    awaiting_marker: pa.Array


@dataclass(frozen=True)
class OpenBlock:
    """A file that a monitor keeps out of its table."""

    monitor: str
    connection: str | None
    table_name: str
    file_key: str
    file_name: str | None
    run_id: str
    ran_at: datetime


@dataclass(frozen=True)
class UnresolvedCounts:
    held: int
    blocked: int
    # Unresolved files that are in none of the other counts.
    stuck: int
    oldest_at: datetime | None


def unpublished_states(lake: Lake, since: date = date.min) -> UnpublishedStates:
    """Returns the states of the unpublished files that were detected from the day `since` on."""
    files, operations = trace_cache(lake).unpublished(since)
    feeds = _current_feeds(lake, lake.catalog.table.version())
    skipped = pa.concat_arrays([_skipped(operations), _keys(_ignored(lake, files, feeds))])
    superseded = _keys(superseded_files(lake, since))
    return UnpublishedStates(
        files,
        operations,
        skipped,
        superseded.filter(pc.invert(pc.is_in(superseded, skipped))),
        _keys(_awaiting_marker(files, feeds, lake.clock())),
    )


@contextmanager
def unpublished_files(lake: Lake, since: date = date.min) -> Iterator[DuckDBPyConnection]:
    """Yields a cursor with `open_files`, and with the parts of `unpublished_states` as tables."""
    states = unpublished_states(lake, since)
    with trace_cache(lake).cursor() as db:
        db.register("unpublished_files", states.files.append_column("rowid", pa.arange(0, len(states.files))))
        db.register("unpublished_operations", newest_rows(states.operations))
        db.register("skipped_files", pa.table({"file_key": states.skipped}))
        db.register("superseded_files", pa.table({"file_key": states.superseded}))
        db.register("awaiting_marker", pa.table({"file_key": states.awaiting_marker}))
        db.execute(_OPEN_FILES)
        yield db


def unresolved_files(
    lake: Lake, limit: int | None = 50, offset: int = 0, only: Collection[str] = ()
) -> FilePage:
    """Returns a page of the open files that are not in progress, unmatched ones too, newest first."""
    where = SqlCondition.of(
        moving_since=(_HAS_STOPPED, lake.clock() - STILL_MOVING),
        keys=(among("file_key", "keys", only), [*only]),
    )
    return _page(lake, where, limit, offset)


def count_unresolved(lake: Lake) -> UnresolvedCounts:
    query = f"""
        select count(*) filter (held), count(*) filter (blocked and not held),
            count(*) filter (not held and not blocked), min(detected_at)
        from (select detected_at, coalesce(starts_with(error, $held), false) as held,
                  file_key in (select unnest($blocked::text[])) as blocked
              from open_files where {_HAS_STOPPED})"""
    blocked = [block.file_key for block in open_blocks(lake)]
    values = {"held": HELD, "blocked": blocked, "moving_since": lake.clock() - STILL_MOVING}
    with unpublished_files(lake) as db:
        return UnresolvedCounts(*db.sql(query, params=values).to_arrow_table().to_pylist()[0].values())


def unmatched_files(lake: Lake, limit: int | None = 50, offset: int = 0) -> FilePage:
    """Returns a page of the files in Landing that match no source file or several, newest first."""
    where = SqlCondition("sourcefile is null and furthest = 0 and error is not null", {})
    return _page(lake, where, limit, offset)


def held_files(lake: Lake, sourcefile_key: str) -> list[str]:
    """The keys of a source file's open files that are held."""
    query = "select file_key from open_files where source = $source and starts_with(error, $held)"
    with unpublished_files(lake) as db:
        return [key for (key,) in db.execute(query, {"source": sourcefile_key, "held": HELD}).fetchall()]


def count_awaiting_marker(lake: Lake, window: Window) -> dict[str, int]:
    """Counts a window's open files that wait for their markers, overdue or not, by source file key."""
    if not _current_feeds(lake, lake.catalog.table.version()).have_markers:
        return {}
    query = """select source, count(*) from open_files
        where starts_with(error, $waiting) and detected_at >= $start and detected_at < $end group by source"""
    with unpublished_files(lake, window.start.astimezone(UTC).date()) as db:
        return dict(
            db.execute(query, {"waiting": WAITING, "start": window.start, "end": window.end}).fetchall()
        )


def superseded_files(lake: Lake, since: date = date.min) -> frozenset[str]:
    """Returns the keys of superseded files, even if skipped. Those before the day `since` may be missing.

    An unpublished file is superseded once a later one is published under the same path, or under the same
    dated name in a feed that has one delivery for each date.
    """
    if not (resends := trace_cache(lake).resends(since)):
        return frozenset()
    reusing, daily = _resend_rules(lake, lake.catalog.table.version())
    return frozenset(
        key
        for key, source, same_path, is_dated in resends
        if (is_dated or source not in reusing if same_path else source in daily)
    )


def open_blocks(lake: Lake) -> list[OpenBlock]:
    """Returns the files that monitors block, newest first, even if the monitor has since been removed."""
    columns = list(OpenBlock.__dataclass_fields__)
    runs = run_index(lake, pc.field("held_back"))
    if not runs.num_rows:
        return []
    query = f"""select {", ".join(columns)} from runs semi join open_files using (file_key)
        qualify blocked and run_id = max(run_id) over (partition by file_key, monitor) order by run_id desc"""
    with unpublished_files(lake) as db:
        db.register("runs", runs)
        return [OpenBlock(**row) for row in db.sql(query).to_arrow_table().to_pylist()]


@cached_per_lake(1)
def _resend_rules(lake: Lake, _version: int) -> tuple[set[str], set[str]]:
    """Returns the keys of the source files that reuse paths, and of those with one file for each date."""
    sources = lake.sourcefiles()
    return (
        {one.key for one in sources if _reuses_paths(one)},
        {one.key for one in sources if _has_one_for_each_date(one)},
    )


@cached_per_lake(1)
def _current_feeds(lake: Lake, _version: int) -> Feeds:
    return Feeds(lake.sourcefiles(), lake.settings())


def _keys(file_keys: Iterable[str]) -> pa.Array:
    return pa.array(file_keys, pa.string())


def _values(rows: pa.Table, columns: list[str], wanted: pa.ChunkedArray) -> Iterator[tuple[Any, ...]]:
    return zip(*(rows[name].filter(wanted).to_pylist() for name in columns), strict=True)


def _skipped(operations: pa.Table) -> pa.Array:
    """Returns the keys of the files with an operation whose newest row is a skip."""
    numbers = operations["publish_number"]
    ever = numbers.filter(pc.equal(operations["outcome"], Status.SKIPPED.value))
    rows = operations.filter(pc.is_in(numbers, ever))
    newest = newest_rows(rows.combine_chunks())
    return newest["file_key"].filter(pc.equal(newest["outcome"], Status.SKIPPED.value)).drop_null().unique()


def _ignored(lake: Lake, files: pa.Table, feeds: Feeds) -> list[str]:
    if not (feeds.have_markers or feeds.settings.ignore):
        return []
    failed = _values(files, ["file_key", "landing_url"], files["error"].is_valid())
    return [key for key, url in failed if url is not None and feeds.ignores(landing_path(lake, url))]


def landing_path(lake: Lake, url: str) -> str:
    """The path in Landing of a traced URL, or "" if it has none."""
    if key := lake.store.key_of(url):
        return key.removeprefix(LANDING)
    # The trace of a lake that was moved or restored has the old place's URLs.
    return url.partition(f"/{LANDING}")[2]


def _awaiting_marker(files: pa.Table, feeds: Feeds, now: datetime) -> list[str]:
    if not feeds.have_markers:
        return []
    columns = ["file_key", "system", "sourcefile", "detected_at"]
    return [
        key
        for key, system, name, detected_at in _values(files, columns, pc.starts_with(files["error"], WAITING))
        if (source := feeds.by_name.get((system, name)))
        and now < _marker_due_at(source, detected_at, feeds.settings.tz)
    ]


def _marker_due_at(source: SourceFile, detected_at: datetime, of_lake: ZoneInfo) -> datetime:
    """An hour after the file came, or that day's `due_by` if that is later."""
    due_at, tz = detected_at + _MARKER_DUE_AFTER, source.tz(of_lake)
    if source.due_by is None:
        return due_at
    return max(due_at, datetime.combine(detected_at.astimezone(tz).date(), source.due_by, tz))


def _reuses_paths(source: SourceFile) -> bool:
    """Whether each file sent to the same path is a separate delivery, which no later one supersedes."""
    target = source.target
    if target.method is Method.OVERWRITE:
        return False
    if target.on_resend:
        return target.on_resend is OnResend.APPEND
    return not has_wildcard(source.pattern)


def _has_one_for_each_date(source: SourceFile) -> bool:
    is_daily = source.expected_per_day == 1 or source.target.method is Method.REPLACE_DAY
    return is_daily and source.date_in_name != NO_DATE


def _page(lake: Lake, where: SqlCondition, limit: int | None, offset: int) -> FilePage:
    with unpublished_files(lake) as db:
        [(total,)] = db.execute(f"select count(*) from open_files where {where.sql}", where.values).fetchall()
        rows = file_listing(table="open_files").page(db, where, limit, offset)
    return FilePage(traced_files(rows), total)
