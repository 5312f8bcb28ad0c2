"""What every workload shares: a fresh process, turns with a baseline, and a line of result."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROUNDS = 3
GIB = 2**30


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int
    answer: Any


@dataclass(frozen=True)
class Result:
    workload: str
    measured: str
    target: str
    met: bool


def measure(way: Callable[..., Any], *arguments: Any) -> Measured:
    """Calls a module's function in a new process, which has imported that module before the clock starts."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_timed, way, arguments).result()


def in_turn(*ways: Callable[[], Measured], rounds: int = ROUNDS) -> list[Measured]:
    """The median time and the highest peak of each way, with its last answer."""
    taken = zip(*([way() for way in ways] for _ in range(rounds)), strict=True)
    return [median_of(runs) for runs in taken]


def median_of(runs: Sequence[Measured]) -> Measured:
    seconds = statistics.median(one.seconds for one in runs)
    return Measured(seconds, max(one.peak_bytes for one in runs), runs[-1].answer)


def within(workload: str, ours: Measured, baseline: Measured, most: float) -> Result:
    ratio = ours.seconds / baseline.seconds
    return Result(
        workload, _line(ours, baseline, f"{ratio:.2f}× as long"), f"at most {most:g}×", ratio <= most
    )


def faster(workload: str, ours: Measured, baseline: Measured, least: float) -> Result:
    ratio = baseline.seconds / ours.seconds
    return Result(
        workload, _line(ours, baseline, f"{ratio:.1f}× faster"), f"at least {least:g}×", ratio >= least
    )


def under_2_gib(workload: str, ours: Measured) -> Result:
    measured = f"{ours.peak_bytes / GIB:.2f} GiB, in {ours.seconds:.1f} s"
    return Result(workload, measured, "under 2 GiB", ours.peak_bytes < 2 * GIB)


def peak_bytes(pid: int | str = "self") -> int:
    """Resident memory. Unlike `ru_maxrss`, Linux's high-water mark does not start from the parent's."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def _timed(way: Callable[..., Any], arguments: tuple[Any, ...]) -> Measured:
    start = time.perf_counter()
    answer = way(*arguments)
    return Measured(time.perf_counter() - start, peak_bytes(), answer)


def _line(ours: Measured, baseline: Measured, ratio: str) -> str:
    peak = f"peak {ours.peak_bytes / GIB:.2f} GiB"
    return f"{ratio}: {ours.seconds:.3g} s against {baseline.seconds:.3g} s, {peak}"
