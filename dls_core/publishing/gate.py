"""The quality gate: monitors check a delivery before it is committed."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa

from dls_core.errors import Unavailable
from dls_core.lake.catalog.sourcefiles import target_key, top_table
from dls_core.lake.lake import Lake
from dls_core.lake.tables.rows import ClaimState
from dls_core.publishing.claims import files_present
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.methods.base import Fate, publish_method
from dls_core.publishing.planning import PublishPlan, plan_publish
from dls_core.publishing.precedence import Effect, Verdict
from dls_core.publishing.staging.layout import Layout, Placement
from dls_core.publishing.staging.staged_file import FileToPublish, StagedFile
from dls_core.publishing.staging.table_shape import FILE_KEY, TableShape
from dls_core.publishing.targets.base import TableChange, TargetTables, surviving_rows
from dls_core.publishing.targets.kinds import open_target
from dls_core.quality.library import all_monitors, rules_in
from dls_core.quality.measuring.hidden_columns import HiddenColumns
from dls_core.quality.measuring.measurement import PendingDelivery, PendingTable
from dls_core.quality.monitors.monitor import DELIVERY, PUBLISH, Monitor
from dls_core.quality.rules.rule import Metric, Rule
from dls_core.quality.runs.run import Run, RunKind

# Stands in for a child table that no delivery has created yet.
_NO_ROWS_YET = PendingTable(pa.schema({FILE_KEY: pa.string()}), lambda: iter(()), lambda: iter(()))


@dataclass(frozen=True)
class Guard:
    monitor: Monitor
    rules: Sequence[Rule]

    @property
    def reads_only_the_delivery(self) -> bool:
        has_sql = any(rule.metric is Metric.SQL or rule.problem_rows_sql for rule in self.rules)
        return self.monitor.range_in_force == DELIVERY and not has_sql


@dataclass(frozen=True)
class Judgement:
    # To be recorded once the other files are committed.
    runs: list[Run] = field(default_factory=list)
    # By file key.
    blocked: dict[str, PublishError] = field(default_factory=dict)


def guards_of(lake: Lake, target: TargetTables) -> list[Guard]:
    """Returns the publish-triggered monitors of the target's table and its child tables."""
    return [
        Guard(monitor, [rule for rule in rules_in(lake, monitor) if rule.enabled])
        for monitor in all_monitors(lake)
        if monitor.trigger == PUBLISH
        if target_key(top_table(_table_of(monitor)), monitor.connection) == target.key.lower()
    ]


def is_published_to(lake: Lake, table: str, connection: str) -> bool:
    """Whether deliveries go to a database's table, which may be named with its schema."""
    name = table.rpartition(".")[2].lower()
    key = target_key(top_table(name), connection)
    source = next((one for one in lake.sourcefiles() if one.target_key.lower() == key), None)
    if source is None:
        return False
    with suppress(Unavailable), lake.store.scratch() as scratch:
        target = open_target(lake, source.named_target, scratch)
        target.shapes()
        return target.table_called(table).lower() == name
    return True


def judged_together(
    lake: Lake, target: TargetTables, guards: Sequence[Guard], staged: Sequence[StagedFile]
) -> Iterator[Sequence[StagedFile]]:
    """Splits files, in order, into groups in which no file's fate changes what another's rules measure.

    Each group must be committed before the next is asked for.
    """
    settings = staged[0].file.declared.settings
    # In a change feed, only a file's own plan says which of its rows are written.
    if settings.sequence_by or settings.delete_when or not all(one.reads_only_the_delivery for one in guards):
        yield from ([file] for file in staged)
        return
    while staged:
        size = max(1, _leading_independent(lake, target, staged)) if len(staged) > 1 else 1
        yield staged[:size]
        staged = staged[size:]


def judge_files(
    lake: Lake,
    target: TargetTables,
    guards: Sequence[Guard],
    shapes: Mapping[str, TableShape],
    staged: Sequence[StagedFile],
    plan: PublishPlan,
) -> Judgement:
    """Runs the monitors on one of the groups of `judged_together`, as if its files came one at a time."""
    # A table of the same name in another schema is not this target's.
    guards = [
        one for one in guards if target.table_called(one.monitor.table).lower() == _table_of(one.monitor)
    ]
    files = {one.key: one for one in staged if _needs_judging(one, plan)} if guards else {}
    if not files:
        return Judgement()
    from dls_core.quality.runs.running import Evaluator  # sqlglot is slow to import

    times = {key: one.file.delivery.detected_at for key, one in files.items()}
    evaluators = [Evaluator(lake, one.monitor, RunKind.PUBLISH, times.values(), one.rules) for one in guards]
    faults: list[Unavailable] = []
    if len(staged) == 1:
        tables = {
            staged[0].key: _tables_after(target, _as_the_newest(target, shapes, staged[0], plan), faults)
        }
    else:
        layout, placed = Layout(target, shapes, {}), defaultdict(list)
        for file in files.values():
            layout.place(file)
        for placement in layout.placements:
            placed[placement.file_key].append(placement)
        schemas = {shape: shape.schema for shape in layout.finished_shapes().values()}
        tables = {key: _new_rows_only(schemas, placed[key]) for key in files}
        of_all = _pending(guards, staged[0], _new_rows_only(schemas, layout.placements))
        for evaluator in evaluators:
            evaluator.measure_together(of_all, times)
    judgement = Judgement()
    for key, file in files.items():
        pending = _pending(guards, file, tables[key])
        runs = [evaluator.run(times[key], pending) for evaluator in evaluators]
        if faults:
            # Rules that could not read the table have checked nothing.
            raise faults[0]
        blocking = [run for run in runs if run.blocked]
        if blocking and not (file.file.overrules_gate or _is_half_written(target, file.file, plan)):
            judgement.blocked[key] = PublishError(ErrorType.QUALITY_BLOCKED, " ".join(map(_why, blocking)))
        for evaluator, run in zip(evaluators, runs, strict=True):
            judgement.runs.append(replace(run, held_back=key in judgement.blocked))
            evaluator.history.add(judgement.runs[-1])
    return judgement


def _leading_independent(lake: Lake, target: TargetTables, staged: Sequence[StagedFile]) -> int:
    """Counts the first files that are new, do not replace each other, and each leave the same columns."""
    shapes, slots = target.shapes(), set[Hashable]()
    common = _shapes_after(target, shapes, staged[0])
    # Which columns a contract hides is read from the table, so that has to have them first.
    if common is None or (common != shapes and HiddenColumns(lake).has_any(target.name)):
        return 0
    method = publish_method(staged[0].file.declared.settings.method)
    for count, one in enumerate(staged):
        file = one.file
        day = file.declared.business_date(file.sourcefile.key, file.delivery)
        slot = method.slot(file.sourcefile.target, file.delivery.landing_path, day)
        is_rival = slot is not None and slot in slots
        if is_rival or file.published_before or _shapes_after(target, shapes, one) != common:
            return count
        slots.add(slot)
    return len(staged)


def _shapes_after(
    target: TargetTables, shapes: Mapping[str, TableShape], file: StagedFile
) -> dict[str, TableShape] | None:
    layout = Layout(target, shapes, {})
    try:
        layout.place(file)
    except PublishError:
        return None
    return layout.finished_shapes()


def _needs_judging(file: StagedFile, plan: PublishPlan) -> bool:
    """Rows that lose to a newer delivery come back if that is withdrawn, so they must pass the gate too."""
    verdict = plan.resolution.verdicts[file.key]
    return verdict.counts or (verdict.effect is Effect.SUPERSEDED and not file.file.published_before)


def _as_the_newest(
    target: TargetTables, shapes: Mapping[str, TableShape], file: StagedFile, plan: PublishPlan
) -> PublishPlan:
    """Returns one file's plan as if no delivery were newer."""
    verdict = plan.resolution.verdicts[file.key]
    winner = verdict.other.file_key if verdict.other and verdict.effect is Effect.SUPERSEDED else None
    if file.file.published_before or not (
        winner or any(one.unwritten[Fate.LATE] for one in plan.results[file.key])
    ):
        return plan
    removed = plan.resolution.removed_files.union([winner] if winner else [])
    resolution = replace(plan.resolution, verdicts={file.key: Verdict(Effect.COUNTS)}, removed_files=removed)
    return plan_publish(target, shapes, [file], resolution, lambda _keys: {}, winner=file.key)


def _tables_after(
    target: TargetTables, plan: PublishPlan, faults: list[Unavailable]
) -> dict[str, PendingTable]:
    def kept_rows(change: TableChange) -> Iterator[pa.Table]:
        try:
            yield from surviving_rows(target, change)
        except Unavailable as fault:
            faults.append(fault)
            raise

    return {
        change.after.name: PendingTable(change.after.schema, partial(kept_rows, change), change.rows)
        for change in plan.tables
    }


def _new_rows_only(
    schemas: Mapping[TableShape, pa.Schema], placements: Sequence[Placement]
) -> dict[str, PendingTable]:
    def new_rows(shape: TableShape) -> Iterator[pa.Table]:
        return (rows for one in placements if one.level == shape.level for rows in one.rows(shape))

    return {
        shape.name: PendingTable(schema, lambda: iter(()), partial(new_rows, shape))
        for shape, schema in schemas.items()
    }


def _pending(
    guards: Sequence[Guard], file: StagedFile, tables: Mapping[str, PendingTable]
) -> PendingDelivery:
    """The delivery with its tables, also under the names that the monitors have for them."""
    planned = {name.lower(): table for name, table in tables.items()}
    others = {
        monitor.table: planned.get(_table_of(monitor), _NO_ROWS_YET)
        for monitor in (one.monitor for one in guards)
        if monitor.table.lower() not in planned
    }
    return PendingDelivery(file.key, file.file.delivery.landing_path.rpartition("/")[2], {**tables, **others})


def _table_of(monitor: Monitor) -> str:
    """Returns a monitor's table name in lower case, without any database schema."""
    return monitor.table.rpartition(".")[2].lower()


def _is_half_written(target: TargetTables, file: FileToPublish, plan: PublishPlan) -> bool:
    """Whether a crash interrupted the file's publish after the gate, so that it must be finished."""
    keys = [file.delivery.file_key]
    earlier = plan.resolution.earlier_claims.get(keys[0])
    if file.published_before or not earlier or earlier.state != ClaimState.PUBLISHED:
        return False
    return not target.is_atomic or bool(files_present(target, target.shapes(), keys))


def _why(run: Run) -> str:
    rules = (f'rule "{result.rule.name}": {result.message}' for result in run.blocking_results)
    return f'Blocked by the monitor "{run.monitor.name}", {"; ".join(rules)}'
