"""Resolving conflicts between new deliveries and those that their target already has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from dls_core.lake.catalog.patterns import has_wildcard
from dls_core.lake.lake import Lake
from dls_core.lake.sql import one_of
from dls_core.lake.tables.rows import Claim, ClaimState
from dls_core.publishing.claims import files_present, newest_claims
from dls_core.publishing.duplicates import check_no_duplicate
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.methods.base import publish_method
from dls_core.publishing.precedence import Precedence, Verdict
from dls_core.publishing.staging.staged_file import FileToPublish
from dls_core.publishing.staging.table_shape import TableShape
from dls_core.publishing.targets.base import TargetTables


@dataclass(frozen=True)
class Resolution:
    # The verdict on each file being published, by file key.
    verdicts: Mapping[str, Verdict]
    # Files whose rows are deleted: those being published again, and those being replaced.
    removed_files: frozenset[str] = frozenset()
    # The one file that the tables will hold, where it replaces all others.
    only_file: str | None = None
    # The claims to store before the commit, and the files' previous claims.
    claims: Sequence[Claim] = ()
    earlier_claims: Mapping[str, Claim] = field(default_factory=dict)
    # Rows of other deliveries come back, and only Raw Archive has those.
    needs_replay: bool = False


def related_claims(lake: Lake, groups: Sequence[Sequence[FileToPublish]]) -> list[dict[str, Claim]]:
    """For the files of each target, its stored claims that may conflict with theirs, by file key."""
    files = [file for group in groups for file in group]
    appended = [file for file in files if publish_method(file.declared.settings.method).accumulates]
    declared = [group[0].declared for group in groups]
    snapshots = (key for one in declared if one.settings.method.takes_snapshots for key in one.sourcefiles)
    related: dict[str, Sequence[object]] = {
        "landing_path": [file.delivery.landing_path for file in files],
        "rows_digest": [file.rows_digest for file in appended],
        "sha256": [file.delivery.sha256 for file in appended],
        "sourcefile": [*snapshots],
    }
    predicate = " or ".join(one_of(column, values) for column, values in related.items() if values)
    sourcefiles = one_of("sourcefile", (key for one in declared for key in one.sourcefiles))
    claims = lake.claims.rows(f"{sourcefiles} and ({predicate})")
    return [
        newest_claims(claim for claim in claims if claim.sourcefile in one.sourcefiles) for one in declared
    ]


def resolve_conflicts(
    lake: Lake,
    target: TargetTables,
    shapes: Mapping[str, TableShape],
    files: Sequence[FileToPublish],
    known: Mapping[str, Claim],
) -> Resolution:
    """Decides which files count and whose rows go. They share one source file and have distinct paths."""
    declared = files[0].declared
    method, precedence = publish_method(declared.settings.method), Precedence(lake, declared)
    takes_snapshots = declared.settings.method.takes_snapshots
    paths = {file.delivery.landing_path for file in files}
    own = {
        f.delivery.file_key: claim_for(
            lake, f, known.get(f.delivery.file_key), f.rows_digest if method.accumulates else None
        )
        for f in files
    }
    others = {
        k: one for k, one in known.items() if k not in own and (takes_snapshots or one.landing_path in paths)
    }
    verdicts = precedence.of([*others.values(), *own.values()])
    republished = [
        known[f.delivery.file_key] for f in files if f.published_before and f.delivery.file_key in known
    ]
    before = precedence.of([*others.values(), *republished])

    counting = {key for key, verdict in verdicts.items() if verdict.counts}
    if method.accumulates:
        new = [
            f
            for f in files
            if f.delivery.file_key in counting and not _is_published(known.get(f.delivery.file_key))
        ]
        _check_resends(new, [others[key] for key in counting & others.keys()])
        check_no_duplicate(target, shapes, new, own, known)

    replaces_all = method.replaces_table and len(counting) == 1 and counting <= own.keys()
    slots = {precedence.slot(claim) for claim in own.values()} - {None}
    replaced = [
        k
        for k, one in others.items()
        if k not in counting and (one.landing_path in paths or precedence.slot(one) in slots)
    ]
    removed = set() if replaces_all else files_present(target, shapes, replaced)
    oldest = min(map(declared.order, own.values()))
    return Resolution(
        {key: verdicts[key] for key in own},
        frozenset(removed | (own.keys() & known.keys())),
        min(counting) if replaces_all else None,
        [*(own | precedence.compared).values()],
        {key: known[key] for key in own.keys() & known.keys()},
        any(key in counting and not before[key].counts for key in others)
        # A key that the removed file had may belong to a delivery between the two.
        or bool(declared.settings.keys and any(declared.order(others[key]) > oldest for key in removed)),
    )


def claim_for(lake: Lake, file: FileToPublish, earlier: Claim | None, digest: str | None) -> Claim:
    delivery, now = file.delivery, lake.clock()
    claim = Claim(
        target=file.declared.key,
        sourcefile=file.sourcefile.key,
        file_key=delivery.file_key,
        state=ClaimState.PUBLISHED,
        landing_path=delivery.landing_path,
        raw_key=delivery.raw_key or "",
        file_type=file.parsed.file_type,
        modified_at=delivery.modified_at,
        detected_at=delivery.detected_at,
        sha256=delivery.sha256 or "",
        size_bytes=delivery.size_bytes,
        records=file.checked.records,
        rows_digest=digest,
        begins_with=[],
        differs_from=[],
        published_at=now,
        claimed_at=now,
    )
    kept = ("begins_with", "differs_from", "published_at", "claimed_at")
    return replace(claim, **{name: getattr(earlier, name) for name in kept}) if earlier else claim


def _is_published(claim: Claim | None) -> bool:
    return claim is not None and claim.state == ClaimState.PUBLISHED


def _check_resends(files: Sequence[FileToPublish], counting: Sequence[Claim]) -> None:
    """Fails a file whose path was already published, unless `on_resend` says what to do.

    A pattern without a wildcard is exempt, since all its deliveries have the same name.
    """
    paths = {claim.landing_path for claim in counting}
    for file in files:
        is_open = file.sourcefile.target.on_resend is None and has_wildcard(file.sourcefile.pattern)
        if is_open and file.delivery.landing_path in paths:
            raise PublishError(
                ErrorType.RESENT_WITH_OTHER_CONTENT,
                "This path was published before, with other content. Set the target's on_resend to replace "
                "(the earlier rows go) or append (both stay), then publish the file again.",
            )
