"""Publishing files to their target, many in one commit, without a bad one blocking the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dls_core.errors import RetryableError
from dls_core.lake.lake import Lake
from dls_core.lake.sql import one_of
from dls_core.lake.tables.rows import Claim, ClaimState, SkipMark
from dls_core.publishing.claims import read_claims, skipped_files, write_claims
from dls_core.publishing.conflict_resolution import claim_for, related_claims, resolve_conflicts
from dls_core.publishing.declarations import Declarations, DeclaredTarget
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.gate import Guard, guards_of, judge_files, judged_together
from dls_core.publishing.planning import PublishPlan, TableResult, plan_publish
from dls_core.publishing.precedence import Verdict
from dls_core.publishing.rebuild_requests import Rebuild, ended_rebuild, open_rebuild, request_rebuild
from dls_core.publishing.rejects import Rejects
from dls_core.publishing.staging.staged_file import FileToPublish, StagedFile, stage
from dls_core.publishing.staging.table_shape import TableShape
from dls_core.publishing.targets.base import TargetTables
from dls_core.publishing.targets.kinds import open_target, target_lock

_LOCK_WAIT_SECONDS = 10


class BeingRebuilt(RetryableError):
    def __init__(self, target: str) -> None:
        super().__init__(f"The table {target} is being rebuilt, and the file waits for that.")


@dataclass(frozen=True)
class Published:
    verdict: Verdict
    url: str
    tables: Sequence[TableResult]
    rejects: Rejects | None = None


Outcome = Published | SkipMark | PublishError
Outcomes = Iterator[tuple[str, Outcome]]


def publish(lake: Lake, files: Sequence[FileToPublish], scratch: Path) -> Outcomes:
    """Publishes files of one source file, yielding each one's key and outcome as soon as it is certain.

    A transient error raises `RetryableError`; publishing the same files again is always safe.
    """
    declared, staged, unfit = files[0].declared, [], {}
    for file in in_order(lake, files):
        try:
            staged.append(stage(file, scratch))
        except PublishError as error:
            unfit[file.delivery.file_key] = error
    target = open_target(lake, declared.settings, scratch)
    with lake.store.lock(target_lock(target.key), _LOCK_WAIT_SECONDS):
        check_still_declared(lake, target, files)
        skipped = skipped_files(lake, [file.delivery.file_key for file in files])
        staged = [file for file in staged if file.key not in skipped]
        try:
            check_tables_are_current(lake, target, staged)
        except PublishError as error:
            unfit, staged = unfit | dict.fromkeys((file.key for file in staged), error), []
        _take_back(lake, declared, [file for file in files if file.delivery.file_key in unfit | skipped])
        yield from (unfit | skipped).items()
        guards = guards_of(lake, target)
        for distinct in _without_repeated_paths(staged):
            for together in judged_together(lake, target, guards, distinct) if guards else [distinct]:
                yield from _publish_or_split(lake, target, together, guards)


def in_order(lake: Lake, files: Sequence[FileToPublish]) -> list[FileToPublish]:
    return sorted(files, key=lambda file: file.declared.order(claim_for(lake, file, None, None)))


def check_still_declared(lake: Lake, target: TargetTables, files: Sequence[FileToPublish]) -> None:
    """Postpones files whose target is being rebuilt, or has been edited since they were checked."""
    declared = files[0].declared
    if open_rebuild(lake, target.key):
        raise BeingRebuilt(target.key)
    if Declarations.of(lake).target(declared.settings).fingerprint != declared.fingerprint:
        raise RetryableError(f"{files[0].sourcefile.key} or its contract changed during the publish.")


def check_tables_are_current(lake: Lake, target: TargetTables, staged: Sequence[StagedFile]) -> None:
    """Refuses to publish after a failed rebuild, and requests one if column types are out of date.

    A contract on an external server can change without anyone here requesting the rebuild.
    """
    if not staged:
        return
    declared, types, ended = staged[0].file.declared, staged[0].file.types, ended_rebuild(lake, target.key)
    has_failed = bool(ended and ended.follows_edit and ended.error)
    if ended and ended.fingerprint == declared.fingerprint:
        if has_failed:
            raise PublishError(
                ErrorType.REBUILD_FAILED,
                f"The table {target.key} could not be rebuilt after an edit. {ended.error} "
                "Withdraw that file or take the edit back, then restart this one.",
            )
        return
    arriving = {field for file in staged for table in file.tables.values() for field in table.types}
    if has_failed or (types and any(types.stale_columns(one, arriving) for one in target.shapes().values())):
        _ask_for_replay(lake, declared, "Its columns have other types than its contract", follows_edit=True)
        raise BeingRebuilt(target.key)


def _without_repeated_paths(staged: Sequence[StagedFile]) -> Iterator[list[StagedFile]]:
    """Splits files into groups with distinct paths, since a resend needs the earlier file committed."""
    together: dict[str, StagedFile] = {}
    for file in staged:
        if file.file.delivery.landing_path in together:
            yield list(together.values())
            together = {}
        together[file.file.delivery.landing_path] = file
    if together:
        yield list(together.values())


def _publish_or_split(
    lake: Lake, target: TargetTables, staged: Sequence[StagedFile], guards: Sequence[Guard]
) -> Outcomes:
    try:
        yield from _publish_together(lake, target, staged, guards)
    except PublishError as error:
        if len(staged) == 1:
            _take_back(lake, staged[0].file.declared, [staged[0].file])
            yield staged[0].key, error
        else:
            yield from _publish_or_split(lake, target, staged[: len(staged) // 2], guards)
            yield from _publish_or_split(lake, target, staged[len(staged) // 2 :], guards)


def _publish_together(
    lake: Lake, target: TargetTables, staged: Sequence[StagedFile], guards: Sequence[Guard]
) -> Outcomes:
    declared, shapes = staged[0].file.declared, target.shapes()
    plan = plan_for(lake, target, shapes, staged)
    write = target.prepare(plan.changes)
    judgement = judge_files(lake, target, guards, shapes, staged, plan)
    outcomes: dict[str, Outcome] = dict(judgement.blocked)
    if passed := [file for file in staged if file.key not in judgement.blocked]:
        if judgement.blocked:
            plan = plan_for(lake, target, shapes, passed)
            write = target.prepare(plan.changes)
        carry_out(lake, target, declared, plan, write_claims(lake, plan.resolution.claims), write)
    if judgement.runs:
        from dls_core.quality.runs.running import record

        record(lake, judgement.runs)
    _take_back(lake, declared, [file.file for file in staged if file.key in judgement.blocked])
    outcomes |= {file.key: published(target, file, plan) for file in passed}
    yield from ((file.key, outcomes[file.key]) for file in staged)


def published(target: TargetTables, file: StagedFile, plan: PublishPlan) -> Published:
    verdict, tables = plan.resolution.verdicts[file.key], plan.results[file.key]
    return Published(verdict, target.url(tables[0].table), tables, file.rejects)


def plan_for(
    lake: Lake,
    target: TargetTables,
    shapes: Mapping[str, TableShape],
    staged: Sequence[StagedFile],
    known: Mapping[str, Claim] | None = None,
) -> PublishPlan:
    """`known` has the files' `related_claims`, if those were read under the target's lock."""
    declared, files = staged[0].file.declared, [one.file for one in staged]
    known = related_claims(lake, [files])[0] if known is None else known
    resolution = resolve_conflicts(lake, target, shapes, files, known)

    def orders(file_keys: Sequence[str]) -> dict[str, object]:
        stored = read_claims(lake, declared.sourcefiles, one_of("file_key", file_keys))
        return {claim.file_key: declared.order(claim) for claim in (*stored.values(), *resolution.claims)}

    return plan_publish(target, shapes, staged, resolution, orders)


def carry_out(
    lake: Lake,
    target: TargetTables,
    declared: DeclaredTarget,
    plan: PublishPlan,
    claims: Sequence[Claim],
    write: Callable[[], None],
) -> None:
    """Writes a plan whose claims are stored, among `claims`."""
    if plan.resolution.needs_replay or plan.uncovers_keys:
        _ask_for_replay(lake, declared, "Rows that a delivery had replaced come back")
    try:
        write()
    except (RetryableError, OSError):
        raise
    except Exception:
        _undo_claims(lake, target, declared, claims, plan)
        raise


def _undo_claims(
    lake: Lake, target: TargetTables, declared: DeclaredTarget, claims: Sequence[Claim], plan: PublishPlan
) -> None:
    """Restores the earlier claims after a commit failed permanently, and asks for a replay if needed."""
    earlier = plan.resolution.earlier_claims
    own = (claim for claim in claims if claim.file_key in plan.resolution.verdicts)
    void = ClaimState.VOID
    write_claims(
        lake,
        (
            replace(earlier[one.file_key], claimed_at=one.claimed_at)
            if one.file_key in earlier
            else replace(one, state=void)
            for one in own
        ),
    )
    if not target.is_atomic and len(plan.changes) > 1:
        _ask_for_replay(lake, declared, "A publish was refused after some of its tables were written")


def _take_back(lake: Lake, declared: DeclaredTarget, files: Sequence[FileToPublish]) -> None:
    """Voids the claims of files that end unpublished, and requests a replay to remove any rows left."""
    keys = [file.delivery.file_key for file in files if not file.published_before]
    claims = read_claims(lake, declared.sourcefiles, one_of("file_key", keys)).values() if keys else ()
    if broken_off := [claim for claim in claims if claim.state == ClaimState.PUBLISHED]:
        _ask_for_replay(lake, declared, "A publish broke off, and could not be finished")
        write_claims(lake, (replace(claim, state=ClaimState.VOID) for claim in broken_off))


def _ask_for_replay(lake: Lake, declared: DeclaredTarget, reason: str, *, follows_edit: bool = False) -> None:
    rebuild = Rebuild(
        target=declared.settings,
        reason=reason,
        requested_by="the worker",
        requested_at=lake.clock(),
        follows_edit=follows_edit,
    )
    request_rebuild(lake, rebuild)
