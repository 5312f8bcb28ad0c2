"""Reading a delivery's bytes from Raw Archive."""

import hashlib
from contextlib import suppress
from pathlib import Path

from dls_core.errors import NotFound, PermanentError
from dls_core.lake.storage.base import ObjectStore
from dls_core.lake.tables.rows import Claim, Delivery

DAMAGED_COPY = (
    "The archived copy is missing or differs from its checksum. "
    "Load the file again from where it landed, or restore the copy from a backup."
)


def fetch_archived(store: ObjectStore, delivery: Delivery | Claim, folder: Path) -> Path:
    copy = local_copy(delivery.landing_path, folder)
    if not (delivery.raw_key and download_checked(store, delivery.raw_key, delivery.sha256, copy)):
        raise PermanentError(DAMAGED_COPY)
    return copy


def download_checked(store: ObjectStore, raw_key: str, expected: str | None, copy: Path) -> str | None:
    """Downloads an archived file and returns its checksum, or None if it is missing or not `expected`."""
    with suppress(NotFound):
        store.download(raw_key, copy)
        checksum = checksum_of(copy)
        return checksum if expected in (None, checksum) else None
    return None


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def local_copy(landing_path: str, folder: Path) -> Path:
    # A name in a bucket can be longer than a disk allows.
    return folder / landing_path.rpartition("/")[2].encode()[-255:].decode(errors="ignore")
