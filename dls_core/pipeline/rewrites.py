"""Noticing a file that was written again with its old time and size, as `cp -p` and archives can do."""

from dataclasses import replace

from dls_core.errors import PermanentError
from dls_core.lake.rows import Delivery
from dls_core.lake.store import ObjectStore, StoredObject
from dls_core.pipeline.archive_step import checksum_of
from dls_core.pipeline.detection import REWRITTEN


def as_rewritten(store: ObjectStore, stored: StoredObject, known: Delivery) -> StoredObject | None:
    """The object under a version of its own, or None when it was only touched, moved or copied."""
    if stored.changed_at is None:
        return None
    with store.scratch() as scratch:
        try:
            store.download(stored.key, scratch / "copy")
        except PermanentError:
            return None
        if checksum_of(scratch / "copy") == known.sha256:
            return None
    version = f"{stored.version}{REWRITTEN}{stored.changed_at.isoformat()}"
    return replace(stored, version=version, modified_at=max(stored.changed_at, stored.modified_at))
