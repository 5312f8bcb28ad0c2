"""A first page of a table's rows, for those who may see values."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from dls_core.auth.roles import Actor, Permission
from dls_core.errors import InvalidInput
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.catalog.sourcefiles import SourceFile, target_key, top_table
from dls_core.lake.lake import Lake
from dls_core.profiling.statistics.native_field import native_text
from dls_core.publishing.staging.table_shape import FILE_KEY, FieldId
from dls_core.publishing.targets.kinds import open_target
from dls_core.quality.measuring.columns import Column, ColumnKind, find_column
from dls_core.quality.measuring.hidden_columns import HiddenColumns
from dls_core.quality.measuring.open_table import OpenTable
from dls_core.quality.measuring.tables import open_table
from dls_core.quality.queries.fragments import as_text, fragment, reference, rows_in
from dls_core.quality.queries.scopes import Scope, Selection

PAGE_ROWS = 200


@dataclass(frozen=True)
class TableRows:
    rows: pa.Table
    has_more: bool
    # The columns that a contract hides. They are not read.
    hidden: tuple[str, ...]


def table_rows(
    lake: Lake,
    actor: Actor,
    table: str,
    connection: str | None = None,
    file_key: str | None = None,
    limit: int = PAGE_ROWS,
) -> TableRows:
    """A page of a table's rows: one file's, or else the newest delivery's followed by others."""
    actor.require(Permission.SEE_VALUES)
    with open_table(lake, table, connection) as opened:
        names = [column.name for column in opened.columns if column.name != FILE_KEY]
        hidden = HiddenColumns(lake).among(opened.name, names, _fields(lake, opened.name, connection))
        shown = [column for column in opened.columns if column.name not in hidden]
        if file_key and len(names) == len(opened.columns):
            raise InvalidInput(f"{table} has no column {FILE_KEY}, so its rows belong to no file.")
        rows = _read(lake, opened, shown, file_key, limit + 1) if shown else pa.table({})
    return TableRows(rows.slice(0, limit), len(rows) > limit, tuple(name for name in names if name in hidden))


def _read(lake: Lake, table: OpenTable, columns: list[Column], file_key: str | None, limit: int) -> pa.Table:
    tz = lake.settings().tz
    selected = [
        (as_text(one) if one.kind is ColumnKind.OTHER else reference(one)).as_(one.name, quoted=True)
        for one in columns
    ]

    def read(scope: Scope, limit: int, but: str | None = None) -> pa.Table:
        query = rows_in(table.name, scope).select(*(one.copy() for one in selected)).limit(limit)
        if but:
            query = query.where(fragment("$x is distinct from $key", x=reference(key_column), key=but))
        return table.engine.select(query, table.name, scope, tz)

    has_keys = any(column.name == FILE_KEY for column in columns)
    if not (first := has_keys and (file_key or table.newest_delivery())):
        return read(Scope(), limit)
    key_column = find_column(columns, FILE_KEY)
    rows = read(Scope((Selection(key_column, (first,)),)), limit)
    if file_key or len(rows) == limit:
        return rows
    parts = rows, read(Scope(), limit - len(rows), but=first)
    # A database's decimals get their Arrow type from the values at hand, so two reads can differ.
    return pa.concat_tables(
        pa.table({name: native_text(part[name]) for name in part.column_names}) for part in parts
    )


def _fields(lake: Lake, table: str, connection: str | None) -> dict[str, FieldId]:
    """The source field of each column of a database table. A Delta table has these in its own schema."""
    name = table.rpartition(".")[2].casefold()
    key = target_key(top_table(name), connection).casefold()
    known = [*lake.sourcefiles(), *lake.catalog.removed_documents(Kind.SOURCEFILE, SourceFile).values()]
    target = next((one.named_target for one in known if one.target_key.casefold() == key), None)
    if connection is None or target is None:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        shapes = open_target(lake, target, Path(scratch)).shapes().values()
    return {one.name: one.field for shape in shapes if shape.name.casefold() == name for one in shape.columns}
