"""Reviewing a held file, and applying a fix that releases the feed's held files."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC

from dls_core.actions.availability import is_offered
from dls_core.actions.catalog import save_sourcefile, stored_version
from dls_core.actions.contracts import accept_deviations, write_contract
from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_contents import archived_file
from dls_core.actions.log import logged_action
from dls_core.actions.retrigger import plan_keys
from dls_core.actions.retrigger_sending import Result, apply_plan
from dls_core.auth.roles import Actor, Permission
from dls_core.config.validation_errors import validated
from dls_core.contracts.appending import optional, with_fields
from dls_core.contracts.contract import Contract
from dls_core.contracts.deviations import Deviation, DeviationKind, accepting, compare
from dls_core.contracts.registry.replies import Reply, Written, error_reply
from dls_core.contracts.renames import RENAMED, possible_renames
from dls_core.contracts.validation import results
from dls_core.errors import Conflict, DlsError, NotFound
from dls_core.holds.checking import Checked
from dls_core.holds.feed import Feed, with_formats
from dls_core.holds.feed_history import Settlement, Shape, editing_history
from dls_core.holds.hold import HELD, Cause, Fix, Hold
from dls_core.holds.shape_check import field_name
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.catalog.sourcefiles import HoldOrPublish, SourceFile, sourcefile_key
from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal
from dls_core.publishing.duplicates import PUBLISH_DUPLICATES
from dls_core.trace.files import TracedFile
from dls_core.trace.unresolved import held_files


@dataclass(frozen=True)
class HoldReview:
    file_key: str
    feed: Feed
    sourcefile_version: int
    # The holds under the current settings and contract. Empty if a change has since resolved them.
    holds: tuple[Hold, ...]
    # What accepting the file's fields would record.
    shape: Shape
    may_lack: frozenset[str]
    accepting_contract: Contract | None


def review_hold(lake: Lake, actor: Actor, file: TracedFile) -> HoldReview:
    version = stored_version(lake, Kind.SOURCEFILE, sourcefile_key(file.system or "", file.sourcefile or ""))
    if not version:
        raise NotFound("The file's source file has been removed.")
    with archived_file(lake, actor, file) as archived:
        feed, checked = archived.feed, archived.check()
        may_accept = any(fix.accepts_shape for hold in checked.holds for fix in hold.fixes)
        found = compare(feed.contract, checked.profile()) if feed.contract and may_accept else []
        return HoldReview(
            file.file_key,
            feed,
            version,
            _with_renames(checked, found) or _duplicate(lake, file, feed.sourcefile),
            checked.shape.as_shape(),
            frozenset(feed.path_of(*field) for field in checked.shape.missing),
            _accepting(feed.contract, checked, found) if feed.contract and may_accept else None,
        )


def settle_hold(lake: Lake, actor: Actor, review: HoldReview, fix: Fix | None) -> Result:
    """Applies the fix, if there is one, and queues the feed's held files to be read and checked again."""
    sourcefile = review.feed.sourcefile
    if fix:
        subject = f"{sourcefile.key}: {fix.label}"
        with logged_action(
            lake, actor, Permission.EDIT_CATALOG, "settle_hold", subject, file_keys=[review.file_key]
        ):
            _change_declarations(lake, actor, review, fix)
            _change_history(lake, review, fix)
    return _send_through(lake, actor, [review.file_key, *held_files(lake, sourcefile.key)])


def accept_renames(lake: Lake, actor: Actor, source: results.Checked, renames: list[Deviation]) -> Written:
    """Adds new names to their fields' aliases, and queues the feed's held files to be checked again."""
    written = accept_deviations(lake, actor, source, renames)
    is_refused = isinstance(written, Reply) and not written.ok
    if not is_refused and is_offered(lake, "settle_hold") and (held := held_files(lake, source.key)):
        _send_through(lake, actor, held)
    return written


def _send_through(lake: Lake, actor: Actor, file_keys: Iterable[str]) -> Result:
    plan = plan_keys(lake, LOAD_TRUSTED, list(dict.fromkeys(file_keys)))
    return apply_plan(lake, actor, replace(plan, permission=Permission.EDIT_CATALOG))


def _with_renames(checked: Checked, found: list[Deviation]) -> tuple[Hold, ...]:
    """Returns the holds, where those about the file's fields first offer what may have been renamed."""
    contract, shape = checked.feed.contract, checked.shape
    # Renames cannot explain such a file, which is likelier to be an error page.
    if not shape.is_recognised and len(shape.new) < len(shape.absent):
        return checked.holds
    renames = [
        Fix(RENAMED, f"{field_name((one.level, one.alias_of or ''))} → {one.field}", rename=one)
        for one in (possible_renames(contract, shape.absent, found) if contract and found else ())
    ]
    return tuple(
        replace(hold, fixes=(*renames, *hold.fixes)) if any(fix.accepts_shape for fix in hold.fixes) else hold
        for hold in checked.holds
    )


def _duplicate(lake: Lake, file: TracedFile, sourcefile: SourceFile) -> tuple[Hold, ...]:
    """Returns the file's duplicate hold, if any, from its last publish event: only publishing finds one."""
    operations = lake.own.publish_events.rows(
        f"day >= {literal(file.detected_at.astimezone(UTC).date())} and file_key = {literal(file.file_key)}"
    )
    latest = max(operations, key=lambda one: one.event_at, default=None)
    if (
        not latest
        or latest.error_type != Cause.DUPLICATE
        or sourcefile.target.on_duplicate != HoldOrPublish.HOLD
    ):
        return ()
    return (Hold(Cause.DUPLICATE, (latest.error or "").removeprefix(HELD), (PUBLISH_DUPLICATES,)),)


def _accepting(contract: Contract, checked: Checked, found: list[Deviation]) -> Contract:
    """Returns the contract with a file's new fields added and its missing ones optional.

    Type deviations are left alone, since widening a type changes the table.
    """
    wider = accepting(contract, [one for one in found if one.kind is DeviationKind.MISSING_IN_CONTRACT])
    fields = dict(wider.keyed_fields())
    for key in fields.keys() & set(checked.shape.missing):
        fields[key] = optional(fields[key])
    for key in fields.keys() & set(checked.stand_ins):
        fields[key] = fields[key].model_copy(update={"exclude_from_profiling": True})
    return with_fields(wider, fields, {level.path: level.description for level in wider.levels})


def _change_declarations(lake: Lake, actor: Actor, review: HoldReview, fix: Fix) -> None:
    sourcefile, contract = review.feed.sourcefile, review.feed.contract
    if fix.options or fix.target:
        values = sourcefile.model_dump()
        values |= {
            "options": {**values["options"], **fix.options},
            "target": {**values["target"], **fix.target},
        }
        save_sourcefile(
            lake, actor, validated(SourceFile, values), review.sourcefile_version, from_now_on=True
        )
    changed = (
        review.accepting_contract
        if fix.accepts_shape
        else contract and with_formats(contract, {**fix.formats})
    )
    if contract and fix.rename:
        changed = accepting(contract, [fix.rename])
    if changed and changed != contract:
        try:
            write_contract(
                lake,
                actor,
                sourcefile.system,
                sourcefile.name,
                changed,
                append=False,
                from_now_on=not (fix.accepts_shape or fix.rename),
            )
        except DlsError as error:
            raise Conflict(
                f"The contract of {sourcefile.key} was not changed. {error_reply(error).reason}"
            ) from error


def _change_history(lake: Lake, review: HoldReview, fix: Fix) -> None:
    feed, now, file_key = review.feed, lake.clock(), review.file_key
    fields = dict(feed.contract.keyed_fields()) if feed.contract else {}
    with editing_history(lake, feed.sourcefile.key) as history:
        # Record the choice, so that the hold ends even if the option already had this value.
        for name in fix.options.keys() & {"decimal", "date_format"}:
            chosen = str(fix.options[name])
            history.settlements.append(
                Settlement(option=name, before=chosen, after=chosen, at=now, file_key=file_key)
            )
        for key, value_format in fix.formats.items():
            history.settlements.append(
                Settlement(
                    field=key, before=fields[key].format, after=value_format, at=now, file_key=file_key
                )
            )
            history.formats[feed.path_of(*key)] = {value_format: file_key}
        if fix.encoding:
            history.choose_encoding(fix.encoding, file_key)
        if fix.accepts_shape:
            history.add_shape(review.shape)
            history.may_lack |= review.may_lack
