"""PostgreSQL's types, rows and errors in the terms that every engine shares."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

import psycopg
import pyarrow as pa

from dls_core.errors import DlsError, Unavailable
from dls_core.quality.engines.engine import NOT_CONVERTED, TOO_LARGE, QueryFailed, failed_on_contents
from dls_core.quality.measuring.columns import Column, ColumnKind

# These count as text, and only a cast gives them its operators and comparisons.
LIKE_TEXT = frozenset({"bpchar", "citext", "enum", "name", "uuid"})
_TYPES = {
    **dict.fromkeys(["text", "varchar", *LIKE_TEXT], (ColumnKind.TEXT, pa.string())),
    **dict.fromkeys(["int2", "int4", "int8"], (ColumnKind.INTEGER, pa.int64())),
    "numeric": (ColumnKind.DECIMAL, pa.float64()),
    "float4": (ColumnKind.FLOAT, pa.float64()),
    "float8": (ColumnKind.DOUBLE, pa.float64()),
    "bool": (ColumnKind.BOOLEAN, pa.bool_()),
    "date": (ColumnKind.DATE, pa.date32()),
    "timestamptz": (ColumnKind.TIMESTAMP, pa.timestamp("us", "UTC")),
    "timestamp": (ColumnKind.LOCAL_TIMESTAMP, pa.timestamp("us")),
}
_OTHER = (ColumnKind.OTHER, pa.string())
_CAUSES = {
    **dict.fromkeys(["22P02", "22007", "22008"], NOT_CONVERTED),
    "22003": TOO_LARGE,
    "22012": "The query divides by zero. Use nullif on the divisor.",
    "2201B": "PostgreSQL cannot read the regex. It allows at most 255 repeats in braces.",
    "25006": "The query would write, through a view or a function, and monitors only read.",
    "42501": "The connection's user may not read this. Grant it USAGE on the schema and SELECT on the table.",
}
# Transient errors: a deadlock, a conflict with a standby's recovery, a held lock, or too few resources.
_TRANSIENT = ("40", "55P03", "53")


def column_of(name: str, type_name: str, declared: str) -> Column:
    kind = _TYPES.get(type_name, _OTHER)[0]
    shown = {ColumnKind.OTHER: declared, ColumnKind.DECIMAL: declared.replace("numeric", "decimal")}
    return Column(name, shown.get(kind, kind.value).replace(",", ", "), kind)


def arrow_rows(cursor: psycopg.Cursor[Any]) -> pa.Table:
    """A cursor's rows as Arrow, parsed from text so that what Arrow lacks, such as infinity, stays text."""
    result, columns = cursor.pgresult, cursor.description
    assert result is not None and columns is not None
    arrays = []
    for number, column in enumerate(columns):
        cells = (result.get_value(row, number) for row in range(result.ntuples))
        known = psycopg.postgres.types.get(column.type_code)
        type_name = known.name if known and known.oid == column.type_code else ""
        arrays.append(_array([None if cell is None else bytes(cell).decode() for cell in cells], type_name))
    return pa.table(arrays, [column.name for column in columns])


def safe_error(error: psycopg.Error, connection: str) -> DlsError:
    state = error.sqlstate or ""
    if state.startswith(_TRANSIENT):
        return Unavailable(
            f"The database of the connection {connection} is busy ({type(error).__name__}). Try again later."
        )
    # An error with a place in the query arose before any row was read.
    if error.diag.statement_position:
        return QueryFailed(f"The query is wrong: {(error.diag.message_primary or '')[:300]}")
    return QueryFailed(_CAUSES[state]) if state in _CAUSES else failed_on_contents(type(error).__name__)


def _array(texts: list[str | None], type_name: str) -> pa.Array:
    if type_name == "bool":
        return pa.array([None if text is None else text == "t" for text in texts], pa.bool_())
    if type_name == "numeric" and any(texts):
        with suppress(pa.ArrowException, TypeError):
            return pa.array([None if text is None else Decimal(text) for text in texts])
    array = pa.array(texts, pa.string())
    with suppress(pa.ArrowInvalid):
        return array.cast(_TYPES.get(type_name, _OTHER)[1])
    return array
