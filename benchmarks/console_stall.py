"""A rerun on a real server while another visitor loads a cold 30-day window, against the same rerun alone."""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from busy_lake import busy_lake
from console_visitors import run_page, serving, session_on
from harness import ROUNDS, Measured, Result, median_of, peak_bytes, within

from dls_core.lake.lake import Lake

_PAGES = {"trace": "DLS Trace", "publishes": "Publisher Trace"}
_RERUNS = 15


def results(folder: Path) -> Iterator[Result]:
    lake = busy_lake(folder)
    for page, title in _PAGES.items():
        beside, alone = map(median_of, zip(*(_reruns(lake, page) for _ in range(ROUNDS)), strict=True))
        yield within(f"{title}, rerun during another visitor's cold load, against alone", beside, alone, 3)


def _reruns(lake: Lake, page: str) -> tuple[Measured, Measured]:
    """The mean rerun of a 24-hour window, during the load and before it. A median would hide a long stall."""
    with serving(lake) as (server, port), session_on(port) as ours, session_on(port) as theirs:

        def rerun() -> float:
            start = time.perf_counter()
            run_page(ours, page, "window=24h")
            return time.perf_counter() - start

        rerun()
        alone, beside = [rerun() for _ in range(_RERUNS)], []
        with ThreadPoolExecutor(1) as other:
            loading = other.submit(run_page, theirs, page, "window=30d")
            while not loading.done():
                beside.append(rerun())
            loading.result()
        peak = peak_bytes(server.pid)
    return Measured(statistics.mean(beside), peak, None), Measured(statistics.mean(alone), peak, None)
