"""A table's columns, in terms that hold on every engine."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import pyarrow as pa

from dls_core.errors import InvalidInput

FILE_KEY = "_file_key"


class ColumnKind(StrEnum):
    TEXT = "text"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    DOUBLE = "double"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    # A wall-clock time, which is taken to be in the lake's zone.
    LOCAL_TIMESTAMP = "timestamp without zone"
    OTHER = "other"


FLOATS = frozenset({ColumnKind.FLOAT, ColumnKind.DOUBLE})
NUMBERS = FLOATS | {ColumnKind.INTEGER, ColumnKind.DECIMAL}
TIMES = frozenset({ColumnKind.DATE, ColumnKind.TIMESTAMP, ColumnKind.LOCAL_TIMESTAMP})


@dataclass(frozen=True)
class Column:
    name: str
    # As shown to people, such as "decimal(10, 2)".
    type: str
    kind: ColumnKind
    # Text as a delivery wrote it, which the profiler may have read as numbers or dates.
    is_delivered_text: bool = False


def columns_of(schema: pa.Schema) -> tuple[Column, ...]:
    columns = []
    for field in schema:
        stored = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        kind = _kind(stored)
        shown = str(stored).partition("<")[0] if kind is ColumnKind.OTHER else kind.value
        if kind is ColumnKind.DECIMAL:
            shown = f"decimal({stored.precision}, {stored.scale})"
        columns.append(Column(field.name, shown, kind))
    return tuple(columns)


def as_delivered(column: Column, columns: Sequence[Column]) -> Column:
    is_published = any(one.name == FILE_KEY for one in columns)
    return replace(column, is_delivered_text=is_published and column.kind is ColumnKind.TEXT)


def find_column(columns: Sequence[Column], name: str) -> Column:
    """Finds a column by its exact name, or else in any letter case."""
    found = [column for column in columns if column.name == name] or [
        column for column in columns if column.name.casefold() == name.casefold()
    ]
    if len(found) == 1:
        return found[0]
    names = {column.name.casefold(): column.name for column in columns}
    near = difflib.get_close_matches(name.casefold(), names, n=1)
    hint = f"Did you mean {names[near[0]]}?" if near else "Choose one of its columns."
    raise InvalidInput(f"The table has no column {name}. {hint}")


def _kind(stored: pa.DataType) -> ColumnKind:
    if pa.types.is_timestamp(stored):
        return ColumnKind.TIMESTAMP if stored.tz else ColumnKind.LOCAL_TIMESTAMP
    if stored in (pa.string(), pa.large_string(), pa.string_view()):
        return ColumnKind.TEXT
    tests = {
        ColumnKind.INTEGER: pa.types.is_integer,
        ColumnKind.DECIMAL: pa.types.is_decimal,
        ColumnKind.DOUBLE: pa.types.is_float64,
        ColumnKind.FLOAT: pa.types.is_floating,
        ColumnKind.BOOLEAN: pa.types.is_boolean,
        ColumnKind.DATE: pa.types.is_date,
    }
    return next((kind for kind, test in tests.items() if test(stored)), ColumnKind.OTHER)
