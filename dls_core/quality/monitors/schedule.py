"""Running the monitors that have a cron trigger. A slot is done when its run is stored."""

import json
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import takewhile

import pyarrow.compute as pc

from dls_core.lake.catalog.documents import Kind
from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal
from dls_core.lake.storage.base import LockBusy
from dls_core.quality.library import all_monitors, monitor_versions
from dls_core.quality.monitors.cron import slots_after
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.runs.run import RunKind
from dls_core.quality.runs.stored_runs import instant


class Schedule:
    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        # A cache by monitor and version. Another worker may be further on, so the lake is checked before a
        # run.
        self._done_until: dict[tuple[str, int], datetime] = {}

    def due(self) -> list[Monitor]:
        """The scheduled monitors that may have a slot to run."""
        return [one for one in all_monitors(self._lake) if one.is_scheduled and self._next_slot(one)]

    def run_next(self, monitor: Monitor) -> bool:
        """Runs a monitor's oldest due slot. False if there is none, or another worker has the monitor."""
        from dls_core.quality.runs.running import evaluate, record

        with suppress(LockBusy), self._lake.store.lock(f"monitor-{monitor.name}", wait_seconds=0):
            key = self._key(monitor)
            self._done_until[key] = self._last_slot_run(monitor, self._done_until[key])
            if slot := self._next_slot(monitor):
                record(self._lake, [evaluate(self._lake, monitor, RunKind.SCHEDULE, slot)])
                self._done_until[key] = slot
                return True
        return False

    def _last_slot_run(self, monitor: Monitor, known: datetime) -> datetime:
        """Looks at the last days first, since a worker that has just started knows of no run at all."""
        own = f"monitor = {literal(monitor.name)} and kind = {literal(RunKind.SCHEDULE)}"
        recent = (max(known, self._lake.clock() - timedelta(days)) for days in (2, 35))
        for since in dict.fromkeys([*recent, known]):
            stored = self._lake.quality_results.read(f"{own} and sample_at > {instant(since)}", ["sample_at"])
            if stored.num_rows:
                last: datetime = pc.max(stored["sample_at"]).as_py()
                return last
        return known

    def _next_slot(self, monitor: Monitor) -> datetime | None:
        since = self._done_until[self._key(monitor)]
        slot = next(slots_after(monitor.trigger, since, self._lake.settings().tz), None)
        return slot if slot and slot <= self._lake.clock() else None

    def _key(self, monitor: Monitor) -> tuple[str, int]:
        entry = self._lake.catalog.entries(Kind.MONITOR).get(monitor.name)
        key = monitor.name, entry.version if entry else 0
        if key not in self._done_until:
            self._done_until[key] = self._has_its_trigger_since(monitor)
        return key

    def _has_its_trigger_since(self, monitor: Monitor) -> datetime:
        newest_first = reversed(monitor_versions(self._lake, monitor.name))
        same = takewhile(lambda one: json.loads(one.body or "")["trigger"] == monitor.trigger, newest_first)
        return min((entry.written_at for entry in same), default=self._lake.clock())
