"""The CPU time of `dls worker --once` for ten times the source files, each with a table and a file."""

import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import Measured, Result, in_turn, within
from peers import DLS, whole_process
from small_files import lake_with, write_orders

from dls_core.pipeline.worker import SETTLE_SECONDS

_ROWS = 200


def results(folder: Path) -> Iterator[Result]:
    few, more = in_turn(partial(_cpu_time, folder, 50), partial(_cpu_time, folder, 500))
    yield within("500 source files against 50, in CPU time", more, few, 10)
    yield within("5,000 source files against 500, in CPU time", _cpu_time(folder, 5000), more, 10)


def _cpu_time(folder: Path, count: int) -> Measured:
    names = [f"feed{number:04}" for number in range(count)]
    lake, landing = lake_with(folder / "lake", *names), folder / "lake" / "landing"
    write_orders(landing, count, _ROWS)
    for name, path in zip(names, sorted(landing.iterdir()), strict=True):
        path.rename(landing / f"{name}_1.csv")
    time.sleep(SETTLE_SECONDS)
    before = os.times()
    measured = whole_process(DLS, "worker", "--once", "--json", "--lake", folder / "lake")
    after = os.times()
    published = lake.publish_events.rows("status = 'published'")
    assert sorted((one.target_table, one.rows_inserted) for one in published) == [
        (f"shop_{name}", _ROWS) for name in names
    ]
    shutil.rmtree(folder / "lake")
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return replace(measured, seconds=seconds)
