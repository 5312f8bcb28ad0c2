"""The bytes that merging one row writes, in a table of 2,000,000 rows and in one of ten times as many."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from harness import GIB, Measured, Result, measure
from pyarrow import parquet

from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.lake import create_lake, open_lake
from dls_core.pipeline.worker import Worker

ROWS = 2_000_000
# Equal rows differ a little in size, since each delivery has another key.
_SAME_SIZE = 1.001


def results(folder: Path) -> Iterator[Result]:
    table, written, merged = _one_row_into(folder / "lake", deliveries=1)
    yield Result(
        "Merging one row into 2,000,000",
        f"writes {written / 1e6:.3f} MB of {table / 1e6:.0f} MB, {_cost(merged)}",
        "at most a tenth",
        written <= table / 10,
    )
    table, tenfold, merged = _one_row_into(folder / "lake", deliveries=10)
    yield Result(
        "Merging one row into 20,000,000",
        f"writes {tenfold / 1e6:.3f} MB of {table / 1e6:.0f} MB, {_cost(merged)}",
        "no more than into 2,000,000, within 0.1%",
        tenfold <= written * _SAME_SIZE,
    )


def run_worker(lake: Path) -> None:
    Worker(open_lake(lake), settle_seconds=0).run_once()


def _one_row_into(folder: Path, deliveries: int) -> tuple[int, int, Measured]:
    """Returns the table's bytes, those that the merge adds to its folder, and the worker's run."""
    described = {"system": "shop", "name": "orders", "pattern": "orders_*", "file_type": "parquet"}
    target = {"method": "merge", "keys": ["id"]}
    orders = SourceFile.model_validate(
        described | {"expected_per_day": 0, "profile": False, "target": target}
    )
    create_lake(folder).catalog.write([Change(Kind.SOURCEFILE, orders.key, orders)], "bench")
    for number in range(deliveries):
        _deliver(folder, number, np.arange(number * ROWS, (number + 1) * ROWS), "new")
        measure(run_worker, folder)
    table = folder / "published" / orders.table
    before = _sizes(table)

    _deliver(folder, deliveries, np.array([ROWS // 2]), "paid")
    merged = measure(run_worker, folder)

    rows = pl.scan_delta(str(table))
    assert rows.select(pl.len()).collect().item() == deliveries * ROWS
    assert rows.filter(status="paid").select("id").collect()["id"].to_list() == [ROWS // 2]
    written = sum(size for path, size in _sizes(table).items() if path not in before)
    shutil.rmtree(folder)
    return sum(before.values()), written, merged


def _deliver(lake: Path, number: int, ids: np.ndarray, status: str) -> None:
    dice, count = np.random.default_rng(number), len(ids)
    rows = {
        "id": ids,
        "customer": dice.integers(10**5, size=count),
        "status": pa.repeat(status, count),
        "amount": dice.integers(10**5, size=count) / 100,
        "items": dice.integers(20, size=count),
    }
    parquet.write_table(pa.table(rows), lake / "landing" / f"orders_{number:02}.parquet")


def _sizes(table: Path) -> dict[Path, int]:
    return {path: path.stat().st_size for path in table.rglob("*") if path.is_file()}


def _cost(merged: Measured) -> str:
    return f"in {merged.seconds:.1f} s, peak {merged.peak_bytes / GIB:.2f} GiB"
