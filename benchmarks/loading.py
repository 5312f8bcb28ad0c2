"""Whole processes that load CSV files into Delta: `dls worker --once` against dlt."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable
from harness import Measured, Result, in_turn, within
from order_tables import FLAT_TYPES, ROWS, write_flat
from peers import DLS, peer_python, whole_process
from small_files import ORDER_TYPES, lake_with, put_contract, write_orders

from dls_core.pipeline.worker import SETTLE_SECONDS

_FILES, _ROWS_EACH = 1000, 200


def results(folder: Path) -> Iterator[Result]:
    dlt = peer_python("dlt")
    small, large = folder / "small", folder / "large"
    small.mkdir()
    large.mkdir()
    write_orders(small, _FILES)
    write_flat(large / "orders_1.csv")

    rows = _FILES * _ROWS_EACH
    plain, typed, peer = in_turn(
        partial(_by_worker, folder, small, rows, None),
        partial(_by_worker, folder, small, rows, ORDER_TYPES),
        partial(_by_dlt, folder, small, rows, dlt),
    )
    yield within("1,000 CSV files of 200 rows, whole process, against dlt", plain, peer, 1)
    yield within("The same under a contract", typed, peer, 1.2)

    typed, peer = in_turn(
        partial(_by_worker, folder, large, ROWS, FLAT_TYPES), partial(_by_dlt, folder, large, ROWS, dlt)
    )
    yield within(
        "One CSV file of 2,000,000 rows under a contract, whole process, against dlt", typed, peer, 1.2
    )


def _by_worker(folder: Path, files: Path, rows: int, types: Mapping[str, str] | None) -> Measured:
    lake = lake_with(folder / "lake", "orders")
    if types:
        put_contract(lake, "orders", types)
    shutil.copytree(files, folder / "lake" / "landing", dirs_exist_ok=True)
    settle()
    measured = whole_process(DLS, "worker", "--once", "--json", "--lake", folder / "lake")
    check_ids(Path(lake.published("shop_orders").url), rows)
    delivered, columns = len(list(files.iterdir())), len(types or ORDER_TYPES)
    assert lake.file_events.read("url is not null", ["step"]).num_rows == 5 * delivered
    assert lake.profiles.read(columns=["file_key"]).num_rows == columns * delivered
    shutil.rmtree(folder / "lake")
    return measured


def _by_dlt(folder: Path, files: Path, rows: int, python: Path) -> Measured:
    settle()
    measured = whole_process(python, Path(__file__).with_name("with_dlt.py"), files, folder / "dlt")
    check_ids(folder / "dlt" / "lake" / "shop" / "orders", rows)
    shutil.rmtree(folder / "dlt")
    return measured


def settle() -> None:
    """The worker waits for a file that has just changed, and neither side should pay for earlier writes."""
    os.sync()
    time.sleep(SETTLE_SECONDS)


def check_ids(table: Path, rows: int) -> None:
    ids = pa.table(DeltaTable(table).scan(["id"]))["id"].cast(pa.int64())
    assert len(ids) == pc.count_distinct(ids).as_py() == pc.max(ids).as_py() + 1 == rows
