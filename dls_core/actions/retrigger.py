"""The kinds of action on files, and the frozen plan that says which files each takes and by what route."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from math import ceil
from typing import Any

import pyarrow as pa

from dls_core.auth.roles import Permission
from dls_core.lake.catalog import documents as catalog
from dls_core.lake.catalog.patterns import Matcher
from dls_core.lake.catalog.settings import ZoneNames
from dls_core.lake.detection import LANDING
from dls_core.lake.lake import Lake
from dls_core.rebuilding.purging import landing_url, with_copies
from dls_core.trace.file_states import file_states
from dls_core.trace.files import TracedFile, all_files
from dls_core.trace.filters import Filters
from dls_core.trace.window import Window

BATCH_SIZE = 100


@dataclass(frozen=True)
class Kind:
    # Its name in the action log and, for all but Recover, the command in its messages.
    name: str
    # The title and the effect may name zones, as in `{trusted}`.
    title: str
    effect: str
    needs_reason: bool = False

    def label(self, names: ZoneNames) -> str:
        return self.title.format_map(names.model_dump()).replace("Load Raw Archive", "Load Raw")

    def route(self, names: ZoneNames) -> str:
        return self.effect.format_map(names.model_dump())


LOAD_RAW = Kind("load_raw", "Load {raw}", "{landing} → {raw}, and onward")
LOAD_TRUSTED = Kind("load_trusted", "Load {trusted}", "{raw} → {trusted}, and onward")
RESTART = Kind("restart", "Restart", "{trusted} → {published}")
PUBLISH_ANYWAY = Kind(
    "publish_anyway",
    "Publish anyway",
    "{trusted} → {published}, past the hold or monitor that stopped it",
    needs_reason=True,
)
SKIP = Kind("skip", "Skip", "marked as handled, without publishing")
RECOVER = Kind("recover", "Recover", "each unpublished file from the latest zone that still holds it")
WITHDRAW = Kind(
    "withdraw", "Withdraw", "taken out of the tables, as if they had never come", needs_reason=True
)
PURGE = Kind(
    "purge", "Purge", "withdrawn, and every copy of their values destroyed for good", needs_reason=True
)
KINDS = {
    kind.name: kind
    for kind in (LOAD_RAW, LOAD_TRUSTED, RECOVER, RESTART, PUBLISH_ANYWAY, SKIP, WITHDRAW, PURGE)
}


@dataclass(frozen=True, slots=True)
class Trigger:
    file_key: str
    file_name: str | None
    detected_at: datetime
    url: str
    # The plan's own kind, or the one that Recover chose.
    kind: Kind
    # The file is loaded again but not published, since only a restart undoes a skip.
    stays_skipped: bool
    # A later file was published in its place, and the table may end up with the rows of both.
    is_superseded: bool


@dataclass(frozen=True, slots=True)
class LeftOut:
    file_key: str
    file_name: str | None
    reason: str


@dataclass(frozen=True)
class Plan:
    kind: Kind
    # Oldest first, the order in which they arrived.
    triggers: tuple[Trigger, ...]
    left_out: tuple[LeftOut, ...]
    action_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    # For the action log.
    reason: str = ""
    # Settling a hold also queues files, and needs only a steward's permission.
    permission: Permission = Permission.MOVE_FILES

    @property
    def batches(self) -> int:
        return ceil(len(self.triggers) / BATCH_SIZE)

    @property
    def selected(self) -> int:
        return len(self.triggers) + len(self.left_out)

    @property
    def staying_skipped(self) -> tuple[Trigger, ...]:
        return tuple(trigger for trigger in self.triggers if trigger.stays_skipped)

    @property
    def superseded(self) -> tuple[Trigger, ...]:
        return tuple(trigger for trigger in self.triggers if trigger.is_superseded)


def plan_filtered(lake: Lake, kind: Kind, window: Window, filters: Filters) -> Plan:
    """Plans an action on all the files that pass the filters now."""
    return plan_keys(lake, kind, all_files(lake, window, filters, ["file_key"])["file_key"].to_pylist())


def plan_files(lake: Lake, kind: Kind, files: Iterable[TracedFile]) -> Plan:
    return plan_keys(lake, kind, [file.file_key for file in files])


def plan_keys(lake: Lake, kind: Kind, file_keys: Sequence[str]) -> Plan:
    triggers, left_out = [], []
    # A purge names the objects that their owner has to delete, and leaves no copy behind.
    copies = with_copies(lake, file_keys) if kind is PURGE else {}
    states = file_states(lake, [*dict.fromkeys([*file_keys, *copies])])
    for file, way, reason in _judged(lake, kind, states):
        key, name = file["file_key"], file["file_name"]
        if reason:
            left_out.append(LeftOut(key, name, reason))
        else:
            stays_skipped = file["skipped"] and way in (LOAD_RAW, LOAD_TRUSTED)
            url = landing_url(lake, copies[key]) if key in copies else _url(way, file)
            is_superseded = file["superseded"] and way not in (SKIP, WITHDRAW, PURGE)
            triggers.append(Trigger(key, name, file["detected_at"], url, way, stays_skipped, is_superseded))
    return Plan(kind, tuple(sorted(triggers, key=lambda trigger: trigger.detected_at)), tuple(left_out))


def why_not(lake: Lake, kind: Kind, states: pa.Table) -> str | None:
    """Returns why the action applies to none of these rows of `file_states`, or None if any is eligible."""
    reasons: dict[str, None] = {}
    for _, _, reason in _judged(lake, kind, states):
        if reason is None:
            return None
        reasons[reason] = None
    return " ".join(reasons) or "No file is selected."


def _judged(lake: Lake, kind: Kind, states: pa.Table) -> Iterator[tuple[dict[str, Any], Kind, str | None]]:
    """Yields each file with its route and, if it is not eligible, the reason."""
    names, is_orphan = lake.settings().zone_names.model_dump(), _orphan_test(lake)
    for batch in states.drop_columns(["started_at", "expires_at", "error"]).to_batches(1000):
        for file in batch.to_pylist():
            way = _route(kind, file)
            reason = _obstacle(kind, way, file)
            if not reason and way not in (SKIP, WITHDRAW, PURGE) and is_orphan(file):
                reason = "Its source file was removed. Register it again on Sources first."
            yield file, way, reason and reason.format_map(names)


def _orphan_test(lake: Lake) -> Callable[[Mapping[str, Any]], bool]:
    """Returns a test for files whose source file was removed and that no other pattern now matches."""
    removed = lake.catalog.removed_names(catalog.Kind.SOURCEFILE)
    matcher = cache(lambda: Matcher(lake.sourcefiles()))

    def is_orphan(file: Mapping[str, Any]) -> bool:
        if file["source"] not in removed:
            return False
        key = lake.store.key_of(file["landing_url"] or "")
        return not (key and matcher().matches(key.removeprefix(LANDING)))

    return is_orphan


def _route(kind: Kind, file: Mapping[str, Any]) -> Kind:
    if kind is not RECOVER:
        return kind
    if file["trusted_url"] and not file["expired"]:
        return RESTART
    return LOAD_TRUSTED if file["raw_url"] else LOAD_RAW


def _url(way: Kind, file: Mapping[str, Any]) -> str:
    """Returns the URL of the copy that a file's message points at, or "" if there is none."""
    zones = {LOAD_RAW: ["landing"], LOAD_TRUSTED: ["raw"], RESTART: ["trusted"], PUBLISH_ANYWAY: ["trusted"]}
    if way is RESTART and file["skipped"]:  # it resumes from where it was stopped
        zones[RESTART] += ["raw", "landing"]
    urls = (file[f"{zone}_url"] for zone in zones.get(way, ["landing", "raw", "trusted"]))
    return next(filter(None, urls), "")


def _obstacle(kind: Kind, way: Kind, file: Mapping[str, Any]) -> str | None:
    if file["purged"] and (kind is not PURGE or file["withdrawn"]):
        return "It was purged."
    if kind in (WITHDRAW, SKIP, RECOVER) and file["withdrawn"]:
        return "It is withdrawn. Restart takes that back."
    if kind is WITHDRAW and not file["published"]:
        return "It is not in any table. Skip it instead."
    if kind in (SKIP, RECOVER) and file["published"]:
        return "It has already reached {published}."
    if kind in (SKIP, RECOVER) and file["skipped"]:
        return "It was skipped on purpose. Restart takes that back."
    if kind is RECOVER and file["superseded"]:
        return "It is superseded: a later file was published in its place."
    if kind is PUBLISH_ANYWAY and not (file["blocked"] or file["held"]):
        return "It is not held, and no monitor has blocked it."
    if way in (RESTART, PUBLISH_ANYWAY) and file["expired"]:
        return "Its time in {trusted} is over. Use Load {trusted}."
    if file["detected_at"] is None:
        return "Only another pipeline has traced it. Handle it there."
    if _url(way, file):
        return None
    missing = {
        LOAD_RAW: "It has no copy in {landing}.",
        LOAD_TRUSTED: "It has no copy in {raw}.",
        RESTART: "It never reached {trusted}. Use Recover.",
    }
    return missing.get(kind, "No zone holds it.")
