"""Between Raw Archive and Trusted: a delivery waits for a marker file that is its own."""

import hashlib
from datetime import datetime, timedelta
from pathlib import Path
from uuid import uuid4

from dls_core.errors import NotFound, PermanentError
from dls_core.lake import markers
from dls_core.lake.catalog.patterns import marker_paths
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.detection import LANDING, store_version
from dls_core.lake.lake import Lake
from dls_core.lake.markers import WAITING, Marker, Wait, stamp
from dls_core.lake.queue.commands import Command
from dls_core.lake.storage.base import StoredObject
from dls_core.lake.tables.rows import Delivery, SkipMark, Step
from dls_core.pipeline.job import Job
from dls_core.pipeline.landing.rewrites import has_other_bytes
from dls_core.pipeline.operations import Status, known_operations, write_operations

# A tool that copies a folder may write the marker first. One from longer before is a leftover.
_HEAD_START = timedelta(hours=1)
_MOST_BYTES = 2**20
_WHOLE_FOLDER = ""


class MarkerCheck:
    def __init__(self, lake: Lake, job: Job, sourcefile: SourceFile, scratch: Path) -> None:
        self._lake, self._store = lake, lake.store
        self._job, self._delivery = job, job.delivery
        self._sourcefile = sourcefile
        self._scratch = scratch
        self._seen: dict[str, str | None] = {}
        self._found: StoredObject | None = None
        self._later: StoredObject | None = None
        self._marker: Marker | None = None

    def lets_on(self) -> bool:
        """Whether the delivery may be read. If not, its wait is stored and traced."""
        job, source = self._job, self._sourcefile
        if not source.marker:
            return True
        if job.message.request.command is not Command.DETECT:
            markers.end_wait(self._store, self._delivery.file_key)
        kept = self._marker = markers.kept_marker(self._store, self._delivery)
        if kept and (kept.agrees or job.reached(Step.PUBLISHED)):
            return True
        # It came before the option did, or an admin has let it on.
        if not kept and job.reached(Step.TRUSTED):
            return True
        found = self._found = self._find(source.marker)
        later = self._later = self._replacement()
        if found and not later and self._is_own(found) and (marker := self._read(found)):
            self._marker = marker
            for scope in self._scopes(found):
                markers.record_use(self._store, found, scope, self._delivery.file_key)
            markers.keep_marker(self._store, self._delivery, marker)
            return True
        self._found = None
        if kept or job.overrules_wait:
            return True
        name = marker_paths(source.marker, self._delivery.landing_path)[0].rpartition("/")[2]
        if later:
            self._end_as_replaced(name)
        else:
            self._wait()
            self._trace(f"{name}. The one in Landing is from before this file." if found else f"{name}.")
        return False

    def settle(self, agrees: bool) -> None:
        """Records whether the file has the marker's totals. If not, either of the two may be corrected."""
        marker, found, delivery = self._marker, self._found, self._delivery
        if not (marker and marker.totals) or marker.agrees or self._job.reached(Step.PUBLISHED):
            return
        if agrees:
            markers.keep_marker(self._store, delivery, marker.model_copy(update={"agrees": True}))
            return
        if found:
            for scope in self._scopes(found):
                if markers.used_by(self._store, found, scope) == delivery.file_key:
                    markers.forget_use(self._store, found, scope)
        if not self._later:
            self._seen.pop(LANDING + delivery.landing_path, None)
            self._wait()

    def _scratch_file(self) -> Path:
        return self._scratch / uuid4().hex

    def _find(self, template: str) -> StoredObject | None:
        keys = [LANDING + path for path in marker_paths(template, self._delivery.landing_path)]
        found = [self._look_at(key) for key in keys]
        return max(filter(None, found), key=_arrival, default=None)

    def _look_at(self, key: str) -> StoredObject | None:
        # No disk has a longer name, and one that is asked for it reports a fault.
        if not self._store.is_remote and len(key.rpartition("/")[2].encode()) > 255:
            return None
        stored = self._store.stat(key)
        self._seen[key] = stamp(stored) if stored else None
        return stored

    def _replacement(self) -> StoredObject | None:
        """The later delivery at the same path, if any. A marker beside it says nothing of this one."""
        delivery = self._delivery
        now = self._look_at(LANDING + delivery.landing_path)
        if now and now.version == store_version(delivery):
            is_touched = now.changed_at != delivery.changed_at
            return now if is_touched and has_other_bytes(self._store, delivery) else None
        return now

    def _is_own(self, marker: StoredObject) -> bool:
        delivery = self._delivery
        # Totals tell a leftover by themselves, and a corrected file may come at any time.
        if not self._sourcefile.marker_totals and _arrival(delivery) - _arrival(marker) > _HEAD_START:
            return False
        scopes = [delivery.landing_path]
        if self._is_shared and delivery.modified_at > marker.modified_at:
            scopes.append(_WHOLE_FOLDER)
        return all(markers.used_by(self._store, marker, one) in (None, delivery.file_key) for one in scopes)

    def _scopes(self, marker: StoredObject) -> list[str]:
        """What the marker is used up for: this path and, if it closed its folder, any file written later."""
        closes = self._is_shared and marker.modified_at >= self._delivery.modified_at
        return [self._delivery.landing_path, *([_WHOLE_FOLDER] if closes else [])]

    @property
    def _is_shared(self) -> bool:
        return "{name}" not in (self._sourcefile.marker or "")

    def _read(self, found: StoredObject) -> Marker | None:
        import chardet

        name, totals = found.key.rpartition("/")[2], self._sourcefile.marker_totals
        if not totals:
            return Marker(name=name, version=found.version)
        try:
            self._store.download(found.key, copy := self._scratch_file())
        except NotFound:
            self._seen[found.key] = None
            return None
        except PermanentError:
            self._wait()  # for the `chmod` that it needs
            raise
        with copy.open("rb") as file:
            head = file.read(_MOST_BYTES)
        text = head.decode(chardet.detect(head)["encoding"] or "utf-8", "replace")
        # Not agreed until the file has been read, whatever stops the worker in between.
        return Marker(name=name, version=found.version, totals=totals, text=text, agrees=False)

    def _wait(self) -> None:
        delivery, source = self._delivery, self._sourcefile
        wait = Wait(
            file_key=delivery.file_key,
            landing_path=delivery.landing_path,
            detected_at=delivery.detected_at,
            options=(source.marker, source.marker_totals),
            watched=self._seen,
        )
        markers.start_wait(self._store, wait)

    def _trace(self, words: str) -> None:
        job = self._job
        is_known = bool(job.history) and job.history[-1].error == WAITING + words
        if not (is_known and job.message.request.command is Command.DETECT):
            job.record(Step.TRUSTED, error=WAITING + words, outcome="waiting")

    def _end_as_replaced(self, name: str) -> None:
        job = self._job
        if job.message.request.command is not Command.DETECT or not self._was_partial():
            self._trace(
                f"{name}, but it was replaced in Landing before that came. "
                "Skip it, or publish it anyway if it is whole."
            )
            return
        self._lake.skips.append([SkipMark(self._delivery.file_key, True, "the worker", job.now())])
        (operations,) = known_operations(self._lake, [job])
        operations.stop(
            Status.SKIPPED, "Skipped: it was still being written. A later delivery has all of it."
        )
        write_operations(self._lake, [operations])

    def _was_partial(self) -> bool:
        """Whether the object in Landing begins with this delivery's bytes."""
        delivery, copy = self._delivery, self._scratch_file()
        try:
            self._store.download(LANDING + delivery.landing_path, copy)
        except PermanentError:
            return False
        with copy.open("r+b") as file:
            file.truncate(min(delivery.size_bytes, copy.stat().st_size))
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        copy.unlink()
        return checksum == delivery.sha256


def _arrival(one: StoredObject | Delivery) -> datetime:
    # A copy may keep its original's modification time.
    return one.changed_at or one.modified_at
