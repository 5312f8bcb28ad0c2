"""Destroying every copy that the lake has made of a purged delivery's values."""

import hashlib
import json
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from dls_core.errors import PermanentError
from dls_core.formats.levels.paths import ROOT, child_path
from dls_core.holds.feed_history import editing_history
from dls_core.lake.archive import fetch_archived
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.catalog.sourcefiles import SourceFile, Target
from dls_core.lake.lake import Lake
from dls_core.lake.markers import end_wait
from dls_core.lake.sql import literal, one_of
from dls_core.lake.storage.base import LockBusy
from dls_core.lake.tables.rows import WITHDRAWN, Claim, Delivery, Purge, Step
from dls_core.publishing.claims import read_claims
from dls_core.publishing.declarations import Declarations, DeclaredTarget
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.rebuild_requests import FOLDER, rebuilding_lock
from dls_core.publishing.rejects import delete_rejects
from dls_core.publishing.staging.table_shape import FILE_KEY, TableShape
from dls_core.publishing.targets.base import TableChange, TargetTables
from dls_core.publishing.targets.kinds import open_target, target_lock
from dls_core.quality.runs.problem_rows import destroy_measured_values
from dls_core.rebuilding.planning import delete_changes

_BLOCK_BYTES = 2**20


def shadow_folder(target: str) -> str:
    """Returns the folder for a target's shadow tables. Not URL-quoted: deltalake cannot read `%` in it."""
    return posixpath.join(FOLDER, "work", target.replace(":", "."))


def purged(lake: Lake) -> dict[str, Purge]:
    """Returns the purge records, keyed both by file key and by checksum."""
    return {name: one for one in lake.purges.rows() for name in (one.file_key, one.sha256) if name}


def purge_note(lake: Lake, by: str, reason: str, delivery: Delivery) -> str:
    landed = landing_url(lake, delivery)
    return f"Purged by {by}: {reason.rstrip('.')}. If {landed} still holds it, delete that yourself."


def landing_url(lake: Lake, delivery: Delivery) -> str:
    return lake.store.url(f"{Step.LANDING}/{delivery.landing_path}")


def with_copies(lake: Lake, file_keys: Collection[str]) -> dict[str, Delivery]:
    """Returns these deliveries, their partial uploads and all with the same bytes, by file key."""
    found = _deliveries(lake, one_of("file_key", file_keys))
    by_path = defaultdict(list)
    for one in _deliveries(
        lake, one_of("landing_path", (one.landing_path for one in found.values()))
    ).values():
        by_path[one.landing_path].append(one)
    for whole in [*found.values()]:
        shorter = [
            one
            for one in by_path[whole.landing_path]
            if one.sha256 and 0 < one.size_bytes < whole.size_bytes and one.file_key not in found
        ]
        found |= {one.file_key: one for one in _beginnings(lake, whole, shorter)}
    return found | same_bytes(lake, found.values())


def same_bytes(lake: Lake, deliveries: Iterable[Delivery]) -> dict[str, Delivery]:
    """Returns the deliveries with the same checksum as any of these, by file key. Empty files never match."""
    return _deliveries(
        lake, one_of("sha256", (one.sha256 for one in deliveries if one.sha256 and one.size_bytes))
    )


def destroy_copies(lake: Lake, deliveries: Sequence[Delivery], sourcefiles: Collection[str]) -> None:
    """Destroys the lake's copies of the data of deliveries that no longer count in their tables.

    `sourcefiles` are the source files that they arrived under. Safe to repeat: the readings, which say what
    field names to look for, are deleted last.
    """
    keys, since = {one.file_key for one in deliveries}, min(one.detected_at for one in deliveries)
    claims, declarations = lake.claims.rows(one_of("file_key", keys)), Declarations.of(lake)
    sourcefiles = {*sourcefiles, *(claim.sourcefile for claim in claims)}
    _delete_from_zones(lake, deliveries)
    delete_rejects(lake, keys)
    for key in keys:
        end_wait(lake.store, key)
    lake.own.profiles.destroy(one_of("file_key", keys))
    versions = [one for key in sourcefiles for one in _versions(lake, key)]
    for key in sourcefiles:
        names = replace(_Names.of(lake, [key], keys), owns_the_rest=False)
        with editing_history(lake, key) as history:
            history.forget(keys)
            history.forget_fields(names.is_own)
    destroy_measured_values(lake, {one.table for one, _ in versions}, keys, since)
    for settings in _written_to(versions, claims):
        with lake.store.scratch() as scratch:
            _clear_target(lake, declarations.target(settings), claims, scratch)
    _destroy_names(lake, one_of("file_key", keys))


def _destroy_names(lake: Lake, files: str) -> None:
    """Removes the files' field, level and table names from the trace. Steps and timestamps stay."""
    gone = {"error": "It stopped here. The cause went with the purged file."}
    lake.own.file_events.update(gone, f"{files} and error is not null and step != {literal(WITHDRAWN)}")
    lake.own.file_events.destroy("false")
    lake.own.publish_events.update(gone, f"{files} and error is not null and status != {literal(WITHDRAWN)}")
    lake.own.publish_events.destroy(f"{files} and source_level != {literal(ROOT)}")
    lake.readings.destroy(files)


@dataclass(frozen=True)
class _Names:
    """The field and level paths to purge or keep, since a JSON key or a header can itself be data."""

    # Paths that only the purged files have, and paths that other deliveries have.
    own: set[str]
    known: set[str]
    # True if the purged files' paths were not recorded but all others' were, so unknown paths are theirs.
    owns_the_rest: bool

    @classmethod
    def of(cls, lake: Lake, sourcefiles: Iterable[str], file_keys: Collection[str]) -> "_Names":
        others = read_claims(lake, sourcefiles).keys() - {*file_keys} - purged(lake).keys()
        (own, has_own), (known, has_known) = (_paths_in(lake, keys) for keys in (file_keys, others))
        return cls(own - known, known, has_known and not has_own)

    def is_own(self, level: str, name: str | None = None) -> bool:
        path = _path(level, name)
        return path in self.own or (self.owns_the_rest and path not in self.known)


def _paths_in(lake: Lake, file_keys: Collection[str]) -> tuple[set[str], bool]:
    """Returns the files' recorded field and level paths, and whether every file has such a record."""
    read = lake.readings.read(
        f"fields is not null and {one_of('file_key', file_keys)}", ["file_key", "fields"]
    )
    shapes = (json.loads(fields) for fields in read["fields"].unique().to_pylist())
    paths = {_path(level, name) for one in shapes for level, names in one.items() for name in (None, *names)}
    return paths, len(read["file_key"].unique()) == len(file_keys)


def _path(level: str, name: str | None = None) -> str:
    """Returns a normalised path, the same for a list's level as for a column holding the list as text."""
    return (level if name is None else child_path(level, name)).replace("[]", "").casefold()


def _deliveries(lake: Lake, predicate: str) -> dict[str, Delivery]:
    """Returns the matching deliveries by file key, preferring the record that has a checksum."""
    return {
        one.file_key: one for one in sorted(lake.deliveries.rows(predicate), key=lambda one: bool(one.sha256))
    }


def _beginnings(lake: Lake, whole: Delivery, shorter: Sequence[Delivery]) -> Iterator[Delivery]:
    if not shorter:
        return
    start = hashlib.sha256()
    with (
        suppress(PermanentError),  # without an archived copy there is nothing to compare
        lake.store.scratch() as scratch,
        fetch_archived(lake.store, whole, scratch).open("rb") as file,
    ):
        for one in sorted(shorter, key=lambda one: one.size_bytes):
            while block := file.read(min(one.size_bytes - file.tell(), _BLOCK_BYTES)):
                start.update(block)
            if start.hexdigest() == one.sha256:
                yield one


def _delete_from_zones(lake: Lake, deliveries: Sequence[Delivery]) -> None:
    """Deletes the deliveries from Raw Archive and Trusted.

    It looks under every source file, since one can be renamed and a crash can leave a copy unrecorded.
    """
    store, by_day = lake.store, defaultdict(set)
    for one in deliveries:
        by_day[str(one.day)].add(one.file_key)
    systems = (f"{zone}/{name}" for zone in (Step.RAW, Step.TRUSTED) for name in store.folders(zone))
    for folder in (f"{system}/{name}" for system in systems for name in store.folders(system)):
        for day in by_day.keys() & store.folders(folder):
            for key in by_day[day].intersection(store.folders(f"{folder}/{day}")):
                store.delete(f"{folder}/{day}/{key}")


def _versions(lake: Lake, key: str) -> Iterator[tuple[SourceFile, datetime]]:
    """Yields each version of a source file with the time that it was saved, oldest first."""
    for entry in lake.catalog.history(Kind.SOURCEFILE, key):
        if entry.body:
            yield SourceFile.model_validate_json(entry.body), entry.written_at


def _written_to(versions: Sequence[tuple[SourceFile, datetime]], claims: Sequence[Claim]) -> list[Target]:
    """Returns the claims' targets and any that a rebuild has since moved their rows to, newest first."""
    found = {
        one.target_key: one.named_target
        for one, saved_at in versions
        if any(
            claim.target == one.target_key or (claim.sourcefile == one.key and claim.published_at <= saved_at)
            for claim in claims
        )
    }
    return [*found.values()][::-1]


def _clear_target(lake: Lake, declared: DeclaredTarget, claims: Sequence[Claim], scratch: Path) -> None:
    target, keys = open_target(lake, declared.settings, scratch), {claim.file_key for claim in claims}
    names = _Names.of(lake, {*declared.sourcefiles, *(claim.sourcefile for claim in claims)}, keys)
    with lake.store.lock(target_lock(target.key)):
        try:
            shapes = target.shapes()
        except PublishError as error:
            if error.error_type is ErrorType.FOREIGN_TABLE:  # its name has been given to another table
                return
            raise
        _delete_shadows(lake, target.key)
        # A table that the source file has left may still wait for its own rebuild.
        filled = {level: one for level, one in shapes.items() if _has_values(target, one, FILE_KEY, keys)}
        target.prepare(delete_changes(filled, claims))()
        shapes = target.shapes()
        target.prepare(
            [*filter(None, (_narrowed(target, declared, one, names) for one in shapes.values()))]
        )()
        target.destroy_history()
        for shape in shapes.values():
            if (
                shape.name != target.name
                and names.is_own(shape.level)
                and not _has_values(target, shape, FILE_KEY)
            ):
                target.drop(shape.name)


def _delete_shadows(lake: Lake, target: str) -> None:
    """Deletes the shadow tables that a stopped rebuild left behind. A running one clears its own."""
    with suppress(LockBusy), lake.store.lock(rebuilding_lock(target), wait_seconds=0):
        lake.store.delete(shadow_folder(target))


def _narrowed(
    target: TargetTables, declared: DeclaredTarget, shape: TableShape, names: _Names
) -> TableChange | None:
    """Returns a change that drops the empty, undeclared columns that only purged files had, or None."""
    listed = {
        _path(*place) for contract in declared.contracts.values() for place, _ in contract.keyed_fields()
    }
    needed = {
        shape.column_called(name)
        for name in (*declared.settings.merge_columns, *declared.settings.partition_by)
    }
    kept = tuple(
        column
        for column in shape.columns
        if not names.is_own(*column.field)
        or _path(*column.field) in listed
        or column in needed
        or _has_values(target, shape, column.name)
    )
    after = replace(shape, columns=kept)
    return None if after == shape else TableChange(shape, after, lambda: iter(()), frozenset())


def _has_values(
    target: TargetTables, shape: TableShape, column: str, file_keys: Collection[str] | None = None
) -> bool:
    return any(chunk[column].null_count < chunk.num_rows for chunk in target.read(shape, [column], file_keys))
