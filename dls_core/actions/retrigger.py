"""Sending files through again: a frozen plan is shown, and then exactly that is put on the queue, once."""

import json
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from math import ceil
from typing import Any

from dls_core.actions.log import logged_action
from dls_core.errors import Conflict, NotFound, Unavailable
from dls_core.lake.access import Actor, Permission
from dls_core.lake.lake import Lake
from dls_core.lake.messages import Command, Message, Request
from dls_core.lake.rows import Phase, Step
from dls_core.lake.settings import ZoneNames
from dls_core.lake.sql import literal
from dls_core.trace.files import TracedFile, all_files, count_published
from dls_core.trace.filters import Filters
from dls_core.trace.window import Window

BATCH_SIZE = 100


@dataclass(frozen=True)
class Kind:
    command: Command
    # The message points at the file's URL in this zone.
    source: Step
    destination: Step

    def label(self, names: ZoneNames) -> str:
        zone = names.of(self.destination)
        return "Load Raw" if zone == ZoneNames().raw else f"Load {zone}"

    def route(self, names: ZoneNames) -> str:
        return f"{names.of(self.source)} → {names.of(self.destination)}, and onward"


LOAD_RAW = Kind(Command.LOAD_RAW, Step.LANDING, Step.RAW)
LOAD_TRUSTED = Kind(Command.LOAD_TRUSTED, Step.RAW, Step.TRUSTED)
# By their names in the action log.
KINDS = {kind.command.value: kind for kind in (LOAD_RAW, LOAD_TRUSTED)}


@dataclass(frozen=True, slots=True)
class Trigger:
    file_key: str
    file_name: str | None
    detected_at: datetime
    url: str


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

    @property
    def batches(self) -> int:
        return ceil(len(self.triggers) / BATCH_SIZE)

    @property
    def selected(self) -> int:
        return len(self.triggers) + len(self.left_out)


@dataclass(frozen=True)
class Result:
    selected: int
    # Those that the queue took, and those that it did not.
    applied: int
    failed: int
    excluded: int
    batches: int
    # Why the queue stopped taking messages.
    error: str | None = None

    @property
    def summary(self) -> str:
        batches = "1 batch" if self.batches == 1 else f"{self.batches:,} batches"
        return f"{self.applied:,} queued and {self.failed:,} failed, in {batches}."


def plan_filtered(lake: Lake, kind: Kind, window: Window, filters: Filters) -> Plan:
    """For all the files that pass the filters now."""
    rows = all_files(lake, window, filters, ("file_key", "file_name", "detected_at", f"{kind.source}_url"))
    return _plan(lake, kind, (row for batch in rows.to_batches(10_000) for row in batch.to_pylist()))


def plan_files(lake: Lake, kind: Kind, files: Iterable[TracedFile]) -> Plan:
    return _plan(lake, kind, (asdict(file) for file in files))


def apply_plan(
    lake: Lake, actor: Actor, plan: Plan, progress: Callable[[int, int], None] = lambda done, total: None
) -> Result:
    """`progress` is told the batches done and in all. A plan that was applied before raises `Conflict`."""
    actor.require(Permission.MOVE_FILES)
    keys = [trigger.file_key for trigger in plan.triggers]
    if not keys:
        return Result(plan.selected, 0, 0, len(plan.left_out), 0)
    with ExitStack() as stack:
        with lake.store.lock("retrigger"):
            if lake.action_log.read(f"action_id = {literal(plan.action_id)}", ["action_id"]).num_rows:
                raise Conflict("These files were already sent. The action log has the result.")
            subject = "1 file" if len(keys) == 1 else f"{len(keys):,} files"
            logged = stack.enter_context(
                logged_action(
                    lake,
                    actor,
                    Permission.MOVE_FILES,
                    plan.kind.command.value,
                    subject,
                    file_keys=keys,
                    action_id=plan.action_id,
                )
            )
        return _send(lake, actor, plan, progress, logged.result)


def published_since(lake: Lake, action_id: str) -> int:
    """For the receipt: how many of an action's files have been published since it started."""
    entries = lake.action_log.rows(f"action_id = {literal(action_id)}")
    started = next((entry for entry in entries if entry.phase == Phase.STARTED), None)
    ended = next((json.loads(entry.detail) for entry in entries if entry.phase != Phase.STARTED), None)
    if started is None or ended is None:
        raise NotFound(f"The action {action_id} has not ended, so it has no receipt.")
    first, last = (
        datetime.fromisoformat(ended[bound]) for bound in ("first_detected_at", "last_detected_at")
    )
    return count_published(
        lake, Window(first, last + timedelta(seconds=1)), started.file_keys, started.event_at
    )


def _plan(lake: Lake, kind: Kind, files: Iterable[Mapping[str, Any]]) -> Plan:
    reason = f"It has no copy in {lake.settings().zone_names.of(kind.source)}."
    triggers, left_out = {}, {}
    for file in files:
        key, url = file["file_key"], file[f"{kind.source}_url"]
        if url:
            triggers[key] = Trigger(key, file["file_name"], file["detected_at"], url)
        else:
            left_out[key] = LeftOut(key, file["file_name"], reason)
    in_order = sorted(triggers.values(), key=lambda trigger: trigger.detected_at)
    return Plan(kind, tuple(in_order), tuple(left_out.values()))


def _send(
    lake: Lake, actor: Actor, plan: Plan, progress: Callable[[int, int], None], record: dict[str, object]
) -> Result:
    """Keeps `record` current, so that the log has the counts even when this is interrupted."""
    record["first_detected_at"] = plan.triggers[0].detected_at.isoformat()
    record["last_detected_at"] = plan.triggers[-1].detected_at.isoformat()
    queued, error = 0, None
    for number in range(1, plan.batches + 1):
        batch = plan.triggers[(number - 1) * BATCH_SIZE : number * BATCH_SIZE]
        try:
            queued += sum(lake.queue.send([_message(lake, actor, plan, trigger) for trigger in batch]))
        except Unavailable as fault:
            error = str(fault)
        result = Result(plan.selected, queued, len(plan.triggers) - queued, len(plan.left_out), number, error)
        record.update({name: value for name, value in asdict(result).items() if value is not None})
        progress(number, plan.batches)
        if error:
            break
    return result


def _message(lake: Lake, actor: Actor, plan: Plan, trigger: Trigger) -> str:
    request = Request(
        command=plan.kind.command,
        file_key=trigger.file_key,
        detected_at=trigger.detected_at,
        action_id=plan.action_id,
        requested_by=actor.name,
    )
    return Message(trigger.url, lake.clock(), request).encode()
