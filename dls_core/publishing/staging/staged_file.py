"""A file's rows, checked and typed before any table is touched."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa

from dls_core.formats.levels.level import ParsedFile
from dls_core.holds.checking import Checked
from dls_core.holds.hold import held_error
from dls_core.lake.catalog.sourcefiles import SourceFile
from dls_core.lake.tables.rows import Delivery
from dls_core.profiling.columns import map_columns
from dls_core.profiling.conversion.convert import Converter
from dls_core.profiling.conversion.from_text import DoesNotFit
from dls_core.publishing.declarations import DeclaredTarget
from dls_core.publishing.failures import PublishError
from dls_core.publishing.rejects import Rejects
from dls_core.publishing.staging.contract_types import ContractTypes
from dls_core.publishing.staging.deletes import with_bare_deletes
from dls_core.publishing.staging.flatten import FlatRows, FlatTable, flat_rows, flat_tables
from dls_core.publishing.staging.native_types import storable, wider
from dls_core.publishing.staging.rejecting import (
    EMPTY_KEY,
    EMPTY_SEQUENCE,
    Rejector,
    TooManyRejects,
    required,
)
from dls_core.publishing.staging.rows_digest import rows_digest
from dls_core.publishing.staging.spool import Spool
from dls_core.publishing.staging.table_shape import (
    BUSINESS_DATE,
    FILE_KEY,
    FILE_NAME,
    PARENT_ID,
    ROW_ID,
    FieldId,
)


@dataclass(frozen=True)
class FileToPublish:
    checked: Checked
    declared: DeclaredTarget
    published_before: bool = False
    # An admin has chosen to publish it whatever the monitors say.
    overrules_gate: bool = False
    # An admin has chosen to publish it though another file has the same rows.
    may_repeat: bool = False
    # The rows that it was published without, which a lower `max_rejected` does not take back.
    accepted_rejects: Callable[[], int] = lambda: 0

    @property
    def types(self) -> ContractTypes | None:
        return self.declared.types[self.sourcefile.key]

    @property
    def file_values(self) -> dict[str, object]:
        """The values of the `_file_name` and `_business_date` columns for this file's top-level rows."""
        day = self.declared.business_date(self.sourcefile.key, self.delivery)
        return {FILE_NAME: self.delivery.landing_path.rpartition("/")[2], BUSINESS_DATE: day}

    @property
    def delivery(self) -> Delivery:
        return self.checked.delivery

    @property
    def sourcefile(self) -> SourceFile:
        return self.checked.feed.sourcefile

    @property
    def parsed(self) -> ParsedFile:
        return self.checked.parsed

    @cached_property
    def rows_digest(self) -> str:
        return rows_digest(self.parsed)

    @cached_property
    def tables(self) -> list[FlatTable]:
        return flat_tables(self.parsed, self.declared.settings.normalization)


@dataclass(frozen=True)
class StagedTable:
    flat: FlatTable
    # The narrowest type that holds each field's values.
    types: dict[FieldId, pa.DataType]
    # Data columns are named by their position in `flat.fields`; the target decides their real names.
    rows: Spool
    # The `_row_id` of the rows that delete their key, chunk by chunk.
    deletes: list[pa.Array] = dataclasses.field(default_factory=list)

    @property
    def delete_ids(self) -> pa.ChunkedArray:
        return pa.chunked_array(self.deletes, pa.string())


@dataclass(frozen=True)
class StagedFile:
    file: FileToPublish
    tables: dict[str, StagedTable]
    rejects: Rejects | None = None

    @property
    def key(self) -> str:
        return self.file.delivery.file_key


def stage(file: FileToPublish, scratch: Path) -> StagedFile:
    """Types a file's rows. Only a file with a value that does not fit is read again, to find all such."""
    if holds := file.checked.holds:
        raise PublishError(holds[0].cause, held_error(holds))
    rejector, flats = Rejector(file.checked, file.types), file.tables
    while True:
        converters = _converters(file, flats, rejector)
        try:
            tables = _staged_tables(file, flats, converters, rejector, scratch)
        except DoesNotFit:
            tables = None
            rejector.scan(_batches(file), converters)
        if refusal := rejector.refusal(file.accepted_rejects):
            raise refusal
        if tables is not None:
            return StagedFile(file, tables, rejector.rejects())


def refusal_of(file: FileToPublish) -> TooManyRejects | None:
    """Returns the error that rejected rows would stop a file with, without staging it."""
    rejector = Rejector(file.checked, file.types)
    if not file.checked.holds:  # otherwise its fields and formats are in doubt
        rejector.scan(_batches(file), _converters(file, file.tables, rejector))
    return rejector.refusal(file.accepted_rejects)


def _batches(file: FileToPublish) -> Iterator[FlatRows]:
    settings, flats = file.declared.settings, {flat.level.path: flat for flat in file.tables}
    for rows in flat_rows(file.parsed, settings.normalization, file.delivery.file_key):
        yield with_bare_deletes(flats[rows.level], rows, settings)


def _staged_tables(
    file: FileToPublish,
    flats: list[FlatTable],
    converters: dict[FieldId, Converter],
    rejector: Rejector,
    scratch: Path,
) -> dict[str, StagedTable]:
    tables = {
        flat.level.path: StagedTable(flat, _empty_types(flat, file, converters), Spool(scratch))
        for flat in flats
    }
    for rows in map(rejector.kept, _batches(file)):
        table = tables[rows.level]
        if len(chunk := _chunk(table, rows, file, converters)):
            table.rows.add(chunk)
            table.deletes.extend([rows.delete_ids] if rows.delete_ids else [])
    return tables


def _converters(file: FileToPublish, flats: list[FlatTable], rejector: Rejector) -> dict[FieldId, Converter]:
    converters = _to_types(file, flats, rejector)
    settings = file.declared.settings
    reasons = {settings.sequence_by: EMPTY_SEQUENCE} if settings.sequence_by else {}
    for flat in (one for one in flats if one.parent_level is None):
        for name, reason in (reasons | dict.fromkeys(settings.keys, EMPTY_KEY)).items():
            if field := flat.field_called(name):
                converters[field.id] = required(converters[field.id], reason)
    return converters


def _to_types(file: FileToPublish, flats: list[FlatTable], rejector: Rejector) -> dict[FieldId, Converter]:
    fields = [field for flat in flats for field in flat.fields]
    if file.types is None:
        return {field.id: storable for field in fields}
    formats, scans = file.checked.formats.decisions, file.checked.scans
    return {
        one.id: file.types.converter(
            one.id,
            rejector.kept_column(one.id.level, one.field.column),
            one.field.origin,
            formats[one.id].format if one.id in formats else None,
            file.delivery.day,
            None if rejector.rejects_rows else partial(scans.kept, one.id.level, one.field),
        )
        for one in fields
    }


def _empty_types(
    flat: FlatTable, file: FileToPublish, converters: dict[FieldId, Converter]
) -> dict[FieldId, pa.DataType]:
    """Returns the initial column types: null, or for a table without rows those that it would get."""
    if flat.level.records:
        return {field.id: pa.null() for field in flat.fields}
    empty = {level.path: level.schema.empty_table() for level in file.parsed.levels}
    return {one.id: converters[one.id](empty[one.id.level][one.field.column]).type for one in flat.fields}


def _chunk(
    table: StagedTable, rows: FlatRows, file: FileToPublish, converters: dict[FieldId, Converter]
) -> pa.Table:
    fields, columns = table.flat.fields, {}
    typed = map_columns(lambda one: converters[one.id](rows.values[one.id]), fields, len(rows.row_ids))
    for position, (field, values) in enumerate(zip(fields, typed, strict=True)):
        columns[str(position)] = values
        table.types[field.id] = wider(table.types[field.id], values.type)
    columns |= {FILE_KEY: pa.repeat(file.delivery.file_key, len(rows.row_ids)), ROW_ID: rows.row_ids}
    if rows.parent_ids is not None:
        columns[PARENT_ID] = rows.parent_ids
    return pa.table(columns)
