"""Alerts for files stuck at any step, unless a failed publish or a monitor has already alerted on them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from dls_core.alerts.file_causes import files_of
from dls_core.alerts.problems import AlertState, Severity, Topic
from dls_core.alerts.reporting import open_problems
from dls_core.errors import Unavailable
from dls_core.health.watchers.stopped_files import (
    StoppedFile,
    describe_files,
    is_history,
    left_as_history,
    link_since,
)
from dls_core.lake.detection import LANDING
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import Alert
from dls_core.publishing.failures import ErrorType
from dls_core.trace.unresolved import AWAITS_MARKER, open_blocks, unpublished_files
from dls_core.wording import counted

_UNMATCHED = "unmatched files"
# How long a file may keep hitting a transient error, or sit idle while the queue is empty.
_PATIENCE = timedelta(minutes=15)
_PATIENCE_WITH_A_BACKLOG = timedelta(days=1)

# A reported file stays in its alert while it is open, so a restart in progress does not close the alert.
_STUCK = f"""
    with publishes as (
        select file_key, max(event_at) as tried_at,
            bool_or(has_failed and error_type is distinct from $blocked) as publish_failed
        from unpublished_operations group by file_key),
    timed as (
        select *, case
            when exists (from transient where file_key = open_files.file_key and event_at = error_at)
                then moved_at + $patience
            when error <> coalesce(profile_error, '') and coalesce(tried_at <= moved_at, true) then moved_at
            else greatest(moved_at, tried_at) + $stillness end as stopped_at
        from open_files left join publishes using (file_key))
    select file_key, file_name, error, least(stopped_at, $now) as stopped_at, system, source, landing_url,
        detected_at
    from timed
    where file_key in (select unnest($told::text[]))
        or (timed.stopped_at <= $now and publish_failed is not true and not {AWAITS_MARKER})"""


def stuck_files(lake: Lake, problems: Mapping[str, Alert]) -> list[AlertState]:
    """Returns an alert state for each source file with stuck files, and for each system's unmatched files."""
    systems = {source.system for source in lake.sourcefiles()}
    groups: dict[tuple[str, str | None], list[dict[str, Any]]] = defaultdict(list)
    old: Counter[str] = Counter()
    is_theirs = lake.external().files is not None
    for file in _stuck(lake, {key for told in problems.values() for key in files_of(told)}):
        if file["source"]:
            subject, system = file["source"], file["system"]
        elif (folder := _top_folder(lake, file["landing_url"])) in systems:
            subject, system = f"{_UNMATCHED} of {folder}", folder
        else:
            subject, system = _UNMATCHED, None
        if is_theirs and is_history(lake, file["stopped_at"]):
            old[subject] += 1
        else:
            groups[subject, system].append(file)
    subjects = {subject for subject, _ in groups}
    return [
        *(_alert_state(lake, *group, files, problems.get(group[0])) for group, files in groups.items()),
        *(
            left_as_history(told, old[subject]) if old[subject] else _recovered(told)
            for subject, told in problems.items()
            if subject not in subjects
        ),
    ]


def _stuck(lake: Lake, told: set[str]) -> list[dict[str, Any]]:
    values = {
        "blocked": ErrorType.QUALITY_BLOCKED.value,
        "patience": _PATIENCE,
        "stillness": _PATIENCE_WITH_A_BACKLOG if _has_backlog(lake) else _PATIENCE,
        "told": sorted(told),
        "now": lake.clock(),
    }
    # Read before and after the query, since a monitor may block or release a file in between.
    blocked = _told_by_monitors(lake)
    with unpublished_files(lake) as db:
        db.register("transient", lake.transient_errors.read())
        files = db.sql(_STUCK, params=values).to_arrow_table().to_pylist()
    blocked |= _told_by_monitors(lake) if files else set()
    return [file for file in files if file["file_key"] in told or file["file_key"] not in blocked]


def _has_backlog(lake: Lake) -> bool:
    # Another pipeline may not read the embedded queue at all.
    if lake.external().files and not lake.queue.url:
        return False
    try:
        depth = lake.queue.depth()
    except Unavailable:  # a queue that is down must not silence the alert
        return False
    return bool(depth.waiting or depth.in_flight)


def _told_by_monitors(lake: Lake) -> set[str]:
    monitors = {name for name, told in open_problems(lake, Topic.QUALITY).items() if files_of(told)}
    return {block.file_key for block in open_blocks(lake) if block.monitor in monitors} if monitors else set()


def _top_folder(lake: Lake, url: str | None) -> str:
    return (lake.store.key_of(url or "") or "").removeprefix(LANDING).partition("/")[0]


def _alert_state(
    lake: Lake, subject: str, system: str | None, files: Sequence[dict[str, Any]], told: Alert | None
) -> AlertState:
    stopped = [
        StoppedFile(one["file_key"], one["file_name"], one["error"], one["stopped_at"]) for one in files
    ]
    causes, detail = describe_files(lake, stopped, told)
    first = files[0]
    if first["source"]:
        severity, title = Severity.CRITICAL, f"{subject} has {counted(len(files), 'stuck file')}"
    else:
        severity, title = Severity.WARNING, f"No source file takes {counted(len(files), 'file')} in Landing"
    link = (
        "health" if files[1:] else link_since(lake, "trace", first["detected_at"], file_key=first["file_key"])
    )
    return AlertState(Topic.STUCK_FILE, subject, severity, title, detail, link, causes, system=system)


def _recovered(told: Alert) -> AlertState:
    title = f"No file is stuck any more: {told.subject}"
    detail = "Each was published, skipped, withdrawn or superseded."
    if told.subject.startswith(_UNMATCHED):
        detail = "Each was matched, skipped or superseded."
    return AlertState(Topic.STUCK_FILE, told.subject, Severity.FINE, title, detail, "health")
