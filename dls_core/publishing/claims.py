"""The record of which deliveries a target has taken (claims), and which it must not take (skips)."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import timedelta

from dls_core.lake.lake import Lake
from dls_core.lake.sql import one_of
from dls_core.lake.tables.rows import Claim, ClaimState, SkipMark
from dls_core.publishing.staging.table_shape import FILE_KEY, TableShape
from dls_core.publishing.targets.base import TargetTables

# Beyond this, reading the whole column is quicker than naming the files.
_MOST_FILES_NAMED = 500


def read_claims(lake: Lake, sourcefiles: Iterable[str], predicate: str = "true") -> dict[str, Claim]:
    """Returns each file's newest claim by file key, leaving out void ones."""
    return newest_claims(lake.claims.rows(f"{one_of('sourcefile', sourcefiles)} and ({predicate})"))


def newest_claims(claims: Iterable[Claim]) -> dict[str, Claim]:
    newest = {claim.file_key: claim for claim in sorted(claims, key=lambda claim: claim.claimed_at)}
    return {key: claim for key, claim in newest.items() if claim.state != ClaimState.VOID}


def write_claims(lake: Lake, claims: Iterable[Claim]) -> list[Claim]:
    """Stores claims as their files' newest, even if this clock is behind. Needs the target's lock."""
    now = lake.clock()
    written = [
        replace(one, claimed_at=max(now, one.claimed_at + timedelta(microseconds=1))) for one in claims
    ]
    lake.claims.append(written)
    return written


def files_present(target: TargetTables, shapes: Mapping[str, TableShape], among: Collection[str]) -> set[str]:
    """Returns those of the file keys `among` that have rows in the target.

    A claim is written before the commit, so only the table can say that it was carried out. Top tables are
    written last, so a file that is in one of them is in its child tables too.
    """
    tops = (shape for shape in shapes.values() if shape.parent_level is None and among)
    named = among if len(among) <= _MOST_FILES_NAMED else None
    chunks = (chunk for shape in tops for chunk in target.read(shape, [FILE_KEY], named))
    return {key for chunk in chunks for key in chunk[FILE_KEY].unique().to_pylist()} & set(among)


def skipped_files(lake: Lake, file_keys: Collection[str]) -> dict[str, SkipMark]:
    """Returns the skipped files' marks by file key. The latest request counts, and a restart wins a tie."""
    marks = lake.skips.rows(one_of("file_key", file_keys))
    latest = {
        mark.file_key: mark for mark in sorted(marks, key=lambda mark: (mark.requested_at, not mark.skipped))
    }
    return {key: mark for key, mark in latest.items() if mark.skipped}


def skip_note(mark: SkipMark) -> str:
    return f"Skipped on purpose by {mark.requested_by}. Restart it to publish it."
