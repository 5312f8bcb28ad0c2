"""Publishing files to their target: many in one commit, and a bad one holds up no other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dls_core.contracts.contract import Contract
from dls_core.errors import RetryableError
from dls_core.lake.lake import Lake
from dls_core.lake.rows import Claim, SkipMark
from dls_core.publishing.claims import Effect, order_of
from dls_core.publishing.failures import PublishError
from dls_core.publishing.gate import guards_of, judged
from dls_core.publishing.methods import Decision
from dls_core.publishing.planning import TableResult, plan_publish
from dls_core.publishing.shared_tables import types_in_force
from dls_core.publishing.skips import skipped_files
from dls_core.publishing.staging import FileToPublish, StagedFile, stage
from dls_core.publishing.table_conversion import conversions
from dls_core.publishing.target import TargetTables
from dls_core.publishing.targets import open_target, target_lock
from dls_core.quality.monitors import Monitor

_LOCK_WAIT_SECONDS = 10


@dataclass(frozen=True)
class Published:
    effect: Effect
    url: str
    tables: Sequence[TableResult]


Outcome = Published | SkipMark | PublishError
Outcomes = Iterator[tuple[str, Outcome]]


def publish(lake: Lake, files: Sequence[FileToPublish], scratch: Path) -> Outcomes:
    """Each file's key and outcome, as soon as it is certain. The files share one source file.

    A passing fault raises `RetryableError`; publishing the same files again is always safe.
    """
    sourcefile, staged = files[0].sourcefile, []
    if types := types_in_force(lake, sourcefile):
        files = [replace(file, types=types) for file in files]
    unfit = {}
    for file in sorted(files, key=lambda file: order_of(file.delivery)):
        try:
            staged.append(stage(file, scratch))
        except PublishError as error:
            unfit[file.delivery.file_key] = error
    target = open_target(lake, sourcefile, scratch)
    with lake.store.lock(target_lock(target.key), _LOCK_WAIT_SECONDS):
        # Another worker may have converted the tables since, and they must not be converted back.
        checked_under, published_under = (
            _data_types(one) for one in (files[0].checked.feed.types, types.contract if types else None)
        )
        if types_in_force(lake, sourcefile) != types or checked_under != published_under:
            raise RetryableError(f"The contract of {sourcefile.key} changed during the publish.")
        skipped = skipped_files(lake, [file.delivery.file_key for file in files])
        yield from (unfit | skipped).items()
        staged = [file for file in staged if file.key not in skipped]
        try:
            _convert_tables(target, staged, scratch)
        except PublishError as error:
            yield from ((file.key, error) for file in staged)
            return
        # A monitor judges the table as each file would leave it, so guarded files go one at a time.
        guards = guards_of(lake, target)
        for together in ([file] for file in staged) if guards else _without_repeated_paths(staged):
            yield from _publish_or_split(lake, target, together, guards)


def _data_types(contract: Contract | None) -> object:
    return contract and {key: field.data_type for key, field in contract.keyed_fields()}


def _convert_tables(target: TargetTables, staged: Sequence[StagedFile], scratch: Path) -> None:
    if staged and (types := staged[0].file.types):
        arriving = {field for file in staged for table in file.tables.values() for field in table.types}
        target.prepare(conversions(target, types, scratch, arriving))()


def _without_repeated_paths(staged: Sequence[StagedFile]) -> Iterator[list[StagedFile]]:
    """What a re-sent file does depends on the earlier one being in the table."""
    together: dict[str, StagedFile] = {}
    for file in staged:
        if file.file.delivery.landing_path in together:
            yield list(together.values())
            together = {}
        together[file.file.delivery.landing_path] = file
    if together:
        yield list(together.values())


def _publish_or_split(
    lake: Lake, target: TargetTables, staged: Sequence[StagedFile], guards: Sequence[Monitor]
) -> Outcomes:
    try:
        yield from _publish_together(lake, target, staged, guards)
    except PublishError as error:
        if len(staged) == 1:
            yield staged[0].key, error
        else:
            yield from _publish_or_split(lake, target, staged[: len(staged) // 2], guards)
            yield from _publish_or_split(lake, target, staged[len(staged) // 2 :], guards)


def _publish_together(
    lake: Lake, target: TargetTables, staged: Sequence[StagedFile], guards: Sequence[Monitor]
) -> Outcomes:
    plan = plan_publish(lake, target, staged)
    write = target.prepare(plan.changes)
    with judged(lake, target, guards, staged[0].file, plan):
        lake.claims.append([_claim(lake, target, file.file, plan.decision) for file in staged])
        write()
    for file in staged:
        tables = plan.results[file.key]
        yield file.key, Published(plan.decision.effects[file.key], target.url(tables[0].table), tables)


def _claim(lake: Lake, target: TargetTables, file: FileToPublish, decision: Decision) -> Claim:
    delivery = file.delivery
    return Claim(
        target=target.key,
        file_key=delivery.file_key,
        landing_path=delivery.landing_path,
        modified_at=delivery.modified_at,
        sha256=delivery.sha256 or "",
        size_bytes=delivery.size_bytes,
        records=file.checked.records,
        effect=decision.effects[delivery.file_key],
        completes=decision.completed.get(delivery.file_key),
        claimed_at=lake.clock(),
    )
