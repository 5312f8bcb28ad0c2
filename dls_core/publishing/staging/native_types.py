"""The types that a target stores, for values that no contract types."""

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.profiling.conversion.from_text import MOST_DIGITS
from dls_core.profiling.statistics.native_field import native_text
from dls_core.publishing.failures import ErrorType, PublishError

_SIGNED = {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20, 0)}


def storable(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Casts values to a type that Delta can store exactly, or else to text."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    stored = _stored_type(values.type)
    if stored == values.type:
        return values
    try:
        return widened(values, stored)
    except pa.ArrowInvalid:  # nanoseconds
        return native_text(values)


def wider(first: pa.DataType, second: pa.DataType) -> pa.DataType | None:
    """Returns a type that holds both types' values exactly, or None if they are of different kinds."""
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    both = (first, second)
    if any(map(pa.types.is_floating, both)) and any(map(_is_exact, both)):  # whole numbers beside floats
        return pa.float64()
    if all(map(pa.types.is_integer, both)) or all(map(pa.types.is_floating, both)):
        return max(both, key=lambda kind: kind.bit_width)
    if pa.string() in both and any(map(pa.types.is_timestamp, both)):  # some values have nanoseconds
        return pa.string()
    if all(map(_is_exact, both)):
        return pa.decimal128(MOST_DIGITS, max(getattr(kind, "scale", 0) for kind in both))
    return None


def widened(values: pa.ChunkedArray, to: pa.DataType) -> pa.ChunkedArray:
    """Casts values to a wider type. Raises `pa.ArrowInvalid` rather than round or truncate."""
    if values.type == to:
        return values
    if pa.types.is_floating(to) and _is_exact(values.type):
        exact = widened(values, pa.decimal128(MOST_DIGITS, getattr(values.type, "scale", 0)))
        floats = exact.cast(pa.string()).cast(to)
        if not floats.cast(pa.string()).cast(exact.type).equals(exact):
            raise pa.ArrowInvalid("A number has more digits than a float holds.")
        return floats
    if pa.types.is_string(to):
        return native_text(values)
    if pa.types.is_integer(values.type) and pa.types.is_decimal(to):
        # Arrow refuses by the integer type's range otherwise, whatever the values are.
        values = values.cast(pa.decimal128(20, 0))
    return pc.cast(values, to)


def _is_exact(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def _stored_type(kind: pa.DataType) -> pa.DataType:
    types = pa.types
    if types.is_unsigned_integer(kind):
        return _SIGNED[kind.bit_width]
    if types.is_float16(kind):
        return pa.float32()
    if types.is_decimal(kind):
        fits = kind.precision <= MOST_DIGITS
        return pa.decimal128(kind.precision, kind.scale) if fits else pa.string()
    if types.is_timestamp(kind):
        return pa.timestamp("us", "UTC" if kind.tz else None)
    if types.is_date(kind):
        return pa.date32()
    if types.is_duration(kind):
        return pa.int64()
    binaries = (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary)
    if any(is_binary(kind) for is_binary in binaries):
        return pa.binary()
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind) or types.is_null(kind):
        return kind
    return pa.string()


def conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Returns the rows cast to exactly this schema, with nulls for any column that they lack."""
    if rows.schema == schema:
        return rows
    present = set(rows.column_names)
    return pa.Table.from_arrays(
        [_fitted(rows[f.name], f) if f.name in present else pa.nulls(rows.num_rows, f.type) for f in schema],
        schema=schema,
    )


def _fitted(values: pa.ChunkedArray, column: pa.Field) -> pa.ChunkedArray:
    try:
        return widened(values, column.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise PublishError(
            ErrorType.VALUE_DOES_NOT_FIT,
            f'Column "{column.name}" would have to be {column.type}, and not every value fits that. '
            "Register a contract that makes the field Varchar.",
        ) from None
