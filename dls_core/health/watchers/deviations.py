"""Alerts for source files whose deliveries of today or yesterday differ from their contract."""

from collections.abc import Mapping
from datetime import date, timedelta
from urllib.parse import urlencode

from dls_core.alerts.problems import AlertState, Severity, Topic
from dls_core.contracts.deviations import Deviation, DeviationKind
from dls_core.contracts.registry.catalog import registry_for
from dls_core.contracts.validation.results import NO_CONTRACT, Checked
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import Alert
from dls_core.wording import counted, first_few

_MOST_LISTED = 10


def deviations(lake: Lake, problems: Mapping[str, Alert]) -> list[AlertState]:
    """Returns each source file's alert state for contract deviations.

    It covers today and yesterday, so that midnight closes no alert. With no delivery on either day, the state
    is unchanged.
    """
    watched = {source.key for source in lake.sourcefiles() if source.profile}
    if watched and registry_for(lake).versions() == {}:
        watched.clear()
    today = lake.clock().astimezone(lake.settings().tz).date()
    checks: dict[str, dict[date, Checked]] = {}
    for day in (today - timedelta(days=1), today) if watched else ():
        from dls_core.contracts.validation.day import validate_day  # polars is slow to import

        validation = validate_day(lake, day)
        watched -= {one.key for one in validation.unchecked if one.reason == NO_CONTRACT}
        for checked in validation.checked:
            checks.setdefault(checked.key, {})[day] = checked
    return [
        *(_alert_state(key, by_day) for key, by_day in checks.items() if key in watched),
        *(_no_longer_checked(alert) for key, alert in problems.items() if key not in watched),
    ]


def _alert_state(key: str, by_day: Mapping[date, Checked]) -> AlertState:
    found = {finding.deviation: day for day, checked in by_day.items() for finding in checked.findings}
    system = by_day[max(by_day)].system
    query = {"system": system, "sourcefile": key, "day": max(found.values(), default=max(by_day))}
    link = f"validation?{urlencode(query)}"
    if not found:
        title, detail = f"{key} matches its contract again", "Its latest deliveries have no deviation."
        return AlertState(Topic.DEVIATION, key, Severity.FINE, title, detail, link, system=system)
    causes = [_described(deviation) for deviation in found]
    detail = "\n".join(first_few(causes, _MOST_LISTED))
    title = f"{key} differs from its contract in {counted(len(found), 'field')}"
    return AlertState(
        Topic.DEVIATION, key, Severity.WARNING, title, detail, link, frozenset(causes), system=system
    )


def _described(deviation: Deviation) -> str:
    place = deviation.field if deviation.level == "$" else f"{deviation.field} in {deviation.level}"
    mismatch = deviation.kind is DeviationKind.TYPE_MISMATCH
    types = f" ({deviation.found_type}, not {deviation.contract_type})" if mismatch else ""
    return f"{deviation.kind.label}: {' '.join(place.split())}{types}"


def _no_longer_checked(told: Alert) -> AlertState:
    title = f"{told.subject} is no longer checked"
    detail = "It or its contract was removed, or it is not profiled."
    return AlertState(
        Topic.DEVIATION, told.subject, Severity.FINE, title, detail, "sources", system=told.system
    )
