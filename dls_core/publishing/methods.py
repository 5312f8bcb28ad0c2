"""Deciding what each delivery does to its target, whatever order the deliveries are published in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from dls_core.lake.lake import Lake
from dls_core.lake.patterns import has_wildcard
from dls_core.lake.rows import Claim
from dls_core.lake.sourcefiles import Method, OnResend
from dls_core.lake.sql import literal, one_of
from dls_core.publishing.claims import Effect, files_present, order_of, read_claims
from dls_core.publishing.cut_copies import cut_copy_of
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.shapes import TableShape
from dls_core.publishing.staging import FileToPublish
from dls_core.publishing.target import TargetTables


@dataclass
class Decision:
    effects: dict[str, Effect] = field(default_factory=dict)
    # Files whose rows leave the tables: what is published again, and what is replaced.
    removed_files: set[str] = field(default_factory=set)
    # Under `overwrite`, the file that the tables will hold.
    only_file: str | None = None
    # By file key, the earlier delivery that was only the start of it.
    completed: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Situation:
    lake: Lake
    target: TargetTables
    shapes: Mapping[str, TableShape]
    # Oldest first, and no path twice.
    files: Sequence[FileToPublish]


def decide(
    lake: Lake, target: TargetTables, shapes: Mapping[str, TableShape], files: Sequence[FileToPublish]
) -> Decision:
    return _METHODS[files[0].sourcefile.target.method](_Situation(lake, target, shapes, files))


def _append(now: _Situation) -> Decision:
    paths = one_of("landing_path", (file.delivery.landing_path for file in now.files))
    claims = read_claims(now.lake, now.target.key, paths)
    decision = Decision(removed_files={file.delivery.file_key for file in now.files} & claims.keys())
    rivals = {file.delivery.file_key: _rivals(file, claims) for file in now.files}
    contested = {claim.file_key for found in rivals.values() for claim in found}
    present = files_present(
        now.target, now.shapes, contested | (decision.removed_files if contested else set())
    )
    for file in now.files:
        key = file.delivery.file_key
        same_path = [claim for claim in claims.values() if claim.landing_path == file.delivery.landing_path]
        if cut := cut_copy_of(now.lake, file.delivery, same_path):
            decision.completed[key] = cut.file_key
            decision.removed_files.add(cut.file_key)
            present.discard(cut.file_key)
        was_cut = any(claim.completes == key for claim in same_path)
        effect = Effect.SUPERSEDED if was_cut else _resend_effect(file, rivals[key], present)
        decision.effects[key] = effect
        if effect is Effect.REPLACES:
            decision.removed_files |= {claim.file_key for claim in rivals[key]}
    return decision


def _on_resend(file: FileToPublish) -> OnResend | None:
    fixed_name = not has_wildcard(file.sourcefile.pattern)
    return file.sourcefile.target.on_resend or (OnResend.APPEND if fixed_name else None)


def _rivals(file: FileToPublish, claims: Mapping[str, Claim]) -> list[Claim]:
    """The other deliveries of its path that can matter to it."""
    delivery, appends = file.delivery, _on_resend(file) is OnResend.APPEND
    return [
        claim
        for claim in claims.values()
        if claim.landing_path == delivery.landing_path and claim.file_key != delivery.file_key
        if not appends or claim.sha256 == delivery.sha256
    ]


def _resend_effect(file: FileToPublish, rivals: list[Claim], present: set[str]) -> Effect:
    delivery, on_resend = file.delivery, _on_resend(file)
    contents = {claim.sha256 for claim in rivals if claim.file_key in present}
    # A replacement that broke off may have taken the child rows of the deliveries before it.
    begun = [order_of(one) for one in rivals if one.effect == Effect.REPLACES and one.file_key not in present]
    whole = [one for one in rivals if one.file_key in present and (not begun or order_of(one) > max(begun))]
    if delivery.sha256 in ({claim.sha256 for claim in whole} if on_resend is OnResend.REPLACE else contents):
        return Effect.DUPLICATE
    if on_resend is OnResend.REPLACE:
        newer = [claim for claim in rivals if order_of(claim) > order_of(delivery)]
        replaced = any(claim.sha256 in contents or not claim.records for claim in newer)
        return Effect.SUPERSEDED if replaced else Effect.REPLACES
    if contents and on_resend is None and delivery.file_key not in present:
        raise PublishError(
            ErrorType.RESENT_WITH_OTHER_CONTENT,
            "This path was published before, with other content. Set the target's on_resend to replace "
            "(the earlier rows go) or append (both stay), then publish the file again.",
        )
    return Effect.ADDS


def _overwrite(now: _Situation) -> Decision:
    since = literal(now.files[0].delivery.modified_at.isoformat())
    claims = read_claims(now.lake, now.target.key, f"modified_at >= {since}")
    present = files_present(now.target, now.shapes, claims)
    emptied = {key for key, claim in claims.items() if claim.effect == Effect.REPLACES and not claim.records}
    held = [order_of(claims[key]) for key in present | emptied]
    decision = Decision()
    for file in now.files:
        key = file.delivery.file_key
        if held and max(held) > order_of(file.delivery):
            decision.effects[key] = Effect.SUPERSEDED
        elif not file.checked.records and not file.sourcefile.target.allow_empty:
            decision.effects[key] = Effect.EMPTY
        else:
            decision.effects[key], decision.only_file = Effect.REPLACES, key
    return decision


def _merge(now: _Situation) -> Decision:
    keys = [file.delivery.file_key for file in now.files]
    claims = read_claims(now.lake, now.target.key, one_of("file_key", keys))
    return Decision(dict.fromkeys(keys, Effect.MERGES), removed_files=set(claims))


_METHODS: dict[Method, Callable[[_Situation], Decision]] = {
    Method.APPEND: _append,
    Method.OVERWRITE: _overwrite,
    Method.MERGE: _merge,
}
