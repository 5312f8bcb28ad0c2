"""DLS Trace on another pipeline's table of a million files, which that pipeline updates in place."""

import statistics
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
from busy_lake import FILES, SOURCEFILES, SYSTEMS
from console_baseline import Shown
from console_page import open_page, shown_on
from deltalake import DeltaTable, write_deltalake
from harness import Measured, Result, faster, measure, peak_bytes

from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.clock import utc_now
from dls_core.lake.external.mapping import External
from dls_core.lake.lake import SETTINGS_NAME, create_lake

_COMMITS, _BATCH = 7, 100
# An hour short of 30 days, so that no file leaves the window during a run.
_SPAN = timedelta(days=30, hours=-1)
_COLUMNS = {
    "file_key": "FileKey",
    "system": "SourceSystem",
    "sourcefile": "SourceFile",
    "detected_at": "DetectedUtc",
    "error": "LastError",
}
_ZONES = {"landing": "LandingUrl", "raw": "RawUrl", "trusted": "TrustedUrl", "published": "PublishedUrl"}
# The files from $done on have only reached Raw Archive. Of a hundred others, one fails to publish.
_ROWS = f"""
    select md5('file ' || number) as FileKey, 'system_' || feed % {SYSTEMS} as SourceSystem,
        'feed_' || feed as SourceFile,
        $start::timestamptz + to_microseconds(
            least(number, {FILES}) * {_SPAN / FILES // timedelta(microseconds=1)} + number) as DetectedUtc,
        if(number < $done and hash(number, 1) % 100 = 0, 'A value is no number.', null) as LastError,
        concat_ws('/', 's3://landing', SourceSystem, SourceFile || '_' || number || '.csv') as LandingUrl,
        replace(LandingUrl, 'landing', 'raw') as RawUrl,
        if(number < $done, replace(LandingUrl, 'landing', 'trusted'), null) as TrustedUrl,
        if(number < $done and LastError is null, 's3://published/' || SourceFile, null) as PublishedUrl
    from (select number, hash(number) % {SOURCEFILES} as feed from range($first, $end) numbers(number))"""


def results(folder: Path) -> Iterator[Result]:
    start = utc_now() - _SPAN - timedelta(minutes=1)
    for day in range(30):
        rows = _rows(start, FILES * day // 30, FILES * (day + 1) // 30, done=FILES - _BATCH)
        write_deltalake(folder / "theirs", rows, mode="append")
    _connect(folder)
    ours = measure(by_page, folder, start).answer
    baseline = measure(by_pandas, folder, DeltaTable(folder / "theirs").version()).answer
    for one, other in zip(ours, baseline, strict=True):
        assert one.answer == other.answer, (one.answer, other.answer)
    workload = "DLS Trace on an external table of 1,000,000 files, rerun after a merge into it"
    yield faster(workload, _median(ours), _median(baseline), 5)


def by_page(folder: Path, start: datetime) -> list[Measured]:
    app, taken = open_page(folder / "lake", "trace"), []
    app.run()
    for commit in range(_COMMITS):
        _merge(folder / "theirs", start, done=FILES + commit * _BATCH)
        began = time.perf_counter()
        app.run()
        taken.append(Measured(time.perf_counter() - began, peak_bytes(), shown_on(app, "trace")))
    return taken


def by_pandas(folder: Path, last_version: int) -> list[Measured]:
    taken = []
    for version in range(last_version - _COMMITS + 1, last_version + 1):
        began = time.perf_counter()
        files = DeltaTable(folder / "theirs", version).to_pandas()
        files = files[files["DetectedUtc"] >= pd.Timestamp.now("UTC") - pd.Timedelta(days=30)]
        shown = Shown(
            len(files[["SourceSystem", "SourceFile"]].drop_duplicates()),
            files[[*_ZONES.values()]].count().tolist(),
            files.groupby(files["DetectedUtc"].dt.floor("D")).size().tolist(),
            len(files),
            files.nlargest(50, "DetectedUtc")["FileKey"].tolist(),
        )
        taken.append(Measured(time.perf_counter() - began, peak_bytes(), shown))
    return taken


def _merge(table: Path, start: datetime, done: int) -> None:
    """The hundred files that were on their way get to their end, and a hundred more arrive."""
    rows = _rows(start, done - _BATCH, done + _BATCH, done)
    merge = DeltaTable(table).merge(rows, 'old."FileKey" = new."FileKey"', "new", "old")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()


def _rows(start: datetime, first: int, end: int, done: int) -> pa.Table:
    with duckdb.connect() as db:
        db.execute("set timezone = 'UTC'")
        values = {"start": start, "first": first, "end": end, "done": done}
        return db.sql(_ROWS, params=values).to_arrow_table()


def _connect(folder: Path) -> None:
    described = {"file_type": "csv", "expected_per_day": 15}
    sourcefiles = [
        SourceFile.model_validate(
            described | {"system": f"system_{n % SYSTEMS}", "name": f"feed_{n}", "pattern": f"feed_{n}_*"}
        )
        for n in range(SOURCEFILES)
    ]
    files = {"table": str(folder / "theirs"), "columns": _COLUMNS, "zones": _ZONES}
    changes = [Change(Kind.SOURCEFILE, one.key, one) for one in sourcefiles]
    changes.append(Change(Kind.EXTERNAL, SETTINGS_NAME, External.model_validate({"files": files})))
    create_lake(folder / "lake").catalog.write(changes, "bench")


def _median(runs: list[Measured]) -> Measured:
    return Measured(statistics.median(one.seconds for one in runs), max(one.peak_bytes for one in runs), None)
