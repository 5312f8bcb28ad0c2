"""Working out every change that some files make to a target, before any is written."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from dls_core.publishing.conflict_resolution import Resolution
from dls_core.publishing.methods.base import Fate, Losers, Orders, publish_method
from dls_core.publishing.staging.layout import Layout, Placement
from dls_core.publishing.staging.staged_file import StagedFile
from dls_core.publishing.staging.table_shape import FILE_KEY, ROW_ID, TableShape
from dls_core.publishing.targets.base import TableChange, TargetTables, without


@dataclass(frozen=True)
class TableResult:
    level: str
    table: str
    rows: int
    is_child: bool = False
    # Under `merge`, the numbers of the file's other rows.
    unwritten: Counter[Fate] = field(default_factory=Counter)


@dataclass(frozen=True)
class PublishPlan:
    resolution: Resolution
    # Deletions come first, so that a crash cannot let a late file bring a deleted key back. Then children:
    # after a crash, the parents still say which child rows have to go.
    tables: Sequence[TableChange]
    # By file key, as if the files had been published one after another.
    results: Mapping[str, Sequence[TableResult]]
    # Under `merge`, whether a key loses its row, so that an older delivery's row may come back.
    uncovers_keys: bool

    @property
    def changes(self) -> list[TableChange]:
        return [change for change in self.tables if _matters(change)]


def plan_publish(
    target: TargetTables,
    before: Mapping[str, TableShape],
    staged: Sequence[StagedFile],
    resolution: Resolution,
    orders: Orders,
    named_like: Mapping[str, TableShape] | None = None,
    *,
    winner: str | None = None,
) -> PublishPlan:
    declared = staged[0].file.declared
    layout = _layout(Layout(target, before, named_like or {}), staged, resolution)
    if declared.settings.delete_when:
        layout.place_deletions(declared.settings.merge_columns)
    after = layout.finished_shapes()
    written = [one for one in layout.placements if resolution.verdicts[one.file_key].counts]
    by_row = publish_method(declared.settings.method).row_precedence(
        target, declared, before, after, written, resolution.removed_files, orders, winner
    )
    losers = by_row.losers()
    changes = [
        _change(before.get(level), after[level], written, resolution, losers.get(level)) for level in after
    ]

    fates: dict[tuple[str, str], Counter[Fate]] = defaultdict(Counter)
    for level, lost in losers.items():
        counts = lost.incoming.drop_null().group_by([FILE_KEY, "fate"]).aggregate([([], "count_all")])
        for count in counts.to_pylist():
            fates[level, count[FILE_KEY]][Fate(count["fate"])] = count["count_all"]
    results: dict[str, list[TableResult]] = {one.key: [] for one in staged}
    for one in (one for one in layout.placements if not after[one.level].holds_deletions):
        unwritten = fates[one.level, one.file_key]
        rows = one.staged.rows.rows - unwritten.total() if resolution.verdicts[one.file_key].counts else 0
        shape = after[one.level]
        results[one.file_key].append(
            TableResult(one.staged.flat.level.path, shape.name, rows, not shape.is_top, unwritten)
        )
    return PublishPlan(resolution, changes[::-1], results, by_row.uncovers_keys())


def _layout(layout: Layout, staged: Sequence[StagedFile], resolution: Resolution) -> Layout:
    for file in staged:
        if not resolution.verdicts[file.key].counts:
            layout.place_without_columns(file)
        elif resolution.only_file:
            layout.place_alone(file)
        else:
            layout.place(file)
    return layout


def _change(
    before: TableShape | None,
    after: TableShape,
    written: Sequence[Placement],
    resolution: Resolution,
    losers: Losers | None,
) -> TableChange:
    placed = [one for one in written if one.level == after.level and one.staged.rows.rows]
    return TableChange(
        before,
        after,
        rows=partial(_new_rows, placed, after, losers),
        added_files=frozenset(one.file_key for one in placed),
        removes_all=resolution.only_file is not None,
        removed_files=frozenset(resolution.removed_files),
        removed_rows=losers.published if losers else None,
        casts=any(one.needs_casts(after) for one in placed),
    )


def _new_rows(placed: Sequence[Placement], shape: TableShape, losers: Losers | None) -> Iterator[pa.Table]:
    for one in placed:
        for chunk in one.rows(shape):
            yield without(chunk, ROW_ID, losers.incoming[ROW_ID]) if losers else chunk


def _matters(change: TableChange) -> bool:
    if change.before is None:
        return bool(change.added_files or change.after.columns)
    removes = change.removes_all or change.removed_files or change.removed_rows
    return bool(change.added_files or removes or change.before != change.after)
