"""Which delivery a store's own notification means. It names an object and an ETag, and no file key."""

from datetime import timedelta

from dls_core.lake import detection
from dls_core.lake.detection import LANDING, Feeds
from dls_core.lake.lake import Lake
from dls_core.lake.queue.messages import Message
from dls_core.lake.sql import literal
from dls_core.lake.storage.base import ObjectStore, StoredObject
from dls_core.lake.tables.rows import Delivery

# How far behind the store's clock that of a worker may be, when it has listed the same object.
_CLOCK_SLACK = timedelta(minutes=15)


def is_for_us(store: ObjectStore, message: Message) -> bool:
    """Asks the store nothing: a bucket that announces every write also announces the worker's own."""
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
    """A listing, or an earlier copy of this message, may have seen the object before it went."""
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
    """Its key follows from the notification, so that a repeat of it adds nothing."""
    gone = StoredObject(key, 0, message.sent_at, f"gone {message.sent_at.isoformat()} {message.etag}")
    delivery = detection.vanished_delivery(key, detection.file_key_of(gone), message.sent_at)
    return None if feeds.leaves_alone(gone) else delivery
