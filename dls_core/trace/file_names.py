"""Looking up the file names of publish operations, which only the file events record."""

from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.lake.sql import one_of
from dls_core.lake.tables.delta import stream
from dls_core.trace.cache.trace_cache import trace_cache


def with_file_names(lake: Lake, operations: pa.Table) -> pa.Table:
    """Adds `file_name` to rows of `publish_events`."""
    keys = operations["file_key"].cast(pa.string()).drop_null().unique()
    names = pa.table({"file_key": keys[:0], "file_name": keys[:0]})
    # Most files are published on the day that they come, so the whole history is searched only for the rest.
    days = set(operations["day"].drop_null().unique().to_pylist())
    for some in (days, {day - timedelta(days=1) for day in days} - days):
        if len(keys) and some:
            with lake.file_events.latest() as table:
                events = stream(table, names.column_names, f"{one_of('day', some)} and file_name is not null")
                found = (batch.filter(pc.is_in(batch["file_key"], keys)) for batch in events)
                names = pa.concat_tables(
                    [names, pa.Table.from_batches(found, events.schema).cast(names.schema)]
                )
            keys = keys.filter(pc.invert(pc.is_in(keys, names["file_key"].combine_chunks())))
    if len(keys):
        names = pa.concat_tables([names, _names_of(lake, pa.table({"file_key": keys})).cast(names.schema)])
    positions = pc.index_in(operations["file_key"], names["file_key"].combine_chunks())
    return operations.append_column("file_name", names["file_name"].take(positions))


def files_named(lake: Lake, text: str) -> pa.Table:
    """Returns the keys of the files with `text` in their name, of any age since any may be restarted."""
    return _files_named(lake, text, lake.file_events.version())


@cached_per_lake(8)
def _files_named(lake: Lake, text: str, _version: int) -> pa.Table:
    with lake.file_events.latest() as table:
        events = stream(table, ["file_key", "file_name"], "file_name is not null")
        found = [
            batch["file_key"]
            .filter(pc.match_substring(batch["file_name"].cast(pa.string()), text, ignore_case=True))
            .cast(pa.string())
            for batch in events
        ]
    return pa.table({"file_key": pa.chunked_array(found, pa.string()).unique()})


def _names_of(lake: Lake, asked: pa.Table) -> pa.Table:
    with trace_cache(lake).files_among(asked) as db:
        return db.sql("select file_key, file_name from among where file_name is not null").to_arrow_table()
