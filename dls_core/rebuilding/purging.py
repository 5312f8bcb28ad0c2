"""Destroying every copy that the lake has made of a purged delivery's values."""

from collections.abc import Sequence

from dls_core.lake.lake import Lake
from dls_core.lake.rows import Delivery, Purge


def purged(lake: Lake) -> dict[str, Purge]:
    """By file key, and also by checksum."""
    return {name: one for one in lake.purges.rows() for name in (one.file_key, one.sha256) if name}


def purge_note(lake: Lake, by: str, reason: str, delivery: Delivery) -> str:
    landed = lake.store.url(f"landing/{delivery.landing_path}")
    return f"Purged by {by}: {reason.rstrip('.')}. If {landed} still holds it, delete that yourself."


def destroy_copies(lake: Lake, deliveries: Sequence[Delivery]) -> None:
    """For files whose rows have left their tables. Safe to repeat."""
    for delivery in deliveries:
        if delivery.raw_key:
            lake.store.delete(delivery.raw_key.rpartition("/")[0])
