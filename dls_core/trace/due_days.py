"""Which files met which deadline: the one answer behind the checklist, the report, waits and alerts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache, partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import pyarrow as pa
from duckdb import DuckDBPyConnection

from dls_core.lake.catalog.business_dates import NO_DATE, has_day, named_date
from dls_core.lake.catalog.patterns import has_wildcard
from dls_core.lake.catalog.sourcefiles import OnResend, SourceFile
from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal
from dls_core.schedules.due import LONGEST_GAP, Due
from dls_core.schedules.schedule import DAY, Deadline, History, Schedule, midnight, schedule_histories
from dls_core.trace.cache.trace_cache import trace_cache

# A file that comes later than this no longer counts for a deadline.
LATEST = timedelta(days=31)
_EARLY = timedelta(days=7)

_TIME = pa.timestamp("us", "UTC")
_DEADLINES = pa.schema(
    {
        "number": pa.int32(),
        "day": pa.date32(),
        "files": pa.int64(),
        "due_at": _TIME,
        "at_once": pa.bool_(),
        "lag": pa.int32(),
        "dates": pa.list_(pa.date32()),
        "day_start": _TIME,
        # A file counts only if it arrives between these two.
        "opens_at": _TIME,
        "closes_at": _TIME,
    }
)
_FEEDS = pa.schema(
    {"source": pa.string(), "plan": pa.int32(), "formats": pa.string(), "in_parts": pa.bool_()}
)
_PLANS = pa.schema({"plan": pa.int32(), "numbers": pa.list_(pa.int32())})
_DATES = pa.schema(
    {"formats": pa.string(), "text": pa.string(), "dated": pa.date32(), "by_month": pa.bool_()}
)
# Without a format only runs of digits from a year on matter, and thousands of paths share those.
_CAME = r"""
    create temp table plan_deadlines as
        from (select plan, unnest(numbers) as number from plans) join deadlines using (number);
    create temp view feed_deadlines as from feeds join plan_deadlines using (plan);
    create temp table came as
        select source, plan, file_number, detected_at, published, stopped, formats,
            if(in_parts and path not null, hash(path), null) as part,
            case when formats is null then null
                when formats != '' then replace(path, $landing, '')
                else array_to_string(
                    regexp_extract_all(replace(path, $landing, ''), '\d*(?:19|20)\d\d[\d._/-]{4,}'), ' ')
            end as text
        from arrivals join feeds using (source)
        where detected_at >= $opens_at and detected_at < $closes_at"""
_MATCHED = """
    create temp table matched as
        with by_day as (
            select plan, unnest(dates) as dated, day, opens_at, closes_at
            from plan_deadlines where lag not null
        ), wanted as (
            select plan, dated, by_month,
                arg_min(struct_pack(day, opens_at, closes_at), day) as due
            from (select *, false as by_month from by_day union all
                  select * replace (date_trunc('month', dated)::date as dated), true from by_day)
            group by all
        )
        select source, file_number, part, detected_at, published, stopped,
            case when detected_at >= due.opens_at and detected_at < due.closes_at then due.day
                when detected_at < latest.closes_at and (lag is null or (lag = 0 and dated is null))
                then latest.day end as day
        from came left join named_dates using (formats, text)
            left join wanted using (plan, dated, by_month)
            asof left join (select plan as of_plan, day, day_start, closes_at, lag from plan_deadlines) latest
                on plan = of_plan and detected_at >= day_start;
    create temp view deliveries as
        select source, day, detected_at, published, stopped from matched where part is null
        union all
        select source, day, min(detected_at), bool_or(published), bool_and(stopped)
        from matched where part not null group by source, day, part;
    create temp view due_days as
        select source, day, files, due_at, at_once, count(detected_at) as received,
            least(files, count(*) filter (detected_at <= due_at)) as on_time,
            least(files, received) - on_time as late, files - on_time - late as missing,
            count(*) filter (deliveries.published) as published,
            count(*) filter (deliveries.stopped) as stopped
        from feed_deadlines left join deliveries using (source, day) where day >= {first}
        group by source, day, files, due_at, at_once"""


@dataclass(frozen=True, slots=True)
class DueDay:
    """What came of the files that a source file owed on one of its days."""

    day: date
    files: int
    received: int = 0
    late: int = 0
    published: int = 0
    # Unpublished after a failure, a skip or a withdrawal. Other unpublished files are in progress.
    stopped: int = 0


def what_was_due(lake: Lake, sourcefiles: Sequence[SourceFile], since: datetime) -> Due:
    return Due.of(lake, [source.key for source in sourcefiles], since, trace_cache(lake).first_arrivals)


def names_each_file(source: SourceFile) -> bool:
    """Whether a path that comes again is a resend, which cannot stand in for a file that has not come."""
    return has_wildcard(source.pattern) and source.target.on_resend is not OnResend.APPEND


class Matching:
    """Matches arrivals to the deadlines of some days, in each source file's own time zone.

    A file counts for the day of its business date if the source file has `date_lag_days`, and otherwise for
    the latest day that owed a file when it arrived.
    """

    def __init__(self, lake: Lake, due: Due, keys: Collection[str], first: date, last: date) -> None:
        self._lake, self._landing, self._first = lake, f"{lake.store.url('landing')}/", first
        histories = schedule_histories(lake)
        formats = {key: found for key in keys if (found := _date_formats(histories[key]))}
        # Later deadlines take the later files, which would otherwise count as late for these.
        horizon = max(last, min(last + LATEST, due.now.date()) + DAY)
        groups = [
            *due.deadlines([key for key in keys if key not in formats], first, horizon),
            # A date belongs to the first deadline that wants it, and its file may come well before that.
            *due.deadlines(formats, first - LATEST, horizon + _EARLY),
        ]
        numbers: dict[int, tuple[int, Deadline]] = {}
        feeds, plans = [], []
        unique = {source.key for source in lake.sourcefiles() if names_each_file(source)}
        for plan, (alike, deadlines) in enumerate(groups):
            # By identity, since plans share their deadlines and hashing one is slow.
            plans.append((plan, [numbers.setdefault(id(one), (len(numbers), one))[0] for one in deadlines]))
            in_parts = any(one.files > 1 and one.schedule.has_deadline for one in deadlines)
            feeds += [
                (key, plan, "\n".join(formats[key]) if key in formats else None, in_parts and key in unique)
                for key in alike
            ]
        midnights = cache(lambda tz: cache(partial(midnight, tz=tz)))
        rows = [_row(number, one, midnights(one.schedule.zone(due.tz))) for number, one in numbers.values()]
        self._tables = {
            "feeds": _table(feeds, _FEEDS),
            "plans": _table(plans, _PLANS),
            "deadlines": _table(rows, _DEADLINES),
        }
        # The arrivals that can matter lie between these.
        asked = [row for row in rows if first <= row[1] <= last]
        self.start = min([midnight(first, due.tz) - DAY, *(row[-2] for row in asked)])
        self.end = max([midnight(last, due.tz) + 2 * DAY, *(row[-1] for row in asked)])
        # Whether the `path` of an arrival can matter.
        self.reads_paths = bool(formats) or any(feed[-1] for feed in feeds)

    def run(self, db: DuckDBPyConnection) -> None:
        """Makes two relations from `arrivals`, which has the columns of the trace cache's extract.

        `matched` has each file with the `day` that it counts for, if any. `due_days` has each deadline with
        its counts, which are complete only for the days that were asked for.
        """
        for name, table in self._tables.items():
            db.register(name, table)
        db.execute(_CAME, {"landing": self._landing, "opens_at": self.start, "closes_at": self.end})
        texts = db.sql("select distinct formats, text from came where text is not null").fetchall()
        db.register("named_dates", _table([(*one, *_date_in(*one)) for one in texts], _DATES))
        db.execute(_MATCHED.format(first=literal(self._first)))

    @contextmanager
    def on_trace_cache(self) -> Iterator[DuckDBPyConnection]:
        with trace_cache(self._lake).arrivals(self.start.astimezone(UTC).date()) as db:
            self.run(db)
            yield db


def due_days(
    lake: Lake, due: Due, sourcefiles: Sequence[SourceFile], first: date, last: date
) -> dict[str, dict[date, DueDay]]:
    """Returns the days that owed files, passed or not, by source file key."""
    days: dict[str, dict[date, DueDay]] = {source.key: {} for source in sourcefiles}
    with Matching(lake, due, days, first, last).on_trace_cache() as db:
        query = (
            "select source, day, files, received, late, published, stopped from due_days where day <= $last"
        )
        for key, day, *counts in db.execute(query, {"last": last}).fetchall():
            days[key][day] = DueDay(day, *counts)
    return days


class SinceDeadline(NamedTuple):
    sourcefile: SourceFile
    # None before the first one, also after a pause.
    deadline: Deadline | None
    # The deadline's day and the later ones.
    days: dict[date, DueDay]


def since_last_deadlines(lake: Lake) -> list[SinceDeadline]:
    """Returns what has come since the latest passed deadline, for each source file that is expected now."""
    tz, now = lake.settings().tz, lake.clock()
    sources = [one for one in lake.sourcefiles() if _is_expected(one, now, tz)]
    if not sources:
        return []
    due = what_was_due(lake, sources, now - LONGEST_GAP)
    deadlines, today = due.last_deadlines([one.key for one in sources]), now.astimezone(tz).date()
    # Apart, so that one monthly feed does not cost a month of every feed's files.
    by_day = defaultdict(list)
    for source in sources:
        by_day[deadlines[source.key].day if source.key in deadlines else today].append(source)
    found = []
    for first, alike in by_day.items():
        days = due_days(lake, due, alike, first, today + DAY)
        found += [SinceDeadline(one, deadlines.get(one.key), days[one.key]) for one in alike]
    return found


def _is_expected(source: SourceFile, now: datetime, tz: ZoneInfo) -> bool:
    schedule = Schedule.of(source)
    return schedule.expects_files and not schedule.is_paused_at(now, tz)


def _date_formats(history: History) -> list[str]:
    """Returns the formats that a source file's names have had, newest first, if it ever had a lag."""
    formats = [one.date_in_name or "" for _, one in reversed(history) if one.date_lag_days is not None]
    return [*dict.fromkeys(formats[: formats.index(NO_DATE) + 1] if NO_DATE in formats else formats)]


def _date_in(formats: str, text: str) -> tuple[date | None, bool]:
    """Returns the date that the first fitting format finds, and whether it stands for a whole month."""
    for one in formats.split("\n"):
        if dated := named_date(text, one or None):
            return dated, not has_day(one)
    return None, False


def _row(number: int, deadline: Deadline, start_of: Callable[[date], datetime]) -> tuple[Any, ...]:
    day, files, at, schedule = deadline
    dates, start, at_once = schedule.business_dates(day), start_of(day), schedule.has_deadline
    opens_at = start_of(min(day, dates[-1]) - DAY) if dates else start
    closes_at = at + LATEST if at_once else start_of(day + DAY)
    return number, day, files, at, at_once, schedule.date_lag_days, dates, start, opens_at, closes_at


def _table(rows: Sequence[tuple[Any, ...]], schema: pa.Schema) -> pa.Table:
    return pa.table(list(map(list, zip(*rows, strict=True))), schema) if rows else schema.empty_table()
