"""The files of a window, newest first, and how far each got."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime

import pyarrow as pa

from dls_core.holds.hold import HELD
from dls_core.lake.lake import Lake
from dls_core.lake.markers import WAITING
from dls_core.lake.tables.rows import Step
from dls_core.trace.cache.tables import FULL_URLS, STEPS
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.filters import NO_FILTERS, Filters
from dls_core.trace.listing import Listing
from dls_core.trace.window import Window


@dataclass(frozen=True, slots=True)
class TracedFile:
    file_key: str
    system: str | None
    sourcefile: str | None
    file_name: str | None
    file_type: str | None
    size_bytes: int | None
    detected_at: datetime
    moved_at: datetime
    # The furthest step that it reached.
    last_seen_on: Step | None
    error: str | None
    landing_url: str | None
    landing_at: datetime | None
    raw_url: str | None
    raw_at: datetime | None
    trusted_url: str | None
    trusted_at: datetime | None
    profile_url: str | None
    profile_at: datetime | None
    published_url: str | None
    published_at: datetime | None

    @property
    def is_held(self) -> bool:
        return (self.error or "").startswith(HELD)

    @property
    def awaits_marker(self) -> bool:
        return (self.error or "").startswith(WAITING)


@dataclass(frozen=True)
class FilePage:
    files: list[TracedFile]
    # The number of files on all pages.
    total: int


@dataclass(frozen=True)
class Choices:
    """The values to offer in filters: those that are configured, and those found in the window."""

    # Pairs of system and source file.
    sourcefiles: list[tuple[str, str]]
    file_types: list[str]


COLUMNS = tuple(field.name for field in fields(TracedFile))


def file_page(
    lake: Lake, window: Window, filters: Filters = NO_FILTERS, limit: int = 50, offset: int = 0
) -> FilePage:
    rows = file_rows(lake, window, filters, limit, offset)
    return FilePage(traced_files(rows), count_files(lake, window, filters))


def find_file(lake: Lake, file_key: str) -> TracedFile | None:
    """Returns the file with this key, however old it is, or None."""
    with trace_cache(lake).files_among(pa.table({"file_key": [file_key]})) as db:
        query = (
            f"select {_selected(COLUMNS, {})} from among where file_key = $key order by reached desc limit 1"
        )
        rows = db.sql(query, params={"key": file_key}).to_arrow_table()
    return next(iter(traced_files(rows)), None)


def count_files(lake: Lake, window: Window, filters: Filters = NO_FILTERS) -> int:
    return sum(count_by_steps(lake, window, filters).values())


def count_by_steps(lake: Lake, window: Window, filters: Filters) -> Counter[int]:
    """Counts files by `reached`, which has a bit for each step."""
    where, counts = filters.within(window), Counter[int]()
    query = f"select reached, sum(files) from part where {where.sql} group by 1"
    results = trace_cache(lake).file_results
    for reached, files in results.rows(window, query, where.values, rolled_up=filters.fit_rollup):
        counts[reached] += files
    return counts


def file_rows(lake: Lake, window: Window, filters: Filters, limit: int, offset: int = 0) -> pa.Table:
    """Returns one page of the filtered files, newest first, with the fields of `TracedFile`."""
    with trace_cache(lake).files(window) as db:
        return file_listing().page(db, filters.within(window), limit, offset)


def file_parts(lake: Lake, window: Window, filters: Filters) -> Iterator[pa.Table]:
    """Yields all the rows of `file_rows` in batches, from one consistent snapshot."""
    with trace_cache(lake).files(window) as db:
        yield from file_listing().parts(db, filters.within(window))


def all_files(
    lake: Lake, window: Window, filters: Filters = NO_FILTERS, columns: Sequence[str] = COLUMNS
) -> pa.Table:
    """Returns the given `TracedFile` columns for every file that passes the filters."""
    with trace_cache(lake).files(window) as db:
        return file_listing(columns).page(db, filters.within(window), None)


def filter_choices(lake: Lake, window: Window) -> Choices:
    where = NO_FILTERS.within(window)
    query = f"select distinct system, sourcefile, file_type from part where {where.sql}"
    # A page asks this first, and goes on to need both tables.
    with (cache := trace_cache(lake)).following_operations():
        seen = cache.file_results.rows(window, query, where.values, rolled_up=True)
    seen += [(source.system, source.name, source.file_type.value) for source in lake.sourcefiles()]
    return Choices(
        sourcefiles=sorted({(system, name) for system, name, _ in seen if system and name}),
        file_types=sorted({file_type for _, _, file_type in seen if file_type}),
    )


def file_listing(columns: Sequence[str] = COLUMNS, table: str = "files") -> Listing:
    """Returns a newest-first listing of the given `TracedFile` columns."""
    return Listing(
        table, _selected(columns, FULL_URLS if table == "files" else {}), "detected_at", "file_key"
    )


def _selected(columns: Sequence[str], items: Mapping[str, str]) -> str:
    items = {**items, "last_seen_on": f"{[step.value for step in STEPS]}[furthest + 1] as last_seen_on"}
    return ", ".join(items.get(column, column) for column in columns)


def traced_files(rows: pa.Table) -> list[TracedFile]:
    return [
        TracedFile(**row | {"last_seen_on": row["last_seen_on"] and Step(row["last_seen_on"])})
        for row in rows.to_pylist()
    ]
