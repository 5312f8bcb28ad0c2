"""A window's publish operations: counts by outcome, failures by cause, and the full log."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import PublishEvent
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.file_names import files_named
from dls_core.trace.filters import SqlCondition, among, of_sourcefiles, of_systems
from dls_core.trace.listing import Listing
from dls_core.trace.statuses import Status
from dls_core.trace.unresolved import superseded_files
from dls_core.trace.window import Window

EVENT_COLUMNS = tuple(field.name for field in fields(PublishEvent))
_LISTING = Listing("operations", f"{', '.join(EVENT_COLUMNS)}, outcome", "started_at", "publish_id")
_IN_NAMES = "contains(searchable, lower($search))"
_IS_CAUSE = "lower(cause) = lower($search)"


@dataclass(frozen=True)
class PublishFilters:
    """Filters on publish operations. An operation must pass them all, and an empty one passes any."""

    systems: tuple[str, ...] = ()
    # Each is `system/name`, or a name in any system.
    sourcefiles: tuple[str, ...] = ()
    statuses: tuple[Status, ...] = ()
    levels: tuple[str, ...] = ()
    cause: str = ""
    file_key: str = ""
    without_files: tuple[str, ...] = ()
    # Part of a source file, table or file name, or a whole file key or error type.
    search: str = ""

    def within(self, window: Window) -> SqlCondition:
        """Returns the condition for all but `search`, which depends on what the lake holds."""
        return SqlCondition.of(
            start=("started_at >= $start", window.start),
            end=("started_at < $end", window.end),
            systems=(of_systems("systems", self.systems), self.systems),
            sources=(of_sourcefiles("sources", self.sourcefiles), self.sourcefiles),
            statuses=(
                among("outcome", "statuses", self.statuses),
                [status.value for status in self.statuses],
            ),
            levels=(among("source_level", "levels", self.levels), self.levels),
            cause=("cause = $cause", self.cause),
            file_key=("file_key = $file_key", self.file_key),
            without=("coalesce(file_key, '') not in (select unnest($without))", self.without_files),
        )


EVERY_OPERATION = PublishFilters()


@dataclass(frozen=True)
class Metrics:
    total: int
    published: int
    failed: int
    in_progress: int
    skipped: int
    # Rows inserted by the published operations.
    rows_inserted: int
    unique_files: int
    # Failures of files that a later file has replaced. They are not counted in `failed`.
    superseded: int = 0


@dataclass(frozen=True)
class FailureGroup:
    # The error type or, for failures without one, what their messages have in common.
    cause: str
    operations: int
    files: int
    # As `system/name`.
    sourcefiles: list[str]


@dataclass(frozen=True)
class PublishChoices:
    sourcefiles: list[tuple[str, str]]
    levels: list[str]


def publish_metrics(lake: Lake, window: Window, filters: PublishFilters = EVERY_OPERATION) -> Metrics:
    results, where = trace_cache(lake).operation_results, _condition(lake, window, filters)
    totals, counts = _totals(lake, window, where), Counter[str]()
    for outcome, count, _ in totals:
        counts[outcome] += count
    query = f"select file_number from part where {where.sql} and file_number is not null"
    *middle, files = results.of(window, query, where.values, _distinct_numbers, tables=where.tables)
    unique_files = files.size + sum(others.size - _count_shared(others, files) for others in middle)
    superseded = 0
    if counts[Status.FAILED] and (keys := superseded_files(lake, since=window.days()[0])):
        query = f"select file_key from part where has_failed and {where.sql}"
        superseded = sum(
            key in keys for (key,) in results.rows(window, query, where.values, tables=where.tables)
        )
    return Metrics(
        total=counts.total(),
        published=counts[Status.PUBLISHED],
        failed=counts[Status.FAILED] - superseded,
        in_progress=counts[Status.IN_PROGRESS],
        skipped=counts[Status.SKIPPED],
        rows_inserted=sum(rows for _, _, rows in totals),
        unique_files=unique_files,
        superseded=superseded,
    )


def failure_groups(
    lake: Lake, window: Window, filters: PublishFilters = EVERY_OPERATION
) -> list[FailureGroup]:
    """Returns the failed operations grouped by cause, largest group first, without superseded files."""
    where = _condition(lake, window, without_superseded(lake, window, filters))
    query = f"""select cause, count(*), list(file_number), list(distinct source)
        from part where has_failed and {where.sql} group by cause"""
    causes: dict[str, tuple[int, set[int], set[str]]] = {}
    for cause, count, numbers, keys in trace_cache(lake).operation_results.rows(
        window, query, where.values, tables=where.tables
    ):
        before, files, sources = causes.get(cause, (0, set(), set()))
        causes[cause] = before + count, files.union(numbers), sources.union(keys)
    groups = (
        FailureGroup(cause, count, len(files) - (None in files), sorted(sources - {None}))
        for cause, (count, files, sources) in causes.items()
    )
    return sorted(groups, key=lambda group: (-group.operations, group.cause))


def without_superseded(lake: Lake, window: Window, filters: PublishFilters) -> PublishFilters:
    return replace(filters, without_files=tuple(sorted(superseded_files(lake, since=window.days()[0]))))


def count_operations(lake: Lake, window: Window, filters: PublishFilters) -> int:
    return sum(count for _, count, _ in _totals(lake, window, _condition(lake, window, filters)))


def operation_rows(
    lake: Lake, window: Window, filters: PublishFilters, limit: int | None = None, offset: int = 0
) -> pa.Table:
    """Returns operations, newest first, with the `publish_events` columns and a normalised `outcome`."""
    with _operations(lake, window, filters) as (db, where):
        return _LISTING.page(db, where, limit, offset)


def operation_parts(lake: Lake, window: Window, filters: PublishFilters) -> Iterator[pa.Table]:
    """Yields all the rows of `operation_rows` in batches, from one consistent snapshot."""
    with _operations(lake, window, filters) as (db, where):
        yield from _LISTING.parts(db, where)


def operation_files(lake: Lake, window: Window, filters: PublishFilters) -> list[str]:
    """Returns the keys of the files that have an operation which passes the filters."""
    with _operations(lake, window, filters) as (db, where):
        query = f"select distinct file_key from operations where file_key is not null and {where.sql}"
        keys: list[str] = db.sql(query, params=where.values).to_arrow_table()["file_key"].to_pylist()
        return keys


def publish_choices(lake: Lake, window: Window) -> PublishChoices:
    where = EVERY_OPERATION.within(window)
    query = f"select distinct system, sourcefile, source_level from part where {where.sql}"
    # A page asks this first, and goes on to need both tables.
    with (cache := trace_cache(lake)).following_files():
        seen = cache.operation_results.rows(window, query, where.values, rolled_up=True)
    return PublishChoices(
        sourcefiles=sorted({(system, name) for system, name, _ in seen if system and name}),
        levels=sorted({level for _, _, level in seen if level}),
    )


def _totals(lake: Lake, window: Window, where: SqlCondition) -> list[tuple[str, int, int]]:
    """Returns counts of operations and of published rows. An outcome may come twice."""
    query = f"""select outcome, sum(operations), coalesce(sum(rows_published), 0)
        from part where {where.sql} group by outcome"""
    rolled_up = "file_key" not in where.sql
    return trace_cache(lake).operation_results.rows(
        window, query, where.values, tables=where.tables, rolled_up=rolled_up
    )


def _distinct_numbers(db: DuckDBPyConnection, query: str, values: Mapping[str, object]) -> NDArray[np.uint64]:
    # Sorting is about three times quicker than DuckDB's distinct when nearly all differ.
    numbers = np.sort(db.execute(query, values).fetchnumpy()["file_number"])
    return np.concatenate([numbers[:1], numbers[1:][numbers[1:] != numbers[:-1]]])


def _count_shared(many: NDArray[np.uint64], few: NDArray[np.uint64]) -> int:
    """Counts the numbers that two sorted arrays share."""
    return int(np.count_nonzero(many.take(many.searchsorted(few), mode="clip") == few)) if many.size else 0


def _condition(lake: Lake, window: Window, filters: PublishFilters) -> SqlCondition:
    """Returns the filters' condition, with only those kinds of search that find something."""
    where, search = filters.within(window), filters.search.strip()
    if not search:
        return where
    cache, every = trace_cache(lake), EVERY_OPERATION.within(window)
    query = f"select bool_or({_IN_NAMES}), bool_or({_IS_CAUSE}) from part where {every.sql}"
    found = cache.operation_results.rows(window, query, every.values | {"search": search}, rolled_up=True)
    in_names, is_cause = map(any, zip(*found, strict=True))
    query = f"select 1 from part where file_number = hash($search) and {every.sql} limit 1"
    is_key = cache.operation_results.rows(window, query, every.values | {"search": search})
    # File names take a scan of the file events, so they are tried only if no other name matches.
    tables = {} if in_names else {"named": files_named(lake, search)}
    tests = {
        _IN_NAMES: in_names or not (is_cause or is_key),
        _IS_CAUSE: is_cause,
        "file_key = $search": is_key,
        "file_key in (from named)": tables,
    }
    return SqlCondition(
        f"{where.sql} and ({' or '.join(test for test, finds in tests.items() if finds)})",
        where.values | {"search": search},
        tables,
    )


@contextmanager
def _operations(
    lake: Lake, window: Window, filters: PublishFilters
) -> Iterator[tuple[DuckDBPyConnection, SqlCondition]]:
    where = _condition(lake, window, filters)
    with trace_cache(lake).operations(window.days()[0]) as db:
        for name, table in where.tables.items():
            db.register(name, table)
        yield db, where
