"""The memory that a worker takes to refuse JSON Lines in which each row has a few of many keys."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random

from harness import Result
from peers import DLS, whole_process
from small_files import lake_with

from dls_core.pipeline.worker import SETTLE_SECONDS

_ROWS, _KEYS, _KEYS_EACH = 40_000, 2000, 2


def results(folder: Path) -> Iterator[Result]:
    lake, dice = lake_with(folder / "lake", "sparse", file_type="json"), Random(1)
    rows = [
        {"id": number, **{f"k{key}": dice.randrange(100) for key in dice.sample(range(_KEYS), _KEYS_EACH)}}
        for number in range(_ROWS)
    ]
    path = folder / "lake" / "landing" / "sparse_1.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    time.sleep(SETTLE_SECONDS)
    measured = whole_process(DLS, "worker", "--once", "--json", "--lake", folder / "lake")
    (error,) = lake.file_events.read("error is not null", ["error"])["error"].to_pylist()
    assert "option maps" in error
    size = path.stat().st_size / 10**6
    yield Result(
        f"Sparse JSON Lines of {size:.1f} MB with {_KEYS:,} keys, refused with a message that names `maps`",
        f"{measured.peak_bytes / 10**9:.2f} GB, in {measured.seconds:.1f} s",
        "under 0.5 GB",
        measured.peak_bytes < 5 * 10**8,
    )
