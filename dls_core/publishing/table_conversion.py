"""Giving the rows that are already published the types of a new contract."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.levels import Field, Level, Origin, ParsedFile
from dls_core.lake.read_options import FileType
from dls_core.profiling.does_not_fit import DoesNotFit
from dls_core.profiling.moments import today
from dls_core.publishing.contract_types import ContractTypes, is_stored_as
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.layout import conformed
from dls_core.publishing.native_types import wider
from dls_core.publishing.shapes import FILE_KEY, ROW_ID, Column, FieldId, TableShape
from dls_core.publishing.spool import Spool
from dls_core.publishing.target import TableChange, TargetTables


def conversions(
    target: TargetTables, types: ContractTypes, scratch: Path, arriving: Collection[FieldId] = ()
) -> list[TableChange]:
    """One change for each table with a column of another type. Raises `PublishError` if a row would not fit.

    A column that the contract lacks becomes text, but only once it is among the `arriving` fields.
    """
    changes = []
    for shape in target.shapes().values():
        governed = (one for one in shape.columns if types.find(one.field) or one.field in arriving)
        if stale := [one for one in governed if not is_stored_as(one.type, types.type_of(one.field))]:
            changes.append(_conversion(target, shape, stale, types, scratch))
    return changes


def _conversion(
    target: TargetTables, shape: TableShape, stale: list[Column], types: ContractTypes, scratch: Path
) -> TableChange:
    rows = Spool(scratch)
    (nothing,) = _converted([shape.schema.empty_table()], shape, stale, types)
    found = {column.name: nothing.schema.field(column.name).type for column in stale}
    for file in _rows_by_file(target, shape, scratch):
        for chunk in _converted(file, shape, stale, types):
            rows.add(chunk)
            found = {name: wider(kind, chunk[name].type) for name, kind in found.items()}
    columns = (replace(column, type=found.get(column.name, column.type)) for column in shape.columns)
    after = replace(shape, columns=tuple(columns))
    schema = after.schema
    _check_keys_stay_apart(after, stale, rows, types.sourcefile.target.keys)
    return TableChange(
        shape, after, lambda: (conformed(chunk, schema) for chunk in rows), frozenset(), removes_all=True
    )


def _check_keys_stay_apart(shape: TableShape, stale: list[Column], rows: Spool, keys: Sequence[str]) -> None:
    """As text, 1.5 and 1.50 are two keys; as numbers they are one."""
    names = list(dict.fromkeys(column.name for key in keys if (column := shape.column_called(key))))
    if shape.parent_level or not rows.rows or not any(column.name in names for column in stale):
        return
    schema = pa.schema([shape.schema.field(name) for name in (*names, ROW_ID)])
    found = pa.concat_tables(conformed(chunk, schema) for chunk in rows).drop_null()
    groups = found.group_by(names).aggregate([(ROW_ID, "min"), (ROW_ID, "max")])
    first, last = groups[f"{ROW_ID}_min"], groups[f"{ROW_ID}_max"]
    if (at := pc.index(pc.not_equal(first, last), True).as_py()) >= 0:
        raise PublishError(
            ErrorType.CONTRACT_DOES_NOT_FIT_TABLE,
            f"With these types, rows {first[at]} and {last[at]} of the table {shape.name} would have the "
            f"same merge key ({', '.join(keys)}). Keep the key as Varchar.",
        )


def _rows_by_file(target: TargetTables, shape: TableShape, scratch: Path) -> Iterator[Spool]:
    """Each file has its own way to spell dates and numbers, so each is converted by itself."""
    totals: Counter[str] = Counter()
    for chunk in target.read(shape, [FILE_KEY]):
        totals.update({one["values"]: one["counts"] for one in chunk[FILE_KEY].value_counts().to_pylist()})
    unfinished: dict[str, Spool] = {}
    for chunk in target.read(shape):
        chunk = chunk.sort_by(FILE_KEY)
        counts = chunk[FILE_KEY].value_counts()
        sizes = counts.field("counts").to_numpy()
        for key, size, end in zip(counts.field("values").to_pylist(), sizes, np.cumsum(sizes), strict=True):
            unfinished.setdefault(key, Spool(scratch)).add(chunk.slice(end - size, size))
            if unfinished[key].rows == totals[key]:
                yield unfinished.pop(key)
    yield from unfinished.values()


def _converted(
    file: Spool | list[pa.Table], shape: TableShape, stale: list[Column], types: ContractTypes
) -> Iterator[pa.Table]:
    file_type, first = types.sourcefile.file_type, next(iter(file))
    texts = Origin.LITERAL if file_type in (FileType.JSON, FileType.PARQUET) else Origin.TEXT
    origins = {one.name: texts if one.type == pa.string() else Origin.NATIVE for one in shape.columns}
    fields: dict[str, list[Field]] = {}
    for one in shape.columns:
        fields.setdefault(one.field.level, []).append(Field(one.field.name, one.name, origins[one.name]))
    levels = (
        Level(path, None, None, False, tuple(own), first.num_rows, first) for path, own in fields.items()
    )
    formats = types.formats(ParsedFile(file_type, tuple(levels)))

    def chunks_of(column: Column) -> Iterator[pa.ChunkedArray]:
        return (chunk[column.name] for chunk in file)

    converters = {
        one: types.converter(
            one.field, partial(chunks_of, one), origins[one.name], formats.get(one.field), today()
        )
        for one in stale
    }
    for chunk in file:
        for column, convert in converters.items():
            try:
                values = convert(chunk[column.name])
            except DoesNotFit as error:
                raise PublishError(
                    ErrorType.CONTRACT_DOES_NOT_FIT_TABLE,
                    f'Field "{column.field.name}" of {column.field.level} cannot be '
                    f"{types.type_of(column.field)}: in the table {shape.name}, the value in row "
                    f"{chunk[ROW_ID][error.position]} {error.reason}. "
                    "Give the field a type that holds the published rows.",
                ) from None
            chunk = chunk.set_column(chunk.schema.get_field_index(column.name), column.name, values)
        yield chunk
