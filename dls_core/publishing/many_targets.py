"""Publishing small files to many Delta targets, with one read and one commit of the claims for all."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from dls_core.errors import DlsError
from dls_core.lake.lake import Lake
from dls_core.publishing.claims import skipped_files, write_claims
from dls_core.publishing.conflict_resolution import related_claims
from dls_core.publishing.gate import guards_of
from dls_core.publishing.planning import PublishPlan
from dls_core.publishing.publisher import (
    Published,
    carry_out,
    check_still_declared,
    check_tables_are_current,
    in_order,
    plan_for,
    published,
)
from dls_core.publishing.staging.staged_file import FileToPublish, StagedFile, stage
from dls_core.publishing.targets.delta import DeltaTarget
from dls_core.publishing.targets.kinds import open_target, target_lock

# All their locks are held until the last is written.
MOST_TARGETS = 50
_SMALL_BYTES = 2**20
_OBSTACLES = (DlsError, OSError)

Files = Sequence[FileToPublish]


@dataclass(frozen=True)
class _Planned:
    target: DeltaTarget
    staged: Sequence[StagedFile]
    plan: PublishPlan
    write: Callable[[], None]


def can_go_with_others(files: Files) -> bool:
    """Whether a source file's files are few and small, and go to the lake under distinct paths."""
    settings, parsed = files[0].declared.settings, [file.parsed for file in files]
    return (
        not settings.connection
        and len({file.delivery.landing_path for file in files}) == len(files)
        and not any(isinstance(level.data, Path) for one in parsed for level in one.levels)
        and sum(one.bytes_in_memory for one in parsed) <= _SMALL_BYTES
    )


def publish_to_many(
    lake: Lake, groups: Sequence[Files], scratch: Path
) -> Generator[tuple[str, Published], None, None]:
    """Publishes each group to a target of its own, and yields the files' keys and outcomes.

    A group with any obstacle, such as a monitor, a busy target or a bad file, is left for `publish`.
    """
    with ExitStack() as locks:
        locked = []
        for files in groups:
            with suppress(*_OBSTACLES):
                target = open_target(lake, files[0].declared.settings, scratch)
                assert isinstance(target, DeltaTarget)
                locks.enter_context(lake.store.lock(target_lock(target.key), wait_seconds=0))
                if not guards_of(lake, target):
                    locked.append((target, files))
        planned = [*_planned(lake, locked, scratch)] if locked else []
        claims = write_claims(lake, (claim for one in planned for claim in one.plan.resolution.claims))
        for one in planned:
            with suppress(*_OBSTACLES):
                carry_out(lake, one.target, one.staged[0].file.declared, one.plan, claims, one.write)
                yield from ((file.key, published(one.target, file, one.plan)) for file in one.staged)


def _planned(lake: Lake, locked: Sequence[tuple[DeltaTarget, Files]], scratch: Path) -> Iterator[_Planned]:
    groups = [files for _, files in locked]
    skipped = skipped_files(lake, [file.delivery.file_key for files in groups for file in files])
    tables = lake.store.folders("published")
    for (target, files), known in zip(locked, related_claims(lake, groups), strict=True):
        if any(file.delivery.file_key in skipped for file in files):
            continue
        with suppress(*_OBSTACLES):
            staged = [stage(file, scratch) for file in in_order(lake, files)]
            target.listed_tables = tables
            check_still_declared(lake, target, files)
            check_tables_are_current(lake, target, staged)
            plan = plan_for(lake, target, target.shapes(), staged, known)
            yield _Planned(target, staged, plan, target.prepare(plan.changes))
