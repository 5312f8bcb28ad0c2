"""Looking up the file names of publish operations, which only the file events record."""

from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.lake import Lake
from dls_core.lake.sql import one_of
from dls_core.lake.tables.delta import stream
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.window import Window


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


def files_named(lake: Lake, window: Window, text: str) -> pa.Table:
    """Returns the keys of files with `text` in their name and a publish operation in the window."""
    cache = trace_cache(lake)
    with cache.operations(window.days()[0]) as db:
        # An operation whose source file or table has the text is found without its file's name.
        query = """select distinct file_key from operations
            where started_at >= $start and started_at < $end and file_key is not null
                and not contains(searchable, lower($text))"""
        values = {"start": window.start, "end": window.end, "text": text}
        asked = db.sql(query, params=values).to_arrow_table()
    # With the window's days in memory, only older files have to be searched for.
    with cache.files(window), cache.files_among(asked) as db:
        query = "select file_key from among where contains(lower(file_name), lower($text))"
        return db.sql(query, params={"text": text}).to_arrow_table()


def _names_of(lake: Lake, asked: pa.Table) -> pa.Table:
    with trace_cache(lake).files_among(asked) as db:
        return db.sql("select file_key, file_name from among where file_name is not null").to_arrow_table()
