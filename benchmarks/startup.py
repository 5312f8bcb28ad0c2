"""`dls worker --once` with nothing to do and `dls funnel`, as whole processes, against the last release."""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Measured, Result, in_turn, within
from peers import PROJECT, released_code, whole_process
from small_files import write_orders

from dls_core.pipeline.worker import SETTLE_SECONDS

_FILES, _ROUNDS = 20, 7
_CATALOG = (
    "sourcefiles: [{system: shop, name: orders, pattern: 'orders_*', file_type: csv, expected_per_day: 0}]"
)


def results(folder: Path) -> Iterator[Result]:
    (folder / "lake.yaml").write_text(_CATALOG)
    sides = [partial(_dls, PROJECT, folder / "ours"), partial(_dls, released_code(), folder / "released")]
    for dls, lake in zip(sides, ("ours", "released"), strict=True):
        dls("init")
        dls("apply", str(folder / "lake.yaml"))
        write_orders(folder / lake / "landing", _FILES)
        time.sleep(SETTLE_SECONDS)
        assert dls("worker", "--once").answer == {"files": _FILES}

    ours, released = in_turn(*(partial(dls, "worker", "--once") for dls in sides), rounds=_ROUNDS)
    assert ours.answer == released.answer == {"files": 0}
    yield within("`dls worker --once` with nothing to do, against the last release", ours, released, 0.5)

    ours, released = in_turn(*(partial(dls, "funnel") for dls in sides), rounds=_ROUNDS)
    counts = [[box["count"] for box in one.answer[1:]] for one in (ours, released)]
    assert counts[0] == counts[1] == [_FILES] * 4
    yield within("`dls funnel`, against the last release", ours, released, 0.5)


def _dls(code: Path, lake: Path, *words: str) -> Measured:
    # -P keeps the current folder's code off the path.
    python = "env", f"PYTHONPATH={code}", sys.executable, "-P"
    return whole_process(*python, "-m", "dls_core", *words, "--json", "--lake", lake)
