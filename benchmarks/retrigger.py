"""Planning and queueing Load Raw for ten times the files."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

from harness import Result, in_turn, measure, within
from small_files import lake_with

from dls_core.actions.file_actions.load_raw import LOAD_RAW
from dls_core.actions.retrigger import plan_filtered
from dls_core.actions.retrigger_sending import apply_plan
from dls_core.auth.roles import Actor, Role
from dls_core.lake.detection import Feeds
from dls_core.lake.lake import open_lake
from dls_core.pipeline.landing.listing import LandingWatch
from dls_core.trace.filters import NO_FILTERS
from dls_core.trace.window import Window


def results(folder: Path) -> Iterator[Result]:
    for files in (1000, 10_000):
        lake = lake_with(folder / str(files), "orders")
        for number in range(files):
            lake.store.write(f"landing/orders_{number}", b"id\n1\n")
        LandingWatch(lake, 0, 0).take_all(Feeds(lake.sourcefiles(), lake.settings()))
    few, many = in_turn(*(partial(measure, load_raw, folder / str(files)) for files in (1000, 10_000)))
    assert (few.answer, many.answer) == (1000, 10_000)
    yield within("Re-trigger, 10,000 files, against 1,000", many, few, 12)


def load_raw(location: Path) -> int:
    lake = open_lake(location)
    before, now = lake.queue.depth().waiting, lake.clock()
    plan = plan_filtered(lake, LOAD_RAW, Window(now - timedelta(days=1), now), NO_FILTERS)
    apply_plan(lake, Actor("bench", Role.ADMIN), plan)
    return lake.queue.depth().waiting - before
