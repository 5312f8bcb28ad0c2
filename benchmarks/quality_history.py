"""The pages that show runs of monitors, on a lake with ten times the history against one time."""

import logging
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import pyarrow as pa
from console_page import page_on
from deltalake import write_deltalake
from gate import RULES, guard
from harness import ROUNDS, Measured, Result, in_turn, measure, peak_bytes, within
from small_files import lake_with, write_orders

from dls_core.lake.clock import utc_now
from dls_core.lake.lake import open_lake
from dls_core.pipeline.tasks.maintenance import Maintenance
from dls_core.pipeline.worker import Worker
from dls_core.quality.library import monitor_named
from dls_core.quality.runs.run import RunKind
from dls_core.quality.runs.running import evaluate, record

_TABLES = ("orders", "a", "b", "c", "d")
_RUNS_A_DAY = 125
_DAYS_A_COMMIT = 4


def results(folder: Path) -> Iterator[Result]:
    now = utc_now()
    lakes = [_lake_with_history(folder / str(days), days, now) for days in (1000, 100)]
    small = _lake_with_history(folder / "small", _DAYS_A_COMMIT, now)
    rounds = [[measure(tour_twice, lake, small).answer for lake in lakes] for _ in range(ROUNDS)]
    for visit, when in enumerate(["first visit", "after a new run"]):
        tenfold, once = in_turn(*(iter([one[side][visit] for one in rounds]).__next__ for side in (0, 1)))
        assert tenfold.answer == once.answer
        yield within(f"Four pages on 1,000,000 quality results, {when}, against 100,000", tenfold, once, 1.5)


def tour_twice(folder: Path, small: Path) -> list[Measured]:
    """Visits the pages, and again after a run is stored. A visit to a small lake makes their imports."""
    logging.disable(logging.WARNING)
    _tour(small)
    first, lake = _tour(folder), open_lake(folder)
    record(lake, [evaluate(lake, monitor_named(lake, "shop_a"), RunKind.TEST, lake.clock())])
    return [first, _tour(folder)]


def _tour(folder: Path) -> Measured:
    (blocked,) = open_lake(folder).deliveries.rows("landing_path = 'orders_2.csv' and sha256 is not null")
    seconds, shown = 0.0, []
    for page, parameters in [
        ("quality", {}),
        ("quality", {"table": "shop_orders", "tab": "runs"}),
        ("quality", {"table": "shop_orders", "tab": "runs", "file_key": blocked.file_key}),
        ("health", {}),
    ]:
        app = page_on(folder, page)
        app.query_params.update(parameters)
        start = time.perf_counter()
        app.run()
        seconds += time.perf_counter() - start
        assert not app.exception, app.exception
        shown.append(([len(one.value) for one in app.dataframe], len(app.get("plotly_chart"))))
    assert shown[0][0] == [len(_TABLES)] and shown[1][0] == [25] and shown[2][1], shown
    return Measured(seconds, peak_bytes(), shown)


def _lake_with_history(folder: Path, days: int, now: datetime) -> Path:
    """Each table has a good delivery and a blocked one. Its earlier runs are copies of those."""
    lake = lake_with(folder, *_TABLES)
    for name in _TABLES:
        guard(lake, f"shop_{name}")
        (sent := folder / "sent").mkdir(exist_ok=True)
        write_orders(sent, 1)
        good = (sent / "orders_00000.csv").read_text()
        (folder / "landing" / f"{name}_1.csv").write_text(good)
        (folder / "landing" / f"{name}_2.csv").write_text(good.replace("paid", "lost"))
    Worker(lake, settle_seconds=0).run_once()
    order = [(name, "ascending") for name in ("held_back", "monitor", "position")]
    real = lake.quality_results.read().sort_by(order)
    for last in range(days, 0, -_DAYS_A_COMMIT):
        with lake.quality_results.latest() as table:
            write_deltalake(table, _copies(real, now - timedelta(days=last), Random(last)), mode="append")
        Maintenance(lake).compact()
    return folder


def _copies(real: pa.Table, start: datetime, dice: Random) -> pa.Table:
    runs, each = _RUNS_A_DAY * _DAYS_A_COMMIT, len(RULES)
    times = [start + timedelta(days=number / _RUNS_A_DAY) for number in range(runs)]
    chosen = [number % len(_TABLES) + len(_TABLES) * (dice.random() < 0.02) for number in range(runs)]
    rows = real.take([one * each + position for one in chosen for position in range(each)])
    spread = pa.array([number for number in range(runs) for _ in range(each)])
    for name, values in {
        "run_id": [f"{int(at.timestamp() * 1e9):016x}{dice.getrandbits(48):012x}" for at in times],
        "file_key": [f"{dice.getrandbits(128):032x}" for _ in times],
        "file_name": [f"orders_{at:%Y%m%d%H%M%S}.csv" for at in times],
        "sample_at": times,
        "ran_at": times,
    }.items():
        column = pa.array(values, rows[name].type).take(spread)
        rows = rows.set_column(rows.schema.get_field_index(name), name, column)
    return rows
