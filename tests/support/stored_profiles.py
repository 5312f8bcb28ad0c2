"""Profiles written straight to the lake's table, for the Data Profiler's tests."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from dls_core.actions.contracts import write_contract
from dls_core.profiling.browsing.profile_choice import Choice
from dls_core.profiling.browsing.profile_list import list_profiles
from dls_core.profiling.profile import DataType, FieldProfile, LevelProfile, Profile, TopValue, ValueKind
from dls_core.profiling.stored import StoredProfile, to_rows
from dls_core.trace.window import Window
from tests.support.feeds import STEWARD

START = datetime(2026, 3, 10, tzinfo=UTC)
DAY = Window(START, START + timedelta(days=1))


def field(name, *values, **more):
    """Integers are Integer, and anything else is Varchar."""
    present = [value for value in values if value is not None]
    kind = DataType.INTEGER if isinstance(present[0], int) else DataType.VARCHAR
    return FieldProfile(
        name,
        kind,
        len(present),
        len(values) - len(present),
        len(set(present)),
        min=str(min(present)),
        max=str(max(present)),
        top_values=tuple(TopValue(str(value), count) for value, count in Counter(present).most_common()),
        kinds=(ValueKind(kind, len(present), str(present[0])),),
        **more,
    )


def store(lake, key, hour, levels, file_type="json", run=0, **more):
    """`levels` holds the fields of each path; a list holds those of `$`."""
    levels = levels if isinstance(levels, dict) else {"$": levels}
    made = tuple(LevelProfile(path, own[0].count + own[0].nulls, tuple(own)) for path, own in levels.items())
    at = START + timedelta(hours=hour)
    profile = Profile(made[0].records, made, file_type=file_type, **more)
    stored = StoredProfile(
        key, "shop", "orders", f"{key}.{file_type}", at, at + timedelta(minutes=run), profile
    )
    lake.profiles.append(to_rows(stored))


def everything(lake):
    return Choice("shop", "orders", tuple(list_profiles(lake, "shop", "orders", DAY)))


def agree(lake, *fields):
    """Registers a contract with these fields in `$`."""
    contract = {"levels": [{"path": "$", "description": "An order", "fields": list(fields)}]}
    write_contract(lake, STEWARD, "shop", "orders", contract, append=False)
