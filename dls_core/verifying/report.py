"""What a verification found."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Discrepancy:
    # None for rows that name no file, for a whole table, and for objects that Landing's listing skips.
    file_key: str | None
    problem: str
    landing_path: str | None = None


@dataclass(frozen=True)
class Report:
    findings: Sequence[Discrepancy]
    archived_files: int
    targets: int
    # Objects in Landing that no worker has seen yet.
    undetected_files: int
    # Files whose rows could not all be compared, mostly because a publish to their table is in progress.
    unchecked_files: int
