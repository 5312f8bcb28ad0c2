"""Running a user's SELECT: for a SQL rule, an assertion or a logic test."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING

import pyarrow as pa

from dls_core.errors import InvalidInput
from dls_core.quality.engines.duckdb_engine import DuckDbEngine
from dls_core.quality.engines.engine import Engine
from dls_core.quality.engines.sources import GivenSources, arrow_source
from dls_core.quality.measuring.columns import NUMBERS, columns_of
from dls_core.quality.measuring.measurement import Number
from dls_core.quality.queries.metrics import plain_number
from dls_core.quality.queries.sql_templates import render_sql
from dls_core.quality.rules.limits import read_limits

if TYPE_CHECKING:
    from dls_core.lake.lake import Lake

_MAX_ROWS = 100_000


def query_value(
    lake: "Lake", sql: str, params: Mapping[str, object] | None = None, at: datetime | None = None
) -> Number:
    """Runs a Jinja SQL query over the lake's published tables, and returns its single number."""
    from dls_core.quality.engines.delta_source import PublishedSources

    tz = lake.settings().tz
    rendered = render_sql(sql, params or {}, at or lake.clock(), tz)
    with closing(DuckDbEngine(PublishedSources(lake), read_limits())) as engine:
        value = single_number(engine, rendered, (), tz)
    if value is None:
        raise InvalidInput("The SQL gave null instead of a number. If no rows mean zero, use coalesce.")
    return value


def select_over(tables: Mapping[str, pa.Table], sql: str) -> pa.Table:
    """The rows of one rendered SELECT over these tables, with no lake."""
    sources = GivenSources({name: arrow_source(rows) for name, rows in tables.items()})
    with closing(DuckDbEngine(sources, read_limits())) as engine:
        rows = engine.custom(sql, (), UTC, _MAX_ROWS + 1)
    if rows.num_rows > _MAX_ROWS:
        raise InvalidInput(f"The SQL gives more than {_MAX_ROWS:,} rows. Test it on fewer.")
    return rows


def single_number(engine: Engine, sql: str, flags: Sequence[str], tz: tzinfo) -> Number | None:
    rows = engine.custom(sql, flags, tz, limit=2)
    wanted = "It must give one row with one numeric column."
    if rows.num_columns != 1:
        raise InvalidInput(f"The SQL gives {rows.num_columns} columns. {wanted}")
    if rows.num_rows != 1:
        raise InvalidInput(f"The SQL gives {'more than one row' if rows.num_rows else 'no row'}. {wanted}")
    (column,) = columns_of(rows.schema)
    if column.kind not in NUMBERS and not pa.types.is_null(rows.schema.types[0]):
        raise InvalidInput(f"The SQL gives a value of type {column.type}. {wanted}")
    value = rows[0][0].as_py()
    if value is not None and not math.isfinite(value):
        raise InvalidInput("The SQL gives NaN or infinity. Look for a division by zero.")
    return None if value is None else plain_number(value)
