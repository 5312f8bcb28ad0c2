"""Problem rows in the lake: a Parquet file for each result, in a folder for each day, which expires whole."""

from datetime import UTC, date, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from dls_core.errors import NotFound
from dls_core.lake.lake import Lake
from dls_core.quality.runs import Run

KEPT_DAYS = 14
MOST_ROWS = 1000
_FOLDER = "meta/_problem_rows"


def keep_rows(lake: Lake, run: Run, position: int, rows: pa.Table) -> int:
    sink = pa.BufferOutputStream()
    pq.write_table(rows, sink)
    lake.store.write(_key(run, position), sink.getvalue().to_pybytes())
    return int(rows.num_rows)


def read_kept_rows(lake: Lake, run: Run, position: int) -> pa.Table | None:
    if run.ran_at.astimezone(UTC).date() < _oldest_day(lake):
        return None
    try:
        return pq.ParquetFile(pa.BufferReader(lake.store.read(_key(run, position)))).read()
    except NotFound:
        return None


def expire_kept_rows(lake: Lake) -> None:
    for day in lake.store.folders(_FOLDER):
        if day < _oldest_day(lake).isoformat():
            lake.store.delete(f"{_FOLDER}/{day}")


def _oldest_day(lake: Lake) -> date:
    return (lake.clock().astimezone(UTC) - timedelta(days=KEPT_DAYS)).date()


def _key(run: Run, position: int) -> str:
    return f"{_FOLDER}/{run.ran_at.astimezone(UTC).date()}/{run.run_id}-{position}.parquet"
