"""Of the files we expected, how many reached each zone?"""

from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import Step
from dls_core.trace.cache.partial_results import as_arrow
from dls_core.trace.cache.tables import STEPS
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.checklist import Task, tasks_by_key
from dls_core.trace.files import count_by_steps
from dls_core.trace.filters import NO_FILTERS, Filters
from dls_core.trace.unresolved import STILL_MOVING, unpublished_states
from dls_core.trace.waiting import waiting_files
from dls_core.trace.window import Window
from dls_core.trace.zones import traced_zones


class Verdict(StrEnum):
    NEUTRAL = "neutral"
    HEALTHY = "healthy"
    LOSS = "loss"
    EMPTY = "empty"
    # Nothing is lost, but files have arrived that no worker is moving, or that wait for their markers.
    WAITING = "waiting"


@dataclass(frozen=True)
class Box:
    # None for Expected.
    step: Step | None
    label: str
    count: int
    verdict: Verdict
    # The shortfall from the previous box, not counting files in progress or left out on purpose.
    missing: int = 0
    # The steps at which files that left the previous zone but never got here were last seen.
    stopped_on: tuple[Step, ...] = ()
    # Withdrawn, skipped or superseded files that reached the previous zone but not this one.
    left_out: int = 0
    # Files that have not got here because they wait for their markers.
    awaiting_marker: int = 0


@dataclass(frozen=True)
class Funnel:
    boxes: list[Box]
    files: int
    on_their_way: int
    # The source files that delivered fewer than expected.
    short: list[Task]
    # Expected files that came before or after the window, and count for a deadline in it.
    outside: int = 0
    withdrawn: int = 0
    skipped: int = 0
    superseded: int = 0
    # Files in Landing that no worker has recorded, and so no box counts.
    unseen: int = 0

    @property
    def idle(self) -> bool:
        """Whether nothing was due and nothing arrived."""
        return not self.files and not self.unseen and not self.boxes[0].count

    @property
    def awaiting_marker(self) -> int:
        """How many of the files on their way wait for their markers."""
        return self.boxes[-1].awaiting_marker

    @property
    def nothing_published(self) -> bool:
        return self.boxes[-1].verdict is Verdict.EMPTY


class _Unpublished(NamedTuple):
    """A count of similar unpublished files that are in progress or left out on purpose."""

    reached: int
    on_purpose: bool
    withdrawn: bool
    superseded: bool
    awaits_marker: bool
    files: int


def funnel(lake: Lake, window: Window, filters: Filters = NO_FILTERS) -> Funnel:
    """Counts a window's files in each zone. Expected uses only the system and source file filters."""
    groups = count_by_steps(lake, window, filters).items()
    has_unpublished = any(not reached & _bit(Step.PUBLISHED) for reached, _ in groups)
    with ThreadPoolExecutor(1) as thread:
        counting = thread.submit(_count_not_missing, lake, window, filters) if has_unpublished else None
        tasks = tasks_by_key(lake, window, filters)
    unpublished = counting.result() if counting else []
    moving, deliberate = ([one for one in unpublished if one.on_purpose is so] for so in (False, True))
    files = sum(count for _, count in groups)
    on_their_way, on_purpose = (sum(one.files for one in some) for some in (moving, deliberate))
    boxes = [Box(None, "Expected", sum(task.expected for task in tasks), Verdict.NEUTRAL)]
    outside = sum(task.outside for task in tasks)
    # An empty zone is fine while all files are in progress or left out, or when none was due or arrived.
    may_be_empty = on_their_way + on_purpose == files if files else boxes[0].count == outside
    unseen, is_halted = _waiting_for_worker(lake, window, filters, on_their_way)
    not_seen = [
        (task, unseen[task.sourcefile.system, task.sourcefile.name]) for task in tasks if task.missing
    ]
    short = [task for task, files in not_seen if task.missing > files]
    # No other file makes up for one that missed its deadline.
    missed = sum(max(task.missed - files, 0) for task, files in not_seen)
    names = lake.settings().zone_names
    for zone in traced_zones(lake):
        before = boxes[-1]
        count = sum(files for reached, files in groups if reached & _bit(zone))
        coming, left_out = (_between(some, before.step, zone) for some in (moving, deliberate))
        elsewhere = outside + unseen.total() - unseen["", ""] if before.step is None else 0
        missing = max(
            before.count - count - coming - left_out - elsewhere, missed if before.step is None else 0
        )
        is_waiting = bool(unseen or is_halted) and (zone is Step.LANDING or not missing)
        awaiting = sum(one.files for one in moving if one.awaits_marker and not one.reached & _bit(zone))
        is_waiting |= bool(awaiting) and not missing
        verdict = Verdict.WAITING if is_waiting else _verdict(count, missing, may_be_empty)
        stopped_on = tuple(STEPS[STEPS.index(before.step) : STEPS.index(zone)]) if before.step else ()
        boxes.append(Box(zone, names.of(zone), count, verdict, missing, stopped_on, left_out, awaiting))
    withdrawn = sum(one.files for one in deliberate if one.withdrawn)
    superseded = sum(one.files for one in deliberate if one.superseded)
    skipped = on_purpose - withdrawn - superseded
    return Funnel(boxes, files, on_their_way, short, outside, withdrawn, skipped, superseded, unseen.total())


def _waiting_for_worker(
    lake: Lake, window: Window, filters: Filters, on_their_way: int
) -> tuple[Counter[tuple[str, str]], bool]:
    """Returns undetected files by system and source file, and whether others may be waiting for a worker."""
    # Undetected files will fall after a window that has ended.
    if window.end < lake.clock() - STILL_MOVING or lake.external().files:
        return Counter(), False
    waiting = waiting_files(lake)
    unseen = {names: count for names, count in waiting.unseen.by_sourcefile.items() if filters.covers(*names)}
    is_halted = bool(on_their_way and waiting.on_queue and not waiting.workers)
    return Counter(unseen), is_halted or waiting.unseen.is_counting


def only_missing(lake: Lake, window: Window, filters: Filters) -> Filters:
    """Narrows the filters to the files that a box counts as missing."""
    return replace(filters, except_keys=tuple(_not_missing(lake, window, filters)["file_key"].to_pylist()))


def _count_not_missing(lake: Lake, window: Window, filters: Filters) -> list[_Unpublished]:
    files, columns = _not_missing(lake, window, filters), [*_Unpublished._fields[:-1]]
    groups = files.group_by(columns, use_threads=False).aggregate([([], "count_all")])
    return [_Unpublished(*row.values()) for row in groups.select([*columns, "count_all"]).to_pylist()]


def _not_missing(lake: Lake, window: Window, filters: Filters) -> pa.Table:
    """Returns the unpublished files that are in progress or left out on purpose."""
    where = filters.within(window)
    query = f"""select file_key, reached, withdrawn_at is not null as withdrawn,
            if(error is null, moved_at, null) as moving_at
        from part where {where.sql} and reached < {_bit(Step.PUBLISHED)}"""
    files = pa.concat_tables(trace_cache(lake).file_results.of(window, query, where.values, as_arrow))
    known = unpublished_states(lake, window.days()[0])
    skipped, superseded, awaiting = (
        pc.is_in(files["file_key"], keys) for keys in (known.skipped, known.superseded, known.awaiting_marker)
    )
    on_purpose = pc.or_(skipped, superseded)
    moving = pc.greater_equal(files["moving_at"], lake.clock() - STILL_MOVING).fill_null(False)
    return (
        files.append_column("on_purpose", on_purpose)
        .append_column("superseded", pc.and_not(superseded, files["withdrawn"]))
        .append_column("awaits_marker", pc.and_not(awaiting, on_purpose))
        .filter(pc.or_(pc.or_(on_purpose, awaiting), moving))
    )


def _between(groups: Iterable[_Unpublished], before: Step | None, zone: Step) -> int:
    return sum(one.files for one in groups if one.reached & _bit(before) and not one.reached & _bit(zone))


def _bit(step: Step | None) -> int:
    return 1 << STEPS.index(step) if step else 0


def _verdict(count: int, missing: int, may_be_empty: bool) -> Verdict:
    if not count:
        return Verdict.NEUTRAL if may_be_empty and not missing else Verdict.EMPTY
    return Verdict.LOSS if missing else Verdict.HEALTHY
