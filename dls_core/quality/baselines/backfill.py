"""Giving a monitor a history from its table's past partitions."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import dropwhile

from dls_core.errors import InvalidInput
from dls_core.lake.lake import Lake
from dls_core.quality.library import rules_in
from dls_core.quality.monitors.cron import first_instant, slots_after
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Metric, Rule
from dls_core.quality.runs.run import Run, RunKind, Verdict
from dls_core.quality.runs.running import Evaluator, evaluate, record

MOST_DAYS = 732
_DAYS_PER_COMMIT = 31


def backfill(
    lake: Lake, monitor: Monitor, first: date, last: date, progress: Callable[[int, int], None]
) -> list[Run]:
    """Runs a monitor for each day from `first` through `last`, starting at the first day that has rows."""
    tz, rules = lake.settings().tz, rules_with_a_past(lake, monitor)
    if not rules:
        raise InvalidInput(
            f"The monitor {monitor.name} cannot be backfilled: none of its rules measures a range that moves "
            "with time, so every day would get today's sample. Give it a range such as dt=$[yyyymmdd-1]."
        )
    _check_days(first, last, lake.clock().astimezone(tz).date())
    days = [first + timedelta(days=number) for number in range((last - first).days + 1)]
    if not (days := [day for day in days if _time_on(day, monitor, tz) <= lake.clock()]):
        raise InvalidInput(f"Today's run of {monitor.name} is still to come. Choose earlier days.")
    # Zeros from before the table began would make its first ordinary days look like a surge.
    days = list(dropwhile(lambda day: _is_empty(lake, monitor, _time_on(day, monitor, tz)), days))
    if not days:
        raise InvalidInput(
            f"{monitor.table} has no rows in the range {monitor.range} on any day from {first} to {last}, "
            "so there is no past to learn from. Check the range, or choose other days."
        )
    runs: list[Run] = []
    times = [_time_on(day, monitor, tz) for day in days]
    evaluator = Evaluator(lake, monitor, RunKind.BACKFILL, times, rules)
    for start in range(0, len(days), _DAYS_PER_COMMIT):
        for at in times[start : start + _DAYS_PER_COMMIT]:
            runs.append(evaluator.run(at))
            evaluator.history.add(runs[-1])
            progress(len(runs), len(days))
        runs[start:] = record(lake, runs[start:])
    return runs


def rules_with_a_past(lake: Lake, monitor: Monitor) -> list[Rule]:
    """The enabled rules that can be backfilled, since their range or SQL depends on the run's time."""
    return [
        rule
        for rule in rules_in(lake, monitor)
        if rule.enabled
        and "$[" in ((rule.sql or "") if rule.metric is Metric.SQL else monitor.range_in_force)
    ]


def _is_empty(lake: Lake, monitor: Monitor, at: datetime) -> bool:
    if "$[" not in monitor.range_in_force:
        return False
    counting = Rule(name="rows", metric=Metric.ROW_COUNT, expect="> 0")
    return evaluate(lake, monitor, RunKind.BACKFILL, at, rules=[counting]).verdict is Verdict.RED


def _check_days(first: date, last: date, today: date) -> None:
    if first > last:
        raise InvalidInput(f"The backfill starts on {first}, after its end on {last}. Swap the two.")
    if last > today or first.year < 1900:
        raise InvalidInput(f"A backfill lies between 1900 and today, {today}. Choose other days.")
    if (last - first).days >= MOST_DAYS:
        raise InvalidInput(f"A backfill covers at most {MOST_DAYS} days. Do it in parts.")


def _time_on(day: date, monitor: Monitor, tz: tzinfo) -> datetime:
    """A day's sample time: that of the monitor's first slot, so that a scheduled run is the same sample."""
    midnight = first_instant(datetime.combine(day, time()), tz)
    if not monitor.is_scheduled:
        return midnight
    slot = next(slots_after(monitor.trigger, midnight - timedelta(seconds=1), tz), midnight)
    return first_instant(datetime.combine(day, slot.astimezone(tz).time()), tz)
