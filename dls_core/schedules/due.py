"""How many files were due from each source file, in any span of time and by which deadline."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from datetime import UTC, date, datetime
from fractions import Fraction
from functools import cache, lru_cache, partial
from itertools import pairwise
from math import floor
from zoneinfo import ZoneInfo

from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.schedules.schedule import (
    DAY,
    TICK,
    Deadline,
    History,
    Period,
    Schedule,
    days_from,
    midnight,
    schedule_histories,
)

# Takes source file keys and a time, and returns the first arrival of each that delivered before then.
FirstArrivals = Callable[[Collection[str], datetime], Mapping[str, datetime]]

# An alert about an older deadline than this would have been raised long ago.
LONGEST_GAP = 370 * DAY
_NEVER = datetime.max.replace(tzinfo=UTC)


class Due:
    def __init__(self, histories: Mapping[str, History], tz: ZoneInfo, now: datetime) -> None:
        self.histories = histories
        self.tz = tz
        self.now = now
        # Thousands of source files share a few schedules.
        self._whole_day = cache(lambda schedule: cache(lambda day: schedule.deadline_on(day, tz)))
        self._all_alike = lru_cache(32)(partial(_alike, histories, histories, tz))
        self._deadlines_until = {
            key: max(ends)
            for key, history in histories.items()
            if (ends := [until for _, until, schedule in _spans(history) if schedule.has_deadline])
        }

    @classmethod
    def of(cls, lake: Lake, keys: Collection[str], since: datetime, first_arrivals: FirstArrivals) -> "Due":
        """Loads the schedules of `keys`, for questions about the day of `since` or later.

        A source file that delivered before it was registered is due from its first arrival.
        """
        # Rounded down, so that a moving window finds the schedules of its last rerun.
        hour = since.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
        asked = tuple(keys), lake.catalog.table.version()
        registered = _registered_since(lake, *asked, hour)
        firsts = first_arrivals(registered, max(registered.values())) if registered else {}
        earlier = tuple((key, first) for key, first in firsts.items() if first < registered[key])
        due = copy(_schedules(lake, *asked, earlier))
        due.now = lake.clock()
        return due

    def expected(self, start: datetime, end: datetime) -> dict[str, int]:
        """Returns the number of files due in the span so far, rounded down, by source file key."""
        end = min(end, self.now + TICK)
        if end <= start:
            return dict.fromkeys(self.histories, 0)
        # In some time zone, the span touches the day before and the day after those of UTC.
        first, last = _utc_day(start) - DAY, _utc_day(end) + DAY
        counts: dict[str, int] = {}
        for history, keys in self._all_alike(first).items():
            files = Fraction()
            for schedule, days in _runs(history, first, last, start, end):
                if schedule:
                    files += sum(map(schedule.files_on, days))
                else:
                    files += sum(self._on_day(history, day, start, end) for day in days)
            counts |= dict.fromkeys(keys, floor(files))
        return counts

    def with_deadlines(self, since: datetime) -> list[str]:
        """Returns the source files whose files have, at some time after `since`, fallen due at once."""
        return [key for key, until in self._deadlines_until.items() if until > since]

    def deadlines(
        self, keys: Collection[str], first: date, last: date
    ) -> list[tuple[list[str], list[Deadline]]]:
        """Returns the deadlines of these days, passed or not, with the source files that share them."""
        groups = []
        for history, alike in _alike(self.histories, keys, self.tz, first).items():
            deadlines: list[Deadline] = []
            for schedule, days in _runs(history, first, last):
                deadlines += (
                    map(self._whole_day(schedule), days)
                    if schedule
                    else (self._deadline(history, d) for d in days)
                )
            groups.append((alike, [one for one in deadlines if one.files]))
        return groups

    def with_first_slots(self) -> "Due":
        """The same schedules, each begun at the start of the slot in which it was registered.

        A feed that is registered after today's deadline misses nothing, but its day is not complete either.
        """
        histories = {
            key: (Period(_start_of_slot(*first, self.tz), first.schedule), *later)
            if first.schedule.expects_files
            else (first, *later)
            for key, (first, *later) in self.histories.items()
        }
        return Due(histories, self.tz, self.now)

    def last_deadlines(self, keys: Collection[str]) -> dict[str, Deadline]:
        """Returns each source file's latest passed deadline since it began to deliver or was last resumed."""
        found: dict[str, Deadline] = {}
        first = _utc_day(self.now - LONGEST_GAP)
        for history, alike in _alike(self.histories, keys, self.tz, first).items():
            resumed, day = self._resumed(history), _utc_day(self.now) + DAY
            while day >= _utc_day(resumed) - DAY:
                deadline = self._deadline(history, day)
                if deadline.files and resumed <= deadline.at <= self.now:
                    found |= dict.fromkeys(alike, deadline)
                    break
                day -= DAY
        return found

    def _resumed(self, history: History) -> datetime:
        ends = [history[0].since]
        for _, until, schedule in _spans(history):
            if not schedule.expects_files:
                ends.append(until)
            elif schedule.paused_until:
                ends.append(min(until, midnight(schedule.paused_until, schedule.zone(self.tz))))
        return min(max(ends), self.now + TICK)

    def _on_day(self, history: History, day: date, start: datetime, end: datetime) -> Fraction:
        if deadline := self._due_at_once(history, day):
            return Fraction(deadline.files if start <= deadline.at < end else 0)
        files = Fraction()
        for since, until, schedule in _spans(history):
            if not schedule.has_deadline and (per_day := schedule.files_on(day)):
                morning, evening = (midnight(one, schedule.zone(self.tz)) for one in (day, day + DAY))
                passed = min(evening, until, end) - max(morning, since, start)
                files += Fraction(per_day * max(passed // TICK, 0), (evening - morning) // TICK)
        return files

    def _deadline(self, history: History, day: date) -> Deadline:
        """Returns a day's deadline. Files that are spread over the day are all due by its end."""
        if deadline := self._due_at_once(history, day):
            return deadline
        files = floor(self._on_day(history, day, history[0].since, _NEVER))
        spread = (
            one for since, _, one in _spans(history) if _utc_day(since) <= day + DAY and not one.has_deadline
        )
        schedule = [Schedule(), *spread][-1]
        return self._whole_day(schedule)(day)._replace(files=files)

    def _due_at_once(self, history: History, day: date) -> Deadline | None:
        """Returns a day's first deadline that was in force at its time, so that no file is due twice."""
        for since, until, schedule in _spans(history):
            if schedule.has_deadline:
                deadline: Deadline = self._whole_day(schedule)(day)
                if deadline.files and since <= deadline.at < until:
                    return deadline
        return None


@cached_per_lake(maxsize=32)
def _registered_since(
    lake: Lake, keys: tuple[str, ...], _version: int, since: datetime
) -> dict[str, datetime]:
    """Returns the start of the day of registration, for source files registered about `since` or later."""
    tz, known = lake.settings().tz, schedule_histories(lake)
    return {
        key: start
        for key in keys
        if (first := known[key][0]).since > since - DAY and first.schedule.expects_files
        if (start := _start_of_day(first.since, first.schedule.zone(tz))) > since - DAY
    }


@cached_per_lake(maxsize=32)
def _schedules(
    lake: Lake, keys: tuple[str, ...], _version: int, first_arrivals: tuple[tuple[str, datetime], ...]
) -> Due:
    tz, known = lake.settings().tz, schedule_histories(lake)
    histories = {key: known[key] for key in keys}
    for key, first in first_arrivals:
        schedule = histories[key][0].schedule
        histories[key] = (Period(_start_of_slot(first, schedule, tz), schedule), *histories[key][1:])
    return Due(histories, tz, lake.clock())


def _alike(
    histories: Mapping[str, History], keys: Collection[str], tz: ZoneInfo, first: date
) -> dict[History, list[str]]:
    """Groups source files by their history from a day on."""
    start, groups = midnight(first - 3 * DAY, tz), dict[History, list[str]]()
    for key in keys:
        groups.setdefault(_from(histories[key], start), []).append(key)
    return groups


def _runs(
    history: History, first: date, last: date, *cuts: datetime
) -> Iterator[tuple[Schedule | None, Sequence[date]]]:
    """Splits days into runs of whole days under one schedule. Days near a change or a cut have None."""
    edges = {
        _utc_day(one) + days * DAY for one in (*(p.since for p in history), *cuts) for days in (-1, 0, 1)
    }
    near = sorted(day for day in edges if first <= day <= last)
    for before, after in pairwise([first - DAY, *near, last + DAY]):
        begun = [period.schedule for period in history if _utc_day(period.since) <= before]
        if begun and after - before > DAY:
            yield begun[-1], list(days_from(before + DAY, after - DAY))
        if after <= last:
            yield None, [after]


def _spans(history: History) -> Iterator[tuple[datetime, datetime, Schedule]]:
    for period, until in zip(history, [*(later.since for later in history[1:]), _NEVER], strict=True):
        yield period.since, until, period.schedule


def _from(history: History, instant: datetime) -> History:
    """Returns the history clipped to begin no earlier than `instant`."""
    begun = sum(period.since <= instant for period in history)
    return (Period(instant, history[begun - 1].schedule), *history[begun:]) if begun else history


def _start_of_slot(arrival: datetime, schedule: Schedule, tz: ZoneInfo) -> datetime:
    """Returns the start of an arrival's delivery slot: 14:20 gives 14:00 if hourly, and midnight if daily."""
    morning = _start_of_day(arrival, schedule.zone(tz))
    slot = DAY if schedule.has_deadline else DAY / schedule.expected_per_day
    return morning + (arrival - morning) // slot * slot


def _start_of_day(instant: datetime, tz: ZoneInfo) -> datetime:
    return midnight(instant.astimezone(tz).date(), tz)


def _utc_day(instant: datetime) -> date:
    return instant.astimezone(UTC).date()
