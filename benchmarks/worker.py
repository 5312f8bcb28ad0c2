"""Small CSV files through every zone, with profiles, against a loop that only reads and appends them."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, write_deltalake
from harness import Measured, Result, faster, in_turn, measure, within
from small_files import lake_with, write_orders

from dls_core.config.environment import read_environment
from dls_core.lake.lake import open_lake
from dls_core.pipeline.worker import Worker


def results(folder: Path) -> Iterator[Result]:
    ours, loop, tenfold = in_turn(
        lambda: _by_worker(folder, 1000), lambda: _by_loop(folder, 1000), lambda: _by_worker(folder, 10_000)
    )
    yield faster("Worker, 1,000 files of 200 rows, against reading and appending each", ours, loop, 3)
    yield within("Worker, 10,000 files, against 1,000", tenfold, ours, 12)


def run_worker(lake: Path) -> None:
    # The files are whole already; waiting three seconds to be sure of that is no work.
    Worker(open_lake(lake), settle_seconds=0, processes=read_environment().worker_processes).run_once()


def read_and_append(files: Path, table: Path) -> None:
    for path in sorted(files.iterdir()):
        write_deltalake(table, pl.read_csv(path).to_arrow(), mode="append")


def _by_worker(folder: Path, files: int) -> Measured:
    lake = lake_with(folder / "lake", "orders")
    write_orders(folder / "lake" / "landing", files)
    measured = measure(run_worker, folder / "lake")
    _check(Path(lake.published("shop_orders").url), files)
    assert lake.file_events.read("url is not null", ["step"]).num_rows == 5 * files
    assert lake.profiles.read(columns=["file_key"]).num_rows == 8 * files
    shutil.rmtree(folder / "lake")
    return measured


def _by_loop(folder: Path, files: int) -> Measured:
    (folder / "loop" / "files").mkdir(parents=True)
    write_orders(folder / "loop" / "files", files)
    measured = measure(read_and_append, folder / "loop" / "files", folder / "loop" / "table")
    _check(folder / "loop" / "table", files)
    shutil.rmtree(folder / "loop")
    return measured


def _check(table: Path, files: int) -> None:
    ids = pa.table(DeltaTable(table).scan(["id"]))["id"].cast(pa.int64())
    assert len(ids) == pc.count_distinct(ids).as_py() == pc.max(ids).as_py() + 1 == 200 * files
