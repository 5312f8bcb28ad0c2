"""Has each source file delivered what was expected of it?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from itertools import product
from typing import Any, NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import Step
from dls_core.schedules.due import Due
from dls_core.schedules.schedule import DAY, TICK, Schedule
from dls_core.trace.cache.tables import STEPS
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.deadline_totals import deadline_totals
from dls_core.trace.due_days import Matching, what_was_due
from dls_core.trace.filters import NO_FILTERS, Filters
from dls_core.trace.unresolved import count_awaiting_marker
from dls_core.trace.window import Window, calendar_days
from dls_core.wording import counted

GRID_DAYS = 21
# A link has room for this many file keys.
_MOST_KEYS = 100
# Every time zone's midnight falls on a quarter of an hour.
_QUARTER = timedelta(minutes=15)
_IS_PUBLISHED = f"furthest = {STEPS.index(Step.PUBLISHED)}"


class Delivered(StrEnum):
    """A source file's delivery status. The checklist is sorted in this order."""

    NO = "not_delivered"
    UNPUBLISHED = "not_published"
    LATE = "late"
    NOT_DUE = "not_due"
    YES = "delivered"


class Task(NamedTuple):
    sourcefile: SourceFile
    expected: int
    received: int = 0
    published: int = 0
    # When the newest of the received files arrived.
    last_arrival: datetime | None = None
    # Of the files with a deadline: those that came after it, those that never came, and those not published.
    # A surplus on one day makes up for no other.
    late: int = 0
    missed: int = 0
    unpublished: int = 0
    # Files that came in the window but are dated for none of its deadlines.
    other_dates: int = 0
    # How many of the expected files came before or after the window.
    outside: int = 0
    awaiting_marker: int = 0

    @property
    def missing(self) -> int:
        return max(self.missed, self.expected - self.received)

    @property
    def on_time(self) -> int:
        return max(self.expected - self.late - self.missing, 0)

    @property
    def status(self) -> Delivered:
        per_day = self.sourcefile.expected_per_day
        if self.missing:
            return Delivered.NO
        # A file that came before it was due has to be published too, but a surplus does not.
        needed = min(self.received, max(self.expected, per_day)) if per_day else self.received
        if self.unpublished or self.published < needed:
            return Delivered.UNPUBLISHED
        if self.late:
            return Delivered.LATE
        return Delivered.YES if self.received or not per_day else Delivered.NOT_DUE

    def explanation(self, today: date | None = None) -> str:
        """Says what the counts alone do not. Given the source file's `today`, it tells of a pause too."""
        source, notes = self.sourcefile, []
        if today and Schedule.of(source).is_paused(today):
            until = f" until {source.paused_until}" if source.paused_until else ""
            notes.append(f"Paused{until}: {source.pause_reason}" if source.pause_reason else f"Paused{until}")
        if self.missing > max(self.expected - self.received, 0):
            notes.append("Some files were a surplus, or count for another day")
        if self.other_dates and (self.missing or not self.received):
            notes.append(f"{counted(self.other_dates, 'file')} came with another date in the name, or none")
        if self.unpublished or self.status is Delivered.UNPUBLISHED:
            waiting = self.unpublished or self.received - self.published
            notes.append(f"{counted(waiting, 'file')} arrived but not published")
        if self.awaiting_marker:
            notes.append(counted(self.awaiting_marker, "file awaits its marker", "files await their markers"))
        return " ".join(f"{note.rstrip('.')}." for note in notes)


@dataclass(frozen=True, slots=True)
class CountedFiles:
    """The files that counted for a cell of the grid."""

    arrived: Window
    # Empty if there are too many.
    keys: list[str]


# A source file's counts in the order of `Task`, from `received` on.
_Counts = tuple[Any, ...]
_MET = """
    create temp view met as
        select source, file_number, detected_at, published, due_at, at_once, lag not null as has_lag
        from matched left join feed_deadlines using (source, day)"""
# A file belongs to the span of the deadline that it met. It also belongs to the span in which it came, unless
# it is dated for another deadline that had passed by then.
_PLACED = """
    with placed as (
        select met.*, if(at_once and due_at <= $now, due.span, null) as due_in, came.span as came_in,
            if(due_at is null, source not in (from with_lag),
                not has_lag or due_at >= least(came.ends, $now)) as counts_as_it_came
        from met left join spans due on due_at >= due.starts and due_at < due.ends
            left join spans came on detected_at >= came.starts and detected_at < came.ends
    ), span_files as (
        select *, due_in as span, true as counts from placed where due_in not null
        union all
        select *, came_in, counts_as_it_came from placed
        where came_in not null and came_in is distinct from due_in
    )"""
_BY_DEADLINE = f"""{_PLACED}, counted as (
        select source, span, sum(if(counts, files, 0)) as received,
            sum(published) filter (counts) as published,
            max(last_arrival) filter (counts) as last_arrival, sum(files) - received as other_dates
        from span_files group by source, span
    ), judged as (
        select source, span, sum(late) as late, sum(missed) as missed, sum(unpublished) as unpublished
        from deadline_totals join spans on due_at >= starts and due_at < ends
        where due_at <= $now group by source, span
    )
    select source, span, coalesce(received, 0), coalesce(published, 0),
        make_timestamp(epoch_us(last_arrival)),
        coalesce(late, 0), coalesce(missed, 0), coalesce(unpublished, 0), coalesce(other_dates, 0)
    from counted full join judged using (source, span)"""
_NOT_AS_THEY_CAME = f"""{_PLACED}
    select source, span, min(detected_at) filter (counts), max(detected_at) filter (counts),
        if(count(*) filter (counts) <= {_MOST_KEYS}, list(file_number) filter (counts), [])
    from span_files group by source, span
    having bool_or(counts) and bool_or(not counts or came_in is distinct from span)"""


def checklist(lake: Lake, window: Window, filters: Filters = NO_FILTERS) -> list[Task]:
    """Returns a task for each source file that the filters cover, the undelivered first."""
    order = list(Delivered)
    return sorted(tasks_by_key(lake, window, filters), key=lambda task: order.index(task.status))


def tasks_by_key(lake: Lake, window: Window, filters: Filters) -> list[Task]:
    sources = [source for source in lake.sourcefiles() if filters.covers(source.system, source.name)]
    due = what_was_due(lake, sources, window.start)
    expected, within = due.expected(window.start, window.end), _arrived(lake, window, filters)
    by_deadline = _by_deadline(lake, due, sources, [window])
    awaiting, tasks = count_awaiting_marker(lake, window), []
    for source in sources:
        key, came = source.key, within.get(source.key, ())
        task = Task(source, expected[key], *by_deadline.get((key, 0), came))
        if (key, 0) in by_deadline:
            task = task._replace(outside=max(task.expected - task.missing - (came[0] if came else 0), 0))
        tasks.append(task._replace(awaiting_marker=awaiting[key]) if key in awaiting else task)
    return tasks


def with_last_arrivals(lake: Lake, tasks: Sequence[Task]) -> list[Task]:
    """Fills in the last arrival, of any age, for source files that delivered nothing in the window."""
    found = trace_cache(lake).last_arrivals([task.sourcefile.key for task in tasks if not task.last_arrival])
    return [task._replace(last_arrival=found.get(task.sourcefile.key, task.last_arrival)) for task in tasks]


def day_grid(lake: Lake, sourcefiles: Sequence[SourceFile], last_day: date) -> dict[date, list[Task]]:
    """Returns a checklist for each of the last GRID_DAYS days, oldest first, in `sourcefiles` order."""
    tz = lake.settings().tz
    window = _grid_window(lake, last_day)
    quarters = range((window.end - window.start) // _QUARTER)
    day_of_quarter = [(window.start + number * _QUARTER).astimezone(tz).date() for number in quarters]
    where = Filters(sourcefiles=tuple(source.key for source in sourcefiles)).within(window)
    with trace_cache(lake).files(window) as db:
        rows = db.execute(
            f"""select source,
                    $days[(epoch_us(detected_at) - epoch_us($start::timestamptz)) // 900000000 + 1],
                    count(*), count(*) filter ({_IS_PUBLISHED}), max(detected_at)
                from files where {where.sql} and reached > 0 group by 1, 2""",
            where.values | {"days": day_of_quarter},
        ).fetchall()
    days = window.days(tz)
    spans = [calendar_days(day, day, tz) for day in days]
    due, grid = what_was_due(lake, sourcefiles, window.start), {}
    counts = {(key, days.index(day)): tuple(came) for key, day, *came in rows}
    counts |= _by_deadline(lake, due, sourcefiles, spans)
    for number, (day, span) in enumerate(zip(days, spans, strict=True)):
        expected = due.expected(span.start, span.end)
        grid[day] = [Task(s, expected[s.key], *counts.get((s.key, number), ())) for s in sourcefiles]
    return grid


def counted_files(
    lake: Lake, sourcefiles: Sequence[SourceFile], last_day: date
) -> dict[tuple[str, date], CountedFiles]:
    """Returns the files of those cells of `day_grid` that count other files than came on their day."""
    tz, window = lake.settings().tz, _grid_window(lake, last_day)
    days, due = window.days(tz), what_was_due(lake, sourcefiles, window.start)
    if not (keys := due.with_deadlines(window.start - DAY)):
        return {}
    spans = [calendar_days(day, day, tz) for day in days]
    with Matching(lake, due, keys, *_days_matched(spans, due.now)).on_trace_cache() as db:
        db.execute(_MET)
        _register_spans(db, spans, sourcefiles)
        cells = db.execute(_NOT_AS_THEY_CAME, {"now": due.now}).fetchall()
    if not cells:
        return {}
    arrived = Window(min(cell[2] for cell in cells), max(cell[3] for cell in cells) + TICK)
    where = Filters(sourcefiles=tuple(keys)).within(arrived)
    with trace_cache(lake).files(arrived) as db:
        query = f"select hash(file_key), file_key from files where {where.sql}"
        by_number = dict(db.execute(query, where.values).fetchall())
    return {
        (key, days[span]): CountedFiles(
            Window(first, last + TICK), sorted(filter(None, map(by_number.get, numbers)))
        )
        for key, span, first, last, numbers in cells
    }


def _grid_window(lake: Lake, last_day: date) -> Window:
    return calendar_days(last_day - timedelta(days=GRID_DAYS - 1), last_day, lake.settings().tz)


def _days_matched(spans: Sequence[Window], now: datetime) -> tuple[date, date]:
    return spans[0].start.date() - DAY, min(spans[-1].end, max(now, spans[0].start)).date() + DAY


def _register_spans(
    db: DuckDBPyConnection, spans: Sequence[Window], sourcefiles: Sequence[SourceFile]
) -> None:
    """Adds what `_PLACED` reads besides `met`."""
    bounds = [{"span": number, "starts": one.start, "ends": one.end} for number, one in enumerate(spans)]
    db.register("spans", pa.Table.from_pylist(bounds))
    with_lag = [source.key for source in sourcefiles if source.date_lag_days is not None]
    db.register("with_lag", pa.table({"source": pa.array(with_lag, pa.string())}))


def _by_deadline(
    lake: Lake, due: Due, sourcefiles: Sequence[SourceFile], spans: Sequence[Window]
) -> dict[tuple[str, int], _Counts]:
    """Returns the counts of the source files that have deadlines, by key and the number of each span."""
    if not (keys := due.with_deadlines(spans[0].start - DAY)):
        return {}
    edges = [due.now.astimezone(UTC), *(edge for span in spans for edge in (span.start, span.end))]
    hours = tuple(sorted({edge.replace(minute=0, second=0, microsecond=0) for edge in edges}))
    met, deadlines = deadline_totals(lake, keys, _days_matched(spans, due.now), hours)
    with trace_cache(lake).cursor() as db:
        db.register("met", met)
        db.register("deadline_totals", deadlines)
        _register_spans(db, spans, sourcefiles)
        rows = db.execute(_BY_DEADLINE, {"now": due.now}).fetchall()
    return dict.fromkeys(product(keys, range(len(spans))), ()) | {
        (key, span): (received, published, last and last.replace(tzinfo=UTC), *judged)
        for key, span, received, published, last, *judged in rows
    }


def _arrived(lake: Lake, window: Window, filters: Filters) -> dict[str, _Counts]:
    """Returns the received and published counts and the last arrival in a window, by source file key."""
    sources = Filters(filters.systems, filters.sourcefiles)
    where = sources.within(window)
    query = f"""select source, sum(files)::bigint, sum(if({_IS_PUBLISHED}, files, 0))::bigint,
            make_timestamp(epoch_us(max(detected_at)))
        from part where {where.sql} and reached > 0 group by source"""
    *middle, ends = trace_cache(lake).file_results.of(window, query, where.values, _by_key, rolled_up=True)
    counts: dict[str, _Counts] = dict(*middle)
    for key, (files, published, last) in ends.items():
        before = counts.get(key, (0, 0, last))
        counts[key] = files + before[0], published + before[1], max(last, before[2])
    return counts


def _by_key(db: DuckDBPyConnection, query: str, values: Mapping[str, object]) -> dict[str, _Counts]:
    # Fetching a timestamp with a time zone takes ten times as long as fetching one without.
    rows = db.execute(query, values).fetchall()
    return {key: (files, published, last.replace(tzinfo=UTC)) for key, files, published, last in rows}
