"""Expiring files from Trusted. A file's retention period restarts each time it enters Trusted."""

from collections import defaultdict
from datetime import date, datetime, timedelta

import pyarrow.compute as pc

from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal, one_of
from dls_core.lake.tables.rows import Step


def oldest_kept(lake: Lake) -> datetime:
    return lake.clock() - timedelta(days=lake.settings().keep_data_in_trusted_for_days)


def expire_trusted(lake: Lake) -> None:
    limit = oldest_kept(lake)
    keys_by_folder: dict[str, set[str]] = defaultdict(set)
    for stored in lake.store.objects(Step.TRUSTED):
        match stored.key.split("/"):
            case [zone, system, sourcefile, day, file_key, _] if _is_day_until(day, limit.date()):
                keys_by_folder[f"{zone}/{system}/{sourcefile}/{day}"].add(file_key)
    if not keys_by_folder:
        return
    days = one_of("day", (folder.rpartition("/")[2] for folder in keys_by_folder))
    entries = lake.file_events.read(
        f"{days} and step = {literal(Step.TRUSTED)} and url is not null", ["file_key", "event_at"]
    )
    newest = entries.group_by("file_key").aggregate([("event_at", "max")])
    expired = set(newest.filter(pc.field("event_at_max") < limit)["file_key"].to_pylist())
    for folder, keys in keys_by_folder.items():
        whole_day = keys <= expired and not folder.endswith(limit.date().isoformat())
        for key in [folder] if whole_day else [f"{folder}/{file_key}" for file_key in keys & expired]:
            lake.store.delete(key)


def _is_day_until(name: str, last: date) -> bool:
    try:
        return date.fromisoformat(name) <= last
    except ValueError:
        return False
