"""Validating one calendar day: each delivery's newest profile against its source file's contract."""

import json
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from dls_core.contracts.contract import Contract, FieldKey
from dls_core.contracts.deviations import DeviationKind, GroupedDeviation, grouped, long_absent
from dls_core.contracts.matching import Names, Overlay
from dls_core.contracts.registry.base import Source
from dls_core.contracts.validation.contract_rows import Bodies, contract_bodies, contract_rows
from dls_core.contracts.validation.prefilter import Shape, prefilter, shapes_for
from dls_core.contracts.validation.profile_rows import SOURCE, newest_rows, profiled_days
from dls_core.contracts.validation.results import (
    NO_CONTRACT,
    NO_PROFILE,
    NOT_PROFILED,
    Checked,
    FoundDeviation,
    Unchecked,
    Validation,
)
from dls_core.errors import InvalidInput
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.profiling.profile import Profile
from dls_core.trace.file_states import withdrawn_files
from dls_core.trace.window import calendar_days

_DAYS = date(1971, 1, 1), date(2198, 12, 31)
_WEEK = 7
# Far enough to find the previous delivery of a monthly feed.
_DAYS_LOOKED_BACK = 35


def validate_day(lake: Lake, day: date | None = None) -> Validation:
    """Validates a day's deliveries against their contracts, today's by default.

    The result is cached until a profile, a contract or a source file changes, or a file is withdrawn.
    """
    tz = lake.settings().tz
    day = day or lake.clock().astimezone(tz).date()
    if not _DAYS[0] <= day <= _DAYS[1]:
        raise InvalidInput(f"{day} is out of range. Choose a day from {_DAYS[0]} to {_DAYS[1]}.")
    profiled = _is_profiled(lake, lake.catalog.table.version())
    bodies = contract_bodies(lake, profiled)
    return _validate(
        lake, day, tz, bodies, tuple(profiled.items()), lake.profiles.version(), withdrawn_files(lake)
    )


@cached_per_lake(maxsize=1)
def _is_profiled(lake: Lake, _version: int) -> dict[Source, bool]:
    """Each source file's `profile`. Checking all of their other settings would take five times as long."""
    stored = (json.loads(one.body or "") for one in lake.catalog.entries(Kind.SOURCEFILE).values())
    return {(one["system"], one["name"]): one.get("profile", True) for one in stored}


@cached_per_lake(maxsize=8)
def _validate(
    lake: Lake,
    day: date,
    tz: ZoneInfo,
    bodies: Bodies,
    sources: tuple[tuple[Source, bool], ...],
    _version: int,
    _withdrawn: frozenset[str],
) -> Validation:
    rows = newest_rows(lake, calendar_days(day, day, tz))
    contracts, profiled = contract_rows(lake, bodies), dict(sources)
    per_source = rows.select(*SOURCE, "file_key").unique().group_by(SOURCE).len()
    deliveries = {(system, name): count for system, name, count in per_source.iter_rows()}
    to_compare = prefilter(rows, contracts)
    found: dict[Source, list[GroupedDeviation]] = {}
    faults: dict[Source, str] = {}
    for source, (contract, shapes) in list(to_compare.items()):
        try:
            found[source] = grouped(contract, _profiles(shapes))
        except InvalidInput as error:  # another pipeline's mistake must not hide the other source files
            faults[source] = f"A profile cannot be read. {error}"
            del to_compare[source]
    for source, absent in _absent_for_a_week(lake, day, tz, to_compare).items():
        # A required field is among the day's deviations already.
        found[source] = [*{one.deviation: one for one in (*found[source], *absent)}.values()]

    checked, unchecked = [], []
    for source in sorted({*profiled, *deliveries}):
        count = deliveries.get(source, 0)
        if source not in contracts.versions:
            unchecked.append(Unchecked(*source, count, NO_CONTRACT))
        elif not count:
            unchecked.append(Unchecked(*source, count, NO_PROFILE if profiled[source] else NOT_PROFILED))
        elif source in faults:
            unchecked.append(Unchecked(*source, count, faults[source]))
        else:
            findings = tuple(_findings(found[source], *to_compare[source])) if source in found else ()
            checked.append(Checked(*source, count, contracts.versions[source], findings))
    return Validation(day, tuple(sorted(checked, key=lambda one: -len(one.findings))), tuple(unchecked))


def _findings(
    groups: list[GroupedDeviation], contract: Contract, shapes: list[Shape]
) -> Iterator[FoundDeviation]:
    @cache
    def absent_from(position: int) -> tuple[FieldKey, ...]:
        overlay = Overlay(shapes[position].profile, Names.of(contract))
        return tuple(
            key for key, one in contract.keyed_fields() if not one.may_be_absent and overlay.lacks(key)
        )

    for group in groups:
        files = (file for position in group.deliveries for file in shapes[position].files)
        is_new = group.deviation.kind is DeviationKind.MISSING_IN_CONTRACT
        yield FoundDeviation(
            group.deviation, tuple(sorted(files)), absent_from(group.deliveries[-1]) if is_new else ()
        )


def _absent_for_a_week(
    lake: Lake, day: date, tz: ZoneInfo, to_compare: Mapping[Source, tuple[Contract, list[Shape]]]
) -> dict[Source, list[GroupedDeviation]]:
    """The fields absent for a week, by source file. Reads back one day at a time, only as far as needed."""
    suspects = {
        source: absent
        for source, (contract, shapes) in to_compare.items()
        if (absent := long_absent(contract, _profiles(shapes)))
    }
    confirmed, stored = {}, profiled_days(lake) if suspects else set()
    for days_back in range(1, _DAYS_LOOKED_BACK + 1):
        if not suspects:
            break
        earlier = day - timedelta(days=days_back)
        if stored.isdisjoint((window := calendar_days(earlier, earlier, tz)).days()):
            continue
        rows = newest_rows(lake, window, only=suspects)
        names = [(*source, one.deviation.field) for source, absent in suspects.items() for one in absent]
        names += [(*source, alias) for source in suspects for _, alias in to_compare[source][0].aliases()]
        for source, shapes in shapes_for(rows, names).items():
            contract, latest = to_compare[source]
            absent = _still_absent(suspects.pop(source), contract, _profiles([*latest, *shapes]))
            if absent and days_back >= _WEEK - 1:
                confirmed[source] = absent
            elif absent:
                suspects[source] = absent
    return confirmed


def _still_absent(
    suspects: list[GroupedDeviation], contract: Contract, profiles: list[Profile]
) -> list[GroupedDeviation]:
    try:
        absent = {one.deviation for one in long_absent(contract, profiles)}
    except InvalidInput:  # an earlier profile with a wrong level path may have had the field
        return []
    return [one for one in suspects if one.deviation in absent]


def _profiles(shapes: list[Shape]) -> list[Profile]:
    return [shape.profile for shape in shapes]
