"""2 GB files: CSV through a worker while small ones keep arriving; a zip and fixed-width text, read alone."""

import os
import resource
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from harness import GIB, Measured, Result, measure, peak_bytes, under_2_gib
from small_files import lake_with

from dls_core.formats.reading import read_file
from dls_core.lake.catalog.read_options import ReadOptions
from dls_core.lake.lake import Lake
from dls_core.lake.tables.delta import stream

ROWS = 18_000_000
_SELECT = f"""
    select range as id, hash(range) % 200000 as customer,
           lpad((hash(range + 1) % 99999)::text, 5, '0') as zip,
           ['new', 'paid', 'sent'][(hash(range + 2) % 3)::int + 1] as status,
           hash(range + 3) % 100000 / 100 as amount, timestamp '2026-01-01' + to_seconds(range) as placed,
           'u' || hash(range) % 500000 || '@example.com' as email, md5(range::text) as token,
           date '2026-01-01' + (range % 365)::int as due, range % 3 = 0 as gift
    from range({ROWS})"""
_LONGEST_WAIT_SECONDS = 30
_PARTS = 8
_FIXED_WIDTH = ReadOptions(
    widths=(10, 20, 5, 6, 12, 10, 36),
    columns=("id", "name", "zip", "status", "cents", "due", "token"),
    trailer=r"T(?P<count>\d{10})(?P<cents>\d{15})",
)


def results(folder: Path) -> Iterator[Result]:
    yield archive(folder)
    yield from _through_a_worker(folder)
    yield _fixed_width(folder)


def archive(folder: Path) -> Result:
    path, part, size = folder / "large.zip", folder / "part.csv", 0
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as written:
        for number in range(_PARTS):
            rows = f"range({ROWS * number // _PARTS}, {ROWS * (number + 1) // _PARTS})"
            duckdb.sql(_SELECT.replace(f"range({ROWS})", rows)).write_csv(str(part))
            size += part.stat().st_size
            written.write(part, f"large_{number}.csv")
    part.unlink()
    assert size >= 2 * 10**9
    measured = measure(_read_ids, path)
    assert measured.answer == ROWS * (ROWS - 1) // 2
    return Result(
        f"A zip of {_PARTS} CSV parts, {size / 10**9:.1f} GB unpacked, through the reader",
        f"{measured.peak_bytes / GIB:.2f} GiB, in {measured.seconds:.1f} s",
        "under 1 GiB",
        measured.peak_bytes < GIB,
    )


def _read_ids(path: Path) -> int:
    with TemporaryDirectory(dir=path.parent) as scratch:
        (level,) = read_file(path, Path(scratch)).levels
        return sum(pc.sum(chunk.cast(pa.int64())).as_py() for chunk in level.column("id")())


def _through_a_worker(folder: Path) -> Iterator[Result]:
    lake = lake_with(folder / "lake", "large", "small")
    large = Path(lake.store.url("landing/large_1.csv"))
    duckdb.sql(_SELECT).write_csv(str(large))
    size = large.stat().st_size
    assert size >= 2 * 10**9
    command = [sys.executable, "-m", "dls_core", "worker", "--lake", lake.store.url()]
    # Arrow's allocator reserves 1 GiB at once, which the cap would count whether it is used or not.
    with subprocess.Popen(command, env=os.environ | {"MIMALLOC_ARENA_RESERVE": "64MiB"}) as worker:
        try:
            resource.prlimit(worker.pid, resource.RLIMIT_DATA, (2 * GIB, 2 * GIB))
            start, small = time.perf_counter(), 0
            while "large_1.csv" not in _published(lake) or len(_published(lake)) <= small:
                assert worker.poll() is None, "The worker died"
                assert not lake.file_events.read("error is not null", ["error"]), "A file failed"
                if "large_1.csv" not in _published(lake):
                    small += 1
                    lake.store.write(f"landing/small_{small}.csv", f"id\n{small}\n".encode())
                time.sleep(3)
            measured = Measured(time.perf_counter() - start, peak_bytes(worker.pid), None)
        finally:
            worker.kill()
    with lake.published("shop_large").latest() as table:
        total = sum(pc.sum(batch["id"].cast(pa.int64())).as_py() for batch in stream(table, ["id"]))
    assert total == ROWS * (ROWS - 1) // 2
    yield under_2_gib(f"A CSV file of {size / 10**9:.1f} GB, from Landing to Published", measured)
    longest = max(seconds for name, seconds in _published(lake).items() if name.startswith("small"))
    waited = f"the slowest of {small} took {longest:.1f} s from detection"
    yield Result(
        "Small files behind it", waited, f"within {_LONGEST_WAIT_SECONDS} s", longest < _LONGEST_WAIT_SECONDS
    )


def _fixed_width(folder: Path) -> Result:
    path, lines, repeats = folder / "fixed_width.txt", 200_000, 100
    block = "".join(
        f"{n:010}{('Ann Lee', 'Åsa Öberg', 'Bo')[n % 3]:20}{n % 99_999:05}{('new', 'paid')[n % 2]:6}"
        f"{n:12}2026-01-{n % 28 + 1:02}{sha256(str(n).encode()).hexdigest():.36}\n"
        for n in range(lines)
    ).encode()
    with path.open("wb") as file:
        file.writelines([block] * repeats)
        file.write(f"T{lines * repeats:010}{sum(range(lines)) * repeats:015}\n".encode())
    read = measure(_read_fixed_width, path)
    assert read.answer == lines * repeats
    return Result(
        f"Reading {path.stat().st_size / 10**9:.1f} GB of fixed-width text, and checking its trailer",
        f"{read.peak_bytes / GIB:.2f} GiB, in {read.seconds:.1f} s",
        "under 1 GiB",
        read.peak_bytes < GIB,
    )


def _read_fixed_width(path: Path) -> int:
    parsed = read_file(path, path.parent, options=_FIXED_WIDTH)
    assert not parsed.doubts
    return parsed.records


def _published(lake: Lake) -> dict[str | None, float]:
    events = lake.file_events.rows("step = 'published' and url is not null")
    return {event.file_name: (event.event_at - event.detected_at).total_seconds() for event in events}
