"""A 24-hour window on a lake of 300 days, against the same window on a lake of 30."""

import shutil
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from busy_lake import add_history, busy_lake
from console_page import open_page, shown_on
from harness import ROUNDS, Measured, Result, measure, median_of, peak_bytes, under_2_gib, within

from dls_core.lake.lake import open_lake

_PAGES = {"trace": "DLS Trace", "publishes": "Publisher Trace"}
_RERUNS = 9


def results(folder: Path) -> Iterator[Result]:
    young, old = folder / "young", folder / "old"
    now = busy_lake(young).clock()
    shutil.copytree(young, old)
    add_history(open_lake(old), times=9)
    # Fixed ends, so that both lakes give the same answer. A rerun moves them, as time does.
    start = now - timedelta(hours=24)
    for page, title in _PAGES.items():
        rounds = [
            [measure(by_page, lake, page, start).answer for lake in (old, young)] for _ in range(ROUNDS)
        ]
        for number, step in enumerate(("first load", "rerun")):
            ours, baseline = (median_of([sides[side][number] for sides in rounds]) for side in (0, 1))
            assert ours.answer == baseline.answer, (title, ours.answer, baseline.answer)
            yield within(
                f"{title}, 24 hours of 10,000,000 files, {step}, against 1,000,000", ours, baseline, 1.5
            )
        yield under_2_gib(f"{title}, 24 hours of 10,000,000 files", ours)


def by_page(lake: Path, page: str, start: datetime) -> list[Measured]:
    """The first load, and the median rerun."""
    app, taken = open_page(lake, page), []
    for run in range(1 + _RERUNS):
        moved = start + timedelta(seconds=run)
        app.query_params.update(
            {"window": "custom", "from": moved.isoformat(), "to": (moved + timedelta(hours=24)).isoformat()}
        )
        began = time.perf_counter()
        app.run()
        taken.append(Measured(time.perf_counter() - began, peak_bytes(), shown_on(app, page)))
    return [taken[0], median_of(taken[1:])]
