"""Has each source file delivered what was expected of it?"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from zoneinfo import ZoneInfo

from dls_core.lake.catalog import Kind
from dls_core.lake.lake import Lake
from dls_core.lake.sourcefiles import SourceFile
from dls_core.trace.expected import expected_counts, is_due_on
from dls_core.trace.filters import NO_FILTERS, Filters
from dls_core.trace.mirroring.mirror import mirror_of
from dls_core.trace.window import Window, calendar_days, wall_clock

GRID_DAYS = 21
# Every time zone's midnight falls on a quarter of an hour.
_QUARTER = timedelta(minutes=15)


class Delivered(StrEnum):
    """In the order of the list."""

    NO = "not_delivered"
    NOT_DUE = "not_due"
    YES = "delivered"


@dataclass(frozen=True, slots=True)
class Task:
    sourcefile: SourceFile
    expected: int
    received: int
    # The newest of those received.
    last_arrival: datetime | None
    # How many of those expected came before the window, on the day that they were due.
    early: int = 0

    @property
    def status(self) -> Delivered:
        if self.received < self.expected:
            return Delivered.NO
        return Delivered.YES if self.received or not self.sourcefile.expected_per_day else Delivered.NOT_DUE


def checklist(lake: Lake, window: Window, filters: Filters = NO_FILTERS) -> list[Task]:
    """Every source file that the filters cover, the undelivered first."""
    tz, now = lake.settings().tz, lake.clock()
    sources = [source for source in lake.sourcefiles() if filters.covers(source.system, source.name)]
    expected = expected_counts(sources, window, now, tz)
    first_day = window.start.astimezone(tz).date()
    early = {source.key for source in sources if is_due_on(source, first_day, window, now, tz)}
    arrived = _arrived(lake, window, filters)
    within = dict(arrived)
    if early:
        since_midnight = _arrived(lake, Window(wall_clock(first_day, time(), tz), window.end), filters)
        arrived |= {key: arrival for key, arrival in since_midnight.items() if key in early}
    tasks = []
    for source in sources:
        received, last = arrived.get(source.key, (0, None))
        inside, _ = within.get(source.key, (0, None))
        came_early = max(min(received, expected[source.key]) - inside, 0)
        tasks.append(Task(source, expected[source.key], received, last, came_early))
    order = list(Delivered)
    return sorted(tasks, key=lambda task: order.index(task.status))


def day_grid(lake: Lake, sourcefiles: Sequence[SourceFile], last_day: date) -> dict[date, list[Task]]:
    """The checklist of each of the last days, oldest first, with the source files in the order given.

    Nothing is due from a source file before the day that it was registered or first delivered.
    """
    tz, now = lake.settings().tz, lake.clock()
    window = calendar_days(last_day - timedelta(days=GRID_DAYS - 1), last_day, tz)
    quarters = range((window.end - window.start) // _QUARTER)
    day_of_quarter = [(window.start + number * _QUARTER).astimezone(tz).date() for number in quarters]
    where = Filters(sourcefiles=tuple(source.key for source in sourcefiles)).within(window)
    with mirror_of(lake).files(window) as db:
        rows = db.execute(
            f"""select source,
                    $days[(epoch_us(detected_at) - epoch_us($start::timestamptz)) // 900000000 + 1],
                    count(*), max(detected_at)
                from files where {where.sql} and reached > 0 group by 1, 2""",
            where.values | {"days": day_of_quarter},
        ).fetchall()
    arrived = {(key, day): (count, last) for key, day, count, last in rows}
    first_days = _days_registered(lake, window, tz)
    for key, day in arrived:
        first_days[key] = min(first_days.get(key, date.min), day)
    grid = {}
    for day in window.days(tz):
        expected = expected_counts(sourcefiles, calendar_days(day, day, tz), now, tz)
        expected |= {key: 0 for key, first_day in first_days.items() if day < first_day}
        grid[day] = [Task(s, expected[s.key], *arrived.get((s.key, day), (0, None))) for s in sourcefiles]
    return grid


def _days_registered(lake: Lake, window: Window, tz: ZoneInfo) -> dict[str, date]:
    """By key, for the source files that were first registered after the window began."""
    firsts = lake.catalog.table.read(
        f"kind = '{Kind.SOURCEFILE}' and version = 1", columns=["name", "written_at"]
    )
    return {
        first["name"]: first["written_at"].astimezone(tz).date()
        for first in firsts.to_pylist()
        if first["written_at"] > window.start
    }


def _arrived(lake: Lake, window: Window, filters: Filters) -> dict[str, tuple[int, datetime]]:
    """By source file key, how many files came and when the newest did."""
    sources = Filters(filters.systems, filters.sourcefiles)
    where = sources.within(window)
    with mirror_of(lake).files(window) as db:
        # Fetching a time with its zone takes ten times as long as fetching one without.
        rows = db.execute(
            f"""select source, sum(files), make_timestamp(epoch_us(max(detected_at)))
                from {sources.totals(window)} where {where.sql} and reached > 0 group by source""",
            where.values,
        ).fetchall()
    return {key: (files, last.replace(tzinfo=UTC)) for key, files, last in rows}
