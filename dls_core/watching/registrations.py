"""Since when each source file has been expected to deliver."""

from datetime import datetime
from functools import lru_cache

from dls_core.lake.catalog import Kind
from dls_core.lake.lake import Lake
from dls_core.lake.sourcefiles import SourceFile


def expected_since(lake: Lake) -> dict[str, datetime]:
    """By key: when it was registered, resumed or given its schedule. Leaves out those that expect none."""
    return _replayed(lake, lake.catalog.table.version())


@lru_cache(maxsize=1)
def _replayed(lake: Lake, _version: int) -> dict[str, datetime]:
    since: dict[str, datetime] = {}
    schedules: dict[str, object] = {}
    for entry in sorted(lake.catalog.table.rows(f"kind = '{Kind.SOURCEFILE}'"), key=lambda one: one.revision):
        source = SourceFile.model_validate_json(entry.body) if entry.body else None
        if source and source.expected_per_day and not source.paused:
            schedule = (source.expected_per_day, source.weekdays, source.due_by)
            if entry.name not in since or schedule != schedules[entry.name]:
                since[entry.name], schedules[entry.name] = entry.written_at, schedule
        else:
            since.pop(entry.name, None)
    return since
