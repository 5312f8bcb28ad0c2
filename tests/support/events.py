"""Events as another pipeline would append them."""

from datetime import UTC, datetime, timedelta

from dls_core.lake.tables.rows import FileEvent, PublishEvent

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)
EARLIER = NOW - timedelta(hours=3)
ZONES = ("landing", "raw", "trusted", "published")


def event(key, step, detected_at=EARLIER, after=0, error=None, **more):
    values = {
        "system": "shop",
        "sourcefile": "orders",
        "file_name": f"{key}.csv",
        "file_type": "csv",
        "size_bytes": 1,
        "url": None if error else f"/lake/{step}/{key}.csv",
        "event_at": detected_at + timedelta(seconds=after),
    }
    day = detected_at.astimezone(UTC).date()
    return FileEvent(key, detected_at=detected_at, day=day, step=step, error=error, **values | more)


def journey(key, until="published", detected_at=EARLIER, **more):
    steps = ZONES[: ZONES.index(until) + 1]
    return [event(key, step, detected_at, after, **more) for after, step in enumerate(steps)]


def publish(key, status, at=EARLIER):
    target = ("$", "shop_orders", "append", "lists")
    return PublishEvent(f"op-{key}", key, "shop", "orders", *target, status, 3, None, None, at, at.date(), at)
