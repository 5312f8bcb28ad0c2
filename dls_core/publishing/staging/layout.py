"""Fitting files into a target: which table each level goes to, and which column each field."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.staging.flatten import FlatField, FlatTable
from dls_core.publishing.staging.native_types import conformed, wider
from dls_core.publishing.staging.staged_file import StagedFile, StagedTable
from dls_core.publishing.staging.table_shape import ROW_ID, SYSTEM_COLUMNS, Column, TableShape
from dls_core.publishing.targets.base import TargetTables


@dataclass(frozen=True)
class Placement:
    """The target table and columns that one table of a staged file goes to."""

    file_key: str
    staged: StagedTable
    level: str
    # The column of each of the staged table's fields, in their order.
    column_names: tuple[str, ...]
    file_values: Mapping[str, object]

    def rows(self, shape: TableShape) -> Iterator[pa.Table]:
        """Yields the staged rows in the target table's schema."""
        schema = shape.schema
        for chunk in self.staged.rows:
            if shape.holds_deletions:
                chunk = chunk.filter(pc.is_in(chunk[ROW_ID], self.staged.delete_ids))
            rows = chunk.rename_columns([*self.column_names, *shape.system_columns])
            for name in shape.file_columns:
                rows = rows.append_column(name, pa.repeat(self.file_values[name], len(rows)))
            yield conformed(rows, schema)

    def needs_casts(self, shape: TableShape) -> bool:
        """Whether any staged value has another type than its column."""
        wanted = {column.name: column.type for column in shape.columns}
        return any(
            wanted.get(name, staged) != staged and not pa.types.is_null(staged)
            for types in self.staged.rows.column_types
            for name, staged in zip(self.column_names, types, strict=False)
        )


class Layout:
    """Assigns table and column names. A name stays with its field, and a later rival gets a number."""

    def __init__(
        self, target: TargetTables, existing: Mapping[str, TableShape], named_like: Mapping[str, TableShape]
    ) -> None:
        """Starts from the `existing` tables. New ones reuse the names in `named_like`, which they replace."""
        self._named_like = {level.lower(): shape for level, shape in named_like.items()} | dict(named_like)
        self.shapes = dict(existing)
        self.placements: list[Placement] = []
        self._target = target.name
        self._name_bytes = target.name_bytes
        self._reserved = (*SYSTEM_COLUMNS, *target.reserved_columns)

    def place(self, file: StagedFile) -> None:
        ignore_case = file.file.parsed.names_ignore_case
        for staged in file.tables.values():
            shape = self._shape_for(staged.flat, ignore_case)
            columns = {column.field: column for column in shape.columns}
            taken = {name.lower() for name in (*self._reserved, *(column.name for column in shape.columns))}
            names: list[str] = []
            for field in staged.flat.fields:
                column = columns.get(field.id) or (
                    _in_other_case(field, staged, shape, names) if ignore_case else None
                )
                column = column or Column(
                    self._free_name(self._wanted_name(field, shape, ignore_case), taken), field.id, pa.null()
                )
                columns[column.field] = _holding(column, staged.types[field.id], shape)
                names.append(column.name)
            self.shapes[shape.level] = replace(shape, columns=tuple(columns.values()))
            self.placements.append(
                Placement(file.key, staged, shape.level, tuple(names), file.file.file_values)
            )

    def place_alone(self, file: StagedFile) -> None:
        """Places a file that replaces all rows: its tables keep their names but get its columns and types."""
        levels = {
            self._shape_for(one.flat, file.file.parsed.names_ignore_case).level
            for one in file.tables.values()
        }
        for level in levels & self.shapes.keys():
            untyped = (replace(column, type=pa.null()) for column in self.shapes[level].columns)
            self.shapes[level] = replace(self.shapes[level], columns=tuple(untyped))
        self.place(file)
        for placement in self.placements[-len(file.tables) :]:
            if placement.column_names:
                shape = self.shapes[placement.level]
                used = (column for column in shape.columns if column.name in placement.column_names)
                self.shapes[placement.level] = replace(shape, columns=tuple(used))

    def place_without_columns(self, file: StagedFile) -> None:
        """Names the tables of a file that writes no rows, without adding columns."""
        for staged in file.tables.values():
            shape = self._shape_for(staged.flat, file.file.parsed.names_ignore_case)
            self.shapes[shape.level] = shape
            self.placements.append(Placement(file.key, staged, shape.level, (), {}))

    def place_deletions(self, names: Sequence[str]) -> None:
        """Places the delete rows so far in tables of deletions, with their top table's columns `names`."""
        for top in [shape for shape in self.shapes.values() if shape.is_top]:
            level = top.deletions_level
            deleting = [
                replace(one, level=level)
                for one in self.placements
                if one.level == top.level and one.column_names and len(one.staged.delete_ids)
            ]
            if deleting or level in self.shapes:
                earlier = self.shapes.get(level) or self._named_like.get(level)
                taken = {shape.name.lower() for shape in self.shapes.values() if shape.level != level}
                name = self._free_name(earlier.name if earlier else f"{top.name}__deletions", taken)
                columns = tuple(filter(None, map(top.column_called, names)))
                self.shapes[level] = TableShape(name, level, None, columns, names_file=True)
                self.placements += deleting

    def finished_shapes(self) -> dict[str, TableShape]:
        """Returns the final table shapes: parents first, and deletions last. An untyped column is text."""
        return {
            level: replace(shape, columns=tuple(map(_with_a_type, shape.columns)))
            for level, shape in sorted(
                self.shapes.items(), key=lambda item: (item[1].holds_deletions, len(item[0]))
            )
        }

    def _shape_for(self, flat: FlatTable, ignore_case: bool) -> TableShape:
        path = flat.level.path
        for level, shape in self.shapes.items():
            if level == path or (ignore_case and level.lower() == path.lower()):
                return shape
        taken = {shape.name.lower() for shape in self.shapes.values()}
        earlier = self._named_like.get(path.lower() if ignore_case else path)
        name = self._free_name(earlier.name if earlier else wanted_table_name(self._target, flat), taken)
        return TableShape(name, path, flat.parent_level, (), names_file=flat.parent_level is None)

    def _wanted_name(self, field: FlatField, shape: TableShape, ignore_case: bool) -> str:
        earlier = self._named_like.get(shape.level.lower() if ignore_case else shape.level)
        for column in earlier.columns if earlier else ():
            if column.field == field.id or (
                ignore_case and column.field.name.lower() == field.id.name.lower()
            ):
                return column.name
        return field.wanted_name

    def _free_name(self, wanted: str, taken: set[str]) -> str:
        wanted = wanted.replace("\0", "_") or "column"
        name, number = _cut(wanted, self._name_bytes), 1
        while name.lower() in taken:
            number += 1
            name = f"{_cut(wanted, self._name_bytes - 6)}_{number}"
        taken.add(name.lower())
        return name


def wanted_table_name(target: str, flat: FlatTable) -> str:
    return "__".join((target, *(re.sub(r"\W+", "_", part) or "_" for part in flat.name_parts)))


def _in_other_case(
    field: FlatField, staged: StagedTable, shape: TableShape, used: Iterable[str]
) -> Column | None:
    wanted = (field.id.level.lower(), field.id.name.lower())
    for column in shape.columns:
        same = (column.field.level.lower(), column.field.name.lower()) == wanted
        if same and column.field not in staged.types and column.name not in used:
            return column
    return None


def _holding(column: Column, incoming: pa.DataType, shape: TableShape) -> Column:
    both = pa.string() if column.type == pa.string() else wider(column.type, incoming)
    if both is None:
        raise PublishError(
            ErrorType.TYPE_CONFLICT,
            f'Field "{column.field.name}" of {column.field.level} is {incoming} in this file, but '
            f"{column.type} in the table {shape.name}. Register a contract with a type that holds both.",
        )
    return column if both == column.type else replace(column, type=both)


def _with_a_type(column: Column) -> Column:
    return replace(column, type=pa.string()) if pa.types.is_null(column.type) else column


def _cut(name: str, limit: int) -> str:
    return name.encode()[:limit].decode(errors="ignore")
