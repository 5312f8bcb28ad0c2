"""Resolving a store's notification, which has an object name and an ETag but no file key, to a delivery."""

from datetime import timedelta

from dls_core.lake import detection
from dls_core.lake.detection import LANDING, Feeds
from dls_core.lake.lake import Lake
from dls_core.lake.queue.messages import Message
from dls_core.lake.sql import literal
from dls_core.lake.storage.base import ObjectStore, StoredObject
from dls_core.lake.tables.rows import Delivery

# How far a worker's clock may be behind the store's, when it has listed the same object.
_CLOCK_SLACK = timedelta(minutes=15)


def is_for_us(store: ObjectStore, message: Message) -> bool:
    """Whether a message has a file key or is about Landing, judged without a request to the store.

    A bucket that announces every write also announces the worker's own.
    """
    return bool(message.request.file_key or _landing_keys(store, message))


def notified_delivery(lake: Lake, message: Message, feeds: Feeds) -> Delivery | None:
    keys = _landing_keys(lake.store, message)
    for key in keys:
        if (stored := lake.store.stat(key)) and stored.version.endswith(message.etag or ""):
            return None if feeds.leaves_alone(stored) else detection.new_delivery(stored, message.sent_at)
    if not keys:
        return None
    return _recorded(lake, keys, message) or _vanished(keys[0], message, feeds)


def _landing_keys(store: ObjectStore, message: Message) -> list[str]:
    keys = (store.key_of(url) for url in (message.url, message.request.literal_url) if url)
    return [key for key in keys if key and detection.is_delivery(key)]


def _recorded(lake: Lake, keys: list[str], message: Message) -> Delivery | None:
    """Returns the delivery that a listing or an earlier notification recorded for a now missing object."""
    since = message.sent_at - _CLOCK_SLACK
    paths = ", ".join(literal(key.removeprefix(LANDING)) for key in keys)
    found = lake.deliveries.rows(f"day >= {literal(since.date())} and landing_path in ({paths})")
    same = [
        one
        for one in found
        if one.object_version
        and detection.store_version(one).endswith(message.etag or "")
        and one.detected_at >= since
    ]
    return min(same, key=lambda one: abs(one.detected_at - message.sent_at), default=None)


def _vanished(key: str, message: Message, feeds: Feeds) -> Delivery | None:
    """Returns a delivery for an object that vanished unseen. A repeated notification gives the same key."""
    gone = StoredObject(key, 0, message.sent_at, f"gone {message.sent_at.isoformat()} {message.etag}")
    delivery = detection.vanished_delivery(key, detection.file_key_of(gone), message.sent_at)
    return None if feeds.leaves_alone(gone) else delivery
