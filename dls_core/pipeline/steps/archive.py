"""Landing to Raw Archive: copies the bytes unchanged, and never other bytes under a file's key."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from dls_core.errors import NotFound, PermanentError
from dls_core.lake.archive import DAMAGED_COPY, checksum_of, download_checked, local_copy
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.detection import LANDING, store_version
from dls_core.lake.queue.commands import Command
from dls_core.lake.storage.base import ObjectStore
from dls_core.lake.tables.rows import Purge, Step
from dls_core.pipeline.job import Job, zone_folder


class Purged(Exception):
    """The object has the bytes of a delivery that was purged."""

    def __init__(self, purge: Purge) -> None:
        self.purge = purge


def archive(
    store: ObjectStore, job: Job, sourcefile: SourceFile, scratch: Path, purges: Mapping[str, Purge]
) -> Path:
    """Archives a delivery unless it is already, sets its checksum, and returns a local copy."""
    delivery = job.delivery
    name = delivery.landing_path.rpartition("/")[2]
    raw_key = delivery.raw_key or f"{zone_folder(Step.RAW, sourcefile, delivery)}/{name}"
    copy = _free_place(delivery.landing_path, scratch)
    # An archived copy with no recorded checksum was left by a crash before it could be recorded.
    checksum = download_checked(store, raw_key, delivery.sha256, copy)
    copied = checksum is None
    if checksum is None:
        if delivery.sha256 and job.message.request.command is not Command.LOAD_RAW:
            raise PermanentError(DAMAGED_COPY)
        checksum = _from_landing(store, job, copy)
        if checksum in purges:
            raise Purged(purges[checksum])
        store.upload(copy, raw_key, durable=True)
    if delivery.sha256 is None:
        job.delivery = replace(delivery, raw_key=raw_key, sha256=checksum, archived_at=job.now())
    if copied or job.message.request.command is Command.LOAD_RAW or not job.succeeded_last(Step.RAW):
        job.record(Step.RAW, store.url(raw_key))
    return copy


def _free_place(landing_path: str, scratch: Path) -> Path:
    """A path with the delivery's name. Files share a folder, since one each takes longer than their copy."""
    if (copy := local_copy(landing_path, scratch)).exists():
        copy = local_copy(landing_path, Path(mkdtemp(dir=scratch)))
    return copy


def _from_landing(store: ObjectStore, job: Job, copy: Path) -> str:
    try:
        stored = store.download(LANDING + job.delivery.landing_path, copy)
    except NotFound:
        raise PermanentError(
            "The file was removed before it was archived. Have the source send it again."
        ) from None
    checksum = checksum_of(copy)
    if stored.version != store_version(job.delivery) or job.delivery.sha256 not in (None, checksum):
        raise PermanentError(
            "The file was replaced before it was archived. The new one is a delivery of its own."
        )
    return checksum
