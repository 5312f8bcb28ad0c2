"""Renaming a source file along with its contract and history. Its table keeps its name."""

from functools import partial

from dls_core.actions.availability import require_offered
from dls_core.actions.catalog import editing
from dls_core.actions.log import logged_action
from dls_core.alerts.renames import move_completions, problems_follow
from dls_core.auth.roles import Actor, Permission
from dls_core.config.validation_errors import validated
from dls_core.contracts.contract import Contract
from dls_core.contracts.drafting.kept_edits import KeptEdits
from dls_core.contracts.registry.catalog import CatalogRegistry, registry_for
from dls_core.errors import Conflict, InvalidInput, NotFound
from dls_core.holds.feed_history import move_history
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.detection import DETECTION_LOCK
from dls_core.lake.lake import Lake
from dls_core.lake.sql import literal, one_of
from dls_core.pipeline.batch_locks import Rename, renames_under_way, wait_for_batches
from dls_core.publishing.declarations import Declarations
from dls_core.publishing.rebuild_requests import rebuilding_lock

_MOVED_KINDS = (Kind.SOURCEFILE, Kind.CONTRACT, Kind.KEPT_EDITS)


def rename_sourcefile(lake: Lake, actor: Actor, old_key: str, new_key: str) -> SourceFile:
    """Renames a source file while its files wait. If interrupted, the same call finishes it."""
    actor.require(Permission.EDIT_CATALOG)
    require_offered(lake, "rename_sourcefile")
    old_key, new_key = ("/".join(part.strip() for part in key.split("/")) for key in (old_key, new_key))
    with editing(lake):
        rename, renamed = _broken_off(lake, old_key, new_key) or _checked(lake, old_key, new_key)
        subject = f"{old_key} → {new_key}"
        with logged_action(lake, actor, Permission.EDIT_CATALOG, "rename_sourcefile", subject):
            lake.store.write(rename.key, rename.model_dump_json().encode())
            try:
                with problems_follow(lake, old_key, new_key, actor.name):
                    _carry_out(lake, actor, rename, renamed)
            except Exception:
                if not _is_in_catalog(lake, rename):  # nothing has changed, so its files need not wait
                    lake.store.delete(rename.key)
                raise
    return renamed


def _broken_off(lake: Lake, old_key: str, new_key: str) -> tuple[Rename, SourceFile] | None:
    for key, rename in renames_under_way(lake).items():
        if not _is_in_catalog(lake, rename):
            lake.store.delete(rename.key)
        elif (rename.old, rename.new) == (old_key, new_key):
            return (rename, renamed) if (renamed := Declarations.of(lake).last_declared(new_key)) else None
        elif key in (old_key, new_key):
            raise Conflict(rename.note)
    return None


def _checked(lake: Lake, old_key: str, new_key: str) -> tuple[Rename, SourceFile]:
    old = lake.catalog.document(Kind.SOURCEFILE, old_key, SourceFile)
    if old is None:
        raise NotFound(f"There is no source file {old_key}. `dls export` shows the source files.")
    if new_key.count("/") != 1:
        raise InvalidInput("Write the new name as SYSTEM/NAME, such as shop/orders.")
    renamed, entries = _called(old, new_key), lake.catalog.table.rows(one_of("kind", _MOVED_KINDS))
    current = {one.key for one in lake.sourcefiles()}
    for name in {one.name for one in entries if one.body and one.name.casefold() == new_key.casefold()}:
        if name not in current:
            raise InvalidInput(f"A removed source file, {name}, still has its past there. Use another name.")
        # Some file systems ignore letter case in names.
        raise InvalidInput(f"{name} exists already. Use a name that differs in more than letter case.")
    _check_remote_contract(lake, old, renamed)
    return Rename(old=old_key, new=new_key, revision=max(one.revision for one in entries)), renamed


def _check_remote_contract(lake: Lake, old: SourceFile, new: SourceFile) -> None:
    """Refuses a rename until an external contract server has the contract under the new name too."""
    if isinstance(registry := registry_for(lake), CatalogRegistry):
        return
    before, after = (registry.get(one.system, one.name) for one in (old, new))
    if before and (after is None or after.levels != before.levels):
        raise InvalidInput(
            f"The contract of {old.key} is on the server that DLS_CONTRACT_API names. Rename it there first, "
            f"or register the same contract there as {new.key}. Then rename the source file here."
        )


def _carry_out(lake: Lake, actor: Actor, rename: Rename, renamed: SourceFile) -> None:
    """Renames the source file in the catalog, trace, claims, profiles and events. It is safe to repeat."""
    system, _, name = rename.old.partition("/")
    traced = f"system = {literal(system)} and sourcefile = {literal(name)}"
    names = {"system": renamed.system, "sourcefile": renamed.name}
    wait_for_batches(lake, [rename.old])
    with lake.store.lock(rebuilding_lock(renamed.target_key)):
        # A worker finds a file's source file by the name in its trace, so these two change together.
        with lake.store.lock(DETECTION_LOCK):
            if not _is_in_catalog(lake, rename):
                with lake.store.lock("contract-editing"):
                    moved = partial(_moved, rename.new)
                    lake.catalog.rename(_MOVED_KINDS, rename.old, rename.new, moved, actor.name)
            lake.own.file_events.update(names, traced)
        lake.claims.update({"sourcefile": rename.new}, f"sourcefile = {literal(rename.old)}")
        lake.own.publish_events.update(names, traced)
        lake.own.profiles.update(names, traced)
        move_history(lake, rename.old, rename.new)
        move_completions(lake, rename.old, rename.new)
        lake.store.delete(rename.key)


def _is_in_catalog(lake: Lake, rename: Rename) -> bool:
    past = lake.catalog.history(Kind.SOURCEFILE, rename.old)
    return any(entry.version == 0 and entry.revision > rename.revision for entry in past)


def _moved(key: str, kind: Kind, body: str) -> SourceFile | Contract | KeptEdits:
    if kind is Kind.KEPT_EDITS:
        return KeptEdits.model_validate_json(body)
    if kind is Kind.SOURCEFILE:
        return _called(SourceFile.model_validate_json(body), key)
    system, _, name = key.partition("/")
    return Contract.model_validate_json(body).model_copy(update={"system": system, "sourcefile": name})


def _called(sourcefile: SourceFile, key: str) -> SourceFile:
    """Returns the source file under a new key, naming its table explicitly if the default would change."""
    system, _, name = key.partition("/")
    renamed = validated(SourceFile, sourcefile.model_dump() | {"system": system, "name": name})
    if renamed.table == sourcefile.table:
        return renamed
    return renamed.model_copy(update={"target": sourcefile.named_target})
