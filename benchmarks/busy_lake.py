"""The trace of a lake that took a million files from 2,000 source files in 30 days, without the files."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
from deltalake import write_deltalake

from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.lake import Lake, create_lake

FILES = 1_000_000
SOURCEFILES = 2000
SYSTEMS = 40
# An hour short of 30 days, so that no file leaves the window during a run.
_SPAN = timedelta(days=30, hours=-1)
_SEED = 7

# Of a hundred files, about one fails to publish, and of a thousand one is skipped.
_FILES = f"""
    create table files as
    select number, md5('file {_SEED} ' || number)::uuid::varchar as file_key,
        hash(number, {_SEED}) % {SOURCEFILES} as feed, hash(number, {_SEED}, 1) % 1000 as luck,
        'system_' || feed % {SYSTEMS} as system, 'feed_' || feed as sourcefile,
        sourcefile || '_' || number || '.csv' as file_name,
        $start::timestamptz + to_microseconds((number - $first) * $apart) as detected_at,
        case when luck < 11 then 'failed' when luck < 12 then 'skipped' else 'published' end as outcome,
        if(outcome = 'failed', 'Row ' || number % 200 || ' of column amount is no number.', null) as error
    from range($first, $first + $count) numbers(number)"""
FILE_EVENTS = """
    select file_key, system, sourcefile, file_name, 'csv' as file_type, 9000 + luck as size_bytes,
        detected_at, detected_at::date as day, step,
        case when turn = 0 then concat_ws('/', '/lake', step, system, file_name)
             when turn < 4 then concat_ws('/', '/lake', step, system, sourcefile, day, file_key, file_name)
             when outcome = 'published' then '/lake/published/' || system || '_' || sourcefile end as url,
        if(turn = 4, error, null) as error, detected_at + to_milliseconds(turn) as event_at
    from files, (values (0, 'landing'), (1, 'raw'), (2, 'trusted'), (3, 'profile'), (4, 'published'))
        steps(turn, step)
    order by number // 100, turn, number"""
_PUBLISH_EVENTS = """
    select md5(file_key)::uuid::varchar as publish_id, file_key, system, sourcefile, '$' as source_level,
        system || '_' || sourcefile as target_table, 'append' as target_method, 'lists' as normalization,
        if(turn = 0, 'started', outcome) as status,
        if(status = 'published', luck, null) as rows_inserted,
        if(status = 'failed' and luck < 10, 'ValueDoesNotFit', null) as error_type,
        if(status = 'failed', error, null) as error, detected_at as started_at, detected_at::date as day,
        detected_at + to_milliseconds(3 + turn) as event_at
    from files, range(2) turns(turn)
    order by number // 100, turn, number"""


def busy_lake(folder: Path) -> Lake:
    lake = create_lake(folder)
    sourcefiles = [
        SourceFile.model_validate(
            {
                "system": f"system_{feed % SYSTEMS}",
                "name": f"feed_{feed}",
                "pattern": f"system_{feed % SYSTEMS}/feed_{feed}_*",
                "file_type": "csv",
                "expected_per_day": 15,
            }
        )
        for feed in range(SOURCEFILES)
    ]
    lake.catalog.write([Change(Kind.SOURCEFILE, one.key, one) for one in sourcefiles], "bench")
    with _files(0, FILES, lake.clock() - _SPAN, _SPAN / FILES) as db:
        _commit(lake, db)
    return lake


def add_history(lake: Lake, times: int) -> None:
    """Adds `times` as many files before the lake's own, with the same source files and at the same rate."""
    start = lake.clock() - _SPAN
    for number in range(1, times + 1):
        with _files(-FILES * number, FILES, start - _SPAN * number, _SPAN / FILES) as db:
            _commit(lake, db)


def add_batch(lake: Lake) -> None:
    """A hundred more files, in one commit to each table, as a worker makes."""
    first = FILES + 100 * lake.file_events.version()
    with _files(first, 100, lake.clock() - timedelta(seconds=1), timedelta(milliseconds=1)) as db:
        _commit(lake, db)


@contextmanager
def _files(first: int, count: int, start: datetime, apart: timedelta) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect() as db:
        db.execute("set timezone = 'UTC'; set enable_progress_bar = false")
        microseconds = apart // timedelta(microseconds=1)
        db.execute(_FILES, {"first": first, "count": count, "start": start, "apart": microseconds})
        yield db


def _commit(lake: Lake, db: duckdb.DuckDBPyConnection) -> None:
    for table, query in ((lake.file_events, FILE_EVENTS), (lake.publish_events, _PUBLISH_EVENTS)):
        write_deltalake(
            table.folder.url, db.sql(query).to_arrow_reader(100_000).cast(table.schema), mode="append"
        )
