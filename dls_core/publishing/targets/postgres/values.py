"""Vectorised conversion between Arrow columns and the text of PostgreSQL's COPY."""

import io
from collections.abc import Iterator

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from dls_core.lake.sql import quoted

# As `format_type` writes them. Every decimal is a plain `numeric`, so a larger scale alters no column.
SQL_TYPES = {
    pa.string(): "text",
    pa.binary(): "bytea",
    pa.bool_(): "boolean",
    pa.int16(): "smallint",
    pa.int32(): "integer",
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "double precision",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp without time zone",
    pa.timestamp("us", "UTC"): "timestamp with time zone",
}
NUMERIC = "numeric"
# Dates travel as Julian day numbers, which need no calendar and reach as far as PostgreSQL does.
_JULIAN_1970, _LAST_JULIAN = 2_440_588, 2_147_483_493
_DAY = 86_400_000_000
_BYTES_AT_ONCE = 4 * 2**20


def sql_type(kind: pa.DataType) -> str:
    return NUMERIC if pa.types.is_decimal(kind) else SQL_TYPES[pa.int16() if kind == pa.int8() else kind]


def unfit_values(values: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str] | None:
    """Returns a mask of the values that PostgreSQL cannot store and the reason, or None if all fit."""
    if pa.types.is_string(values.type):
        unfit, why = pc.match_substring(values, "\0"), "has a NUL character"
    elif pa.types.is_temporal(values.type):
        days = _julian_days(values)
        unfit = pc.or_(pc.less(days, 0), pc.greater(days, _LAST_JULIAN))
        why = "is outside the years 4713 BC to 5874897"
    else:
        return None
    return (unfit.fill_null(False), why) if pc.any(unfit).as_py() else None


def as_csv(rows: pa.Table) -> Iterator[memoryview]:
    """Yields rows as CSV for COPY. Every value is quoted, which is how COPY tells empty text from null."""
    options = csv.WriteOptions(include_header=False, quoting_style="all_valid")
    step = max(1, rows.num_rows * _BYTES_AT_ONCE // max(rows.nbytes, 1))
    for start in range(0, rows.num_rows, step):
        some, written = rows.slice(start, step), io.BytesIO()
        csv.write_csv(pa.table([*map(_as_text, some.columns)], some.column_names), written, options)
        yield written.getbuffer()


def as_array(values: pa.ChunkedArray) -> str:
    """Returns non-null values as a PostgreSQL array literal."""
    escaped = pc.replace_substring_regex(_as_text(values), r'["\\]', r"\\\0").combine_chunks()
    return (
        '{"' + pc.binary_join(pa.ListArray.from_arrays([0, len(escaped)], escaped), '","')[0].as_py() + '"}'
    )


def selected(column: pa.Field) -> str:
    """Returns SQL that selects a column for `from_csv`, whatever the server's date style and time zone."""
    name = quoted(column.name)
    if pa.types.is_timestamp(column.type):
        return f"(extract(epoch from {name}) * 1000000)::bigint"
    return {
        pa.date32(): f"{name} - date '1970-01-01'",
        pa.binary(): f"encode({name}, 'hex')",
        pa.bool_(): f"{name}::text",
    }.get(column.type, name)


def from_csv(lines: bytearray, schema: pa.Schema) -> pa.Table:
    # Under a header, a first value that starts with a byte order mark keeps it.
    text = ",".join(names := [str(number) for number in range(len(schema))]).encode() + b"\n" + lines
    rows = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(block_size=len(text) + 1, use_threads=False),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return pa.Table.from_arrays([*map(_from_text, rows.columns, schema.types)], schema=schema)


def _as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_binary(values.type):
        digits = pa.chunked_array([pl.Series(values).bin.encode("hex").to_arrow()]).cast(pa.string())
        return pc.binary_join_element_wise("\\x", digits, "")
    if not pa.types.is_temporal(values.type):
        return values.cast(pa.string())
    day = pc.binary_join_element_wise("J", _julian_days(values).cast(pa.string()), "")
    if pa.types.is_date(values.type):
        return day
    time = (pl.Series(values.cast(pa.int64())) % _DAY).to_arrow().cast(pa.time64("us")).cast(pa.string())
    return pc.binary_join_element_wise(day, " ", time, "+00", "")


def _julian_days(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_date(values.type):
        return pc.add(values.cast(pa.int32()).cast(pa.int64()), _JULIAN_1970)
    return pa.chunked_array([(pl.Series(values.cast(pa.int64())) // _DAY + _JULIAN_1970).to_arrow()])


def _from_text(texts: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if pa.types.is_binary(kind):
        return pa.chunked_array([pl.Series(texts).str.decode("hex").to_arrow()]).cast(kind)
    if pa.types.is_temporal(kind):
        texts = texts.cast(pa.int32() if pa.types.is_date(kind) else pa.int64())
    return texts.cast(kind)
