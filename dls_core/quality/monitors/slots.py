"""The times at which a cron expression is due, by the wall clock of a zone."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo

from cronsim import CronSim, CronSimError


def slots_after(expression: str, since: datetime, tz: tzinfo) -> Iterator[datetime]:
    """In UTC. A time that the clock shows twice is due once, and one that it skips is due when it jumps."""
    last = since.astimezone(UTC)
    for wall in CronSim(expression, since.astimezone(tz).replace(tzinfo=None)):
        if (slot := first_moment(wall, tz)) > last:
            yield (last := slot)


def first_moment(wall: datetime, tz: tzinfo) -> datetime:
    """When the clock first shows this time, or a later one."""
    while (moment := wall.replace(tzinfo=tz).astimezone(UTC)).astimezone(tz).replace(tzinfo=None) != wall:
        wall += timedelta(minutes=1)
    return moment


def cron_problem(expression: str) -> str | None:
    advice = 'write publish, manual or a cron expression of five fields, such as "0 2 * * *"'
    if len(expression.split()) != 5:
        return advice
    try:
        CronSim(expression, datetime.min)
    except CronSimError as error:
        return f"{str(error).lower()}; {advice}"
    return None
