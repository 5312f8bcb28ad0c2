"""Looking up the file names of publish operations, which only the file events record."""

from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.lake.sql import one_of
from dls_core.trace.cache.cached_table import is_recent
from dls_core.trace.cache.snapshots import DayFiles
from dls_core.trace.cache.trace_cache import trace_cache

_NAMES = ["file_key", "file_name"]


def with_file_names(lake: Lake, operations: pa.Table) -> pa.Table:
    """Adds `file_name` to rows of `publish_events`."""
    keys = operations["file_key"].cast(pa.string()).drop_null().unique()
    names = pa.table({"file_key": keys[:0], "file_name": keys[:0]})
    # Most files are published on the day that they come, so the whole history is searched only for the rest.
    days = set(operations["day"].drop_null().unique().to_pylist())
    for day in sorted(days, reverse=True) + sorted({day - timedelta(days=1) for day in days} - days):
        if len(keys):
            names = pa.concat_tables([names, _names_on(lake, day, keys).cast(names.schema)])
            keys = keys.filter(pc.invert(pc.is_in(keys, names["file_key"].combine_chunks())))
    if len(keys):
        names = pa.concat_tables([names, _names_of(lake, pa.table({"file_key": keys})).cast(names.schema)])
    positions = pc.index_in(operations["file_key"], names["file_key"].combine_chunks())
    return operations.append_column("file_name", names["file_name"].take(positions))


def files_named(lake: Lake, text: str) -> pa.Table:
    """Returns the keys of the files with `text` in their name, of any age since any may be restarted."""
    events, by_day = trace_cache(lake).file_events, _search_by_day(lake, text)
    with events.latest() as snapshot:
        days = snapshot.files_by_day
    for day, files in days.items():
        if day not in by_day or by_day[day][0] != files:
            read, names = events.read(day, "file_name is not null", _NAMES)
            keys = names["file_key"].filter(pc.match_substring(names["file_name"], text, ignore_case=True))
            by_day[day] = read, keys.drop_null().unique()
    return pa.table({"file_key": pa.chunked_array([by_day[day][1] for day in days], pa.string())})


@cached_per_lake(4)
def _search_by_day(_lake: Lake, _text: str) -> dict[date, tuple[DayFiles, pa.Array]]:
    """Returns what a search has found so far, so that after a commit it reads only the changed days."""
    return {}


def _names_on(lake: Lake, day: date, keys: pa.Array) -> pa.Table:
    cache = trace_cache(lake)
    if not is_recent(day, lake.clock()):
        _, events = cache.file_events.read(day, "file_name is not null", _NAMES)
        return events.filter(pc.is_in(events["file_key"], keys))
    with cache.files_of_days([day]) as db:
        db.register("asked", pa.table({"file_key": keys}))
        query = f"""select file_key, file_name from files semi join asked using (file_key)
            where {one_of("day", [day])} and file_name is not null"""
        return db.sql(query).to_arrow_table()


def _names_of(lake: Lake, asked: pa.Table) -> pa.Table:
    with trace_cache(lake).files_among(asked) as db:
        return db.sql("select file_key, file_name from among where file_name is not null").to_arrow_table()
