"""Telling deliveries apart when a rewritten path repeats an earlier version, as after `cp -p`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, timedelta

from dls_core.errors import PermanentError
from dls_core.lake.archive import checksum_of
from dls_core.lake.detection import LANDING, REWRITTEN, new_delivery, store_version
from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal, one_of
from dls_core.lake.storage.base import ObjectStore, StoredObject
from dls_core.lake.tables.rows import Delivery


class PathHistory:
    """The recorded deliveries at the paths of newly found objects. Needs the detection lock."""

    def __init__(self, lake: Lake, found: Sequence[Delivery]) -> None:
        self._store = lake.store
        self._records: dict[str, list[Delivery]] = defaultdict(list)
        since = min(min(one.modified_at, one.detected_at) for one in found) - timedelta(days=1)
        paths = one_of("landing_path", (one.landing_path for one in found))
        for record in lake.deliveries.rows(f"day >= {literal(since.date())} and {paths}"):
            self._records[record.landing_path].append(record)

    def delivery_of(self, found: Delivery) -> Delivery:
        """Returns the recorded delivery that has the object's version, or else a new one."""
        same_key = _latest(
            [one for one in self._records[found.landing_path] if one.file_key == found.file_key]
        )
        last = self._last(found)
        if same_key is None:
            return _detected_after(found, last)
        if last and store_version(last) == found.object_version:
            return last
        # The path has held something else since, so this is a rewrite unless the listing is stale.
        stored = self._store.stat(LANDING + found.landing_path) if found.object_version else None
        return self.rewritten(found) if stored and stored.version == found.object_version else same_key

    def rewritten(self, found: Delivery) -> Delivery:
        """Returns a rewritten object as a new delivery, under a version that every worker derives alike."""
        last = self._last(found)
        mark = found.changed_at.isoformat() if found.changed_at else f"after {last.file_key if last else ''}"
        # Never older than the delivery that it overwrote with the same version.
        modified_at = (last if last and store_version(last) == found.object_version else found).modified_at
        version = f"{found.object_version}{REWRITTEN}{mark}"
        stored = StoredObject(
            LANDING + found.landing_path, found.size_bytes, modified_at, version, found.changed_at
        )
        return _detected_after(new_delivery(stored, found.detected_at), last)

    def has(self, delivery: Delivery) -> bool:
        return any(one.file_key == delivery.file_key for one in self._records[delivery.landing_path])

    def has_seen(self, found: Delivery) -> bool:
        """Whether the object is untouched since it was recorded."""
        return any(one.changed_at == found.changed_at for one in self._records[found.landing_path])

    def _last(self, found: Delivery) -> Delivery | None:
        # An object that vanished before anyone saw it has no version.
        return _latest([one for one in self._records[found.landing_path] if one.object_version])


def has_other_bytes(store: ObjectStore, archived: Delivery) -> bool:
    """Whether the object's bytes differ from the archived ones, so that it was not merely touched."""
    with store.scratch() as scratch:
        try:
            store.download(LANDING + archived.landing_path, scratch / "copy")
        except PermanentError:
            return False
        return checksum_of(scratch / "copy") != archived.sha256


def _latest(records: Sequence[Delivery]) -> Delivery | None:
    return max(records, key=lambda one: (one.detected_at, one.sha256 is not None), default=None)


def _detected_after(delivery: Delivery, last: Delivery | None) -> Delivery:
    """Returns the delivery with a detection time after the path's last, even if workers' clocks differ."""
    if last is None or last.detected_at < delivery.detected_at or not delivery.object_version:
        return delivery
    at = last.detected_at + timedelta(microseconds=1)
    return replace(delivery, detected_at=at, day=at.astimezone(UTC).date())
