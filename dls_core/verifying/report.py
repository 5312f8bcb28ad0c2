"""What a verification found."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Discrepancy:
    # None for rows that name no file, for a table as a whole, and for what Landing's listing passes over.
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
    # Files whose rows could not all be compared, mostly since a publish beside them is under way.
    unchecked_files: int
