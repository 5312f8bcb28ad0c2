"""Which files are marked as handled without publishing."""

from collections.abc import Collection

from dls_core.lake.lake import Lake
from dls_core.lake.sql import one_of
from dls_core.lake.tables.rows import SkipMark


def skipped_files(lake: Lake, file_keys: Collection[str]) -> dict[str, SkipMark]:
    """Returns the skipped files' marks by file key. The latest request counts, and a restart wins a tie."""
    marks = lake.skips.rows(one_of("file_key", file_keys))
    latest = {
        mark.file_key: mark for mark in sorted(marks, key=lambda mark: (mark.requested_at, not mark.skipped))
    }
    return {key: mark for key, mark in latest.items() if mark.skipped}


def skip_note(mark: SkipMark) -> str:
    return f"Skipped on purpose by {mark.requested_by}. Restart it to publish it."
