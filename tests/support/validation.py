"""Contracts, and profiles as another pipeline would write them: names and types alone."""

from datetime import UTC, datetime

from dls_core.actions.contracts import write_contract
from dls_core.lake.tables.rows import ProfileRow
from tests.support import feeds

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
DAY = NOON.date()


def promise(lake, name="orders", optional=(), **types):
    feeds.register(lake, name=name)
    fields = [{"name": n, "dataType": t, "required": n not in optional} for n, t in types.items()]
    contract = {"levels": [{"path": "$", "fields": fields}]}
    write_contract(lake, feeds.STEWARD, "shop", name, contract, append=False)


def deliver(lake, key, at=NOON, name="orders", **types):
    lake.profiles.append(profile_rows(key, at, name, **types))


def profile_rows(key, at=NOON, name="orders", **types):
    return [
        ProfileRow(key, "shop", name, f"{key}.csv", "csv", at, at.date(), at, "$", field, data_type)
        for field, data_type in types.items()
    ]
