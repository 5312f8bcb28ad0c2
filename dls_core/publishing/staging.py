"""A file's rows, checked and typed before any table is touched."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from dls_core.formats.levels import ParsedFile
from dls_core.lake.rows import Delivery
from dls_core.lake.sourcefiles import SourceFile
from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.flatten import FlatRows, FlatTable, flat_rows, flat_tables
from dls_core.publishing.native_types import storable, wider
from dls_core.publishing.shapes import FILE_KEY, PARENT_ID, ROW_ID, FieldId
from dls_core.publishing.spool import Spool


@dataclass(frozen=True)
class FileToPublish:
    delivery: Delivery
    sourcefile: SourceFile
    parsed: ParsedFile

    @property
    def tables(self) -> list[FlatTable]:
        return flat_tables(self.parsed, self.sourcefile.target.normalization)


@dataclass(frozen=True)
class StagedTable:
    flat: FlatTable
    # The narrowest type that holds each field's values.
    types: dict[FieldId, pa.DataType]
    # Data columns are named by their position in `flat.fields`; the target decides their real names.
    rows: Spool


@dataclass(frozen=True)
class StagedFile:
    file: FileToPublish
    tables: dict[str, StagedTable]

    @property
    def key(self) -> str:
        return self.file.delivery.file_key


def stage(file: FileToPublish, scratch: Path) -> StagedFile:
    tables = {
        flat.level.path: StagedTable(flat, _empty_types(flat, file), Spool(scratch)) for flat in file.tables
    }
    key = file.delivery.file_key
    for rows in flat_rows(file.parsed, file.sourcefile.target.normalization, key):
        table = tables[rows.level]
        table.rows.add(_chunk(table, rows, key))
    return StagedFile(file, tables)


def _empty_types(flat: FlatTable, file: FileToPublish) -> dict[FieldId, pa.DataType]:
    """A file with no rows still gives the table its columns."""
    if flat.level.records:
        return {field.id: pa.null() for field in flat.fields}
    empty = {level.path: level.schema.empty_table() for level in file.parsed.levels}
    return {field.id: storable(empty[field.id.level][field.field.column]).type for field in flat.fields}


def _chunk(table: StagedTable, rows: FlatRows, file_key: str) -> pa.Table:
    columns = {}
    for position, field in enumerate(table.flat.fields):
        values = columns[str(position)] = storable(rows.values[field.id])
        both = wider(table.types[field.id], values.type)
        if both is None:
            raise PublishError(
                ErrorType.VALUE_DOES_NOT_FIT,
                f'Field "{field.id.name}" of {field.id.level} has values that do not fit '
                f"{table.types[field.id]}. Register a contract that makes it Varchar.",
            )
        table.types[field.id] = both
    columns |= {FILE_KEY: pa.repeat(file_key, len(rows.row_ids)), ROW_ID: rows.row_ids}
    if rows.parent_ids is not None:
        columns[PARENT_ID] = rows.parent_ids
    return pa.table(columns)
