"""Landing to Raw Archive: the bytes unchanged, and never other bytes under a file's key."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dls_core.errors import NotFound, PermanentError
from dls_core.lake.messages import Command
from dls_core.lake.rows import Delivery, Step
from dls_core.lake.sourcefiles import SourceFile
from dls_core.lake.store import ObjectStore
from dls_core.pipeline.detection import LANDING, REWRITTEN
from dls_core.pipeline.job import Job, zone_folder

_DAMAGED = (
    "The archived copy is missing or differs from its checksum. "
    "Load the file again from where it landed, or restore the copy from a backup."
)


def archive(store: ObjectStore, job: Job, sourcefile: SourceFile, folder: Path) -> Path:
    """Returns a local copy of the archived bytes, and gives the job's delivery its checksum."""
    delivery = job.delivery
    name = delivery.landing_path.rpartition("/")[2]
    raw_key = delivery.raw_key or f"{zone_folder(Step.RAW, sourcefile, delivery)}/{name}"
    copy = _local_copy(delivery, folder)
    checksum = _from_archive(store, raw_key, delivery.sha256, copy)
    copied = checksum is None
    if checksum is None:
        if delivery.sha256 and job.message.request.command is not Command.LOAD_RAW:
            raise PermanentError(_DAMAGED)
        checksum = _from_landing(store, job, copy)
        store.upload(copy, raw_key, durable=True)
    if delivery.sha256 is None:
        job.delivery = replace(delivery, raw_key=raw_key, sha256=checksum, archived_at=job.now())
    if copied or job.message.request.command is Command.LOAD_RAW or not job.succeeded_last(Step.RAW):
        job.record(Step.RAW, store.url(raw_key))
    return copy


def fetch_archived(store: ObjectStore, delivery: Delivery, folder: Path) -> Path:
    """A local copy of a delivery that was archived."""
    copy = _local_copy(delivery, folder)
    if not (delivery.raw_key and _from_archive(store, delivery.raw_key, delivery.sha256, copy)):
        raise PermanentError(_DAMAGED)
    return copy


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _local_copy(delivery: Delivery, folder: Path) -> Path:
    # A name in a bucket can be longer than a disk allows.
    return folder / delivery.landing_path.rpartition("/")[2].encode()[-255:].decode(errors="ignore")


def _from_archive(store: ObjectStore, raw_key: str, expected: str | None, copy: Path) -> str | None:
    """Without an expected checksum, a copy is one that a crash kept from being recorded."""
    with suppress(NotFound):
        store.download(raw_key, copy)
        checksum = checksum_of(copy)
        return checksum if expected in (None, checksum) else None
    return None


def _from_landing(store: ObjectStore, job: Job, copy: Path) -> str:
    try:
        stored = store.download(LANDING + job.delivery.landing_path, copy)
    except NotFound:
        raise PermanentError(
            "The file was removed before it was archived. Have the source send it again."
        ) from None
    checksum = checksum_of(copy)
    version = job.delivery.object_version.partition(REWRITTEN)[0]
    if stored.version != version or job.delivery.sha256 not in (None, checksum):
        raise PermanentError(
            "The file was replaced before it was archived. The new one is a delivery of its own."
        )
    return checksum
