"""DLS Trace and Publisher Trace on a million files, against reading the table into pandas at each rerun."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import console_baseline
from busy_lake import add_batch, busy_lake
from console_page import open_page, shown_on
from console_visitors import ten_visitors
from harness import ROUNDS, Measured, Result, faster, measure, median_of, peak_bytes, under_2_gib, within

from dls_core.lake.lake import open_lake

_PAGES = {"trace": "DLS Trace", "publishes": "Publisher Trace"}


@dataclass(frozen=True)
class Step:
    name: str
    system: str = ""
    search: str = ""
    after_commit: bool = False


_STEPS = (
    Step("first load"),
    Step("rerun after choosing a system", system="system_7"),
    Step("rerun after a search", search="feed_12"),
    Step("rerun after a new commit", after_commit=True),
)


def results(folder: Path) -> Iterator[Result]:
    lake = busy_lake(folder)
    for page, title in _PAGES.items():
        ours, baseline = [], []
        for _ in range(ROUNDS):
            version = lake.file_events.version()
            ours.append(measure(by_page, folder, page).answer)
            baseline.append(measure(by_pandas, folder, page, version).answer)
            for one, other in zip(ours[-1], baseline[-1], strict=True):
                assert one.answer == other.answer, (title, one.answer, other.answer)
        for number, step in enumerate(_STEPS):
            sides = [median_of([steps[number] for steps in rounds]) for rounds in (ours, baseline)]
            workload = f"{title}, 1,000,000 files, {step.name}"
            yield faster(workload, *sides, 10) if number else within(workload, *sides, 2)
    yield under_2_gib("Console, ten visitors at once on both pages", ten_visitors(lake))


def by_page(folder: Path, page: str) -> list[Measured]:
    app, lake, taken = open_page(folder, page), open_lake(folder), []
    for step in _STEPS:
        if step.after_commit:
            add_batch(lake)
        if taken:
            app.multiselect("url_system").set_value([step.system] if step.system else [])
            app.text_input("url_search").set_value(step.search)
        start = time.perf_counter()
        app.run()
        taken.append(Measured(time.perf_counter() - start, peak_bytes(), shown_on(app, page)))
    return taken


def by_pandas(folder: Path, page: str, version: int) -> list[Measured]:
    """From the versions that the page saw. The two tables always have the same."""
    taken = []
    for step in _STEPS:
        start = time.perf_counter()
        shown = getattr(console_baseline, page)(folder, version + step.after_commit, step.system, step.search)
        taken.append(Measured(time.perf_counter() - start, peak_bytes(), shown))
    return taken
