"""Running requested rebuilds in their own thread, so that other targets' files keep moving."""

import threading
from contextlib import suppress

from dls_core.background import BackgroundThread
from dls_core.lake.lake import Lake
from dls_core.lake.storage.base import LockBusy
from dls_core.publishing.rebuild_requests import open_rebuilds, rebuilding_lock


class RebuildTask:
    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        self._thread = BackgroundThread("rebuilds")
        self._stopping = threading.Event()

    def start_due(self) -> None:
        if not self._thread.is_busy and open_rebuilds(self._lake):
            self._stopping.clear()
            self._thread.start(self.run_due, self._stopping)

    def stop(self) -> None:
        """Stops the rebuild after its current batch. Any worker can resume it from there."""
        self._stopping.set()
        self._thread.join()

    def run_due(self, stop: threading.Event) -> bool:
        """Runs every open rebuild that no other worker holds. Returns whether any finished."""
        tried, finished = set(), False
        while not stop.is_set() and (
            due := [one for one in open_rebuilds(self._lake) if one.id not in tried]
        ):
            from dls_core.pipeline.tasks.rebuilds import rebuild  # slow to import, and seldom needed

            tried.add(due[0].id)
            with (
                suppress(LockBusy),
                self._lake.store.lock(rebuilding_lock(due[0].key), wait_seconds=0),
            ):
                finished |= rebuild(self._lake, due[0].key, stop)
        return finished
