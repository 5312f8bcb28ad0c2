"""Profiles fields that have a native Parquet type."""

import base64
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dls_core.profiling.columns import Chunks, pieces
from dls_core.profiling.inference.numbers import integer_digits, number_text
from dls_core.profiling.inference.timestamps import DAY_SECONDS, Timestamp, second_digits, timestamp_text
from dls_core.profiling.profile import DataType, FieldProfile, TopValue, ValueKind
from dls_core.profiling.statistics.value_counts import count_values, sketch_values

UNIT_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def native_type(kind: pa.DataType) -> DataType:
    types = pa.types
    if types.is_integer(kind) or types.is_duration(kind) or (types.is_decimal(kind) and kind.scale <= 0):
        return DataType.INTEGER
    tests = (
        (types.is_floating, DataType.DECIMAL),
        (types.is_decimal, DataType.DECIMAL),
        (types.is_timestamp, DataType.TIMESTAMP),
        (types.is_date, DataType.DATE),
        (types.is_time, DataType.TIME),
        (types.is_boolean, DataType.BOOLEAN),
    )
    return next((data_type for test, data_type in tests if test(kind)), DataType.VARCHAR)


def native_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Casts native values to text. Bytes that are not UTF-8 become Base64, and zoned timestamps UTC."""
    kind = values.type
    if pa.types.is_string(kind):
        return values
    if isinstance(kind, pa.UuidType):
        return pa.chunked_array([[value and str(value) for value in values.to_pylist()]], pa.string())
    if pa.types.is_timestamp(kind) and kind.tz:
        plain = values.cast(pa.timestamp(kind.unit)).cast(pa.string())
        return pc.binary_join_element_wise(plain, "Z", "")
    if pa.types.is_duration(kind):
        values = values.cast(pa.int64())
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.chunked_array([list(map(_bytes_text, values.to_pylist()))], pa.string())


def native_profile(name: str, records: int, chunks: Chunks, kind: pa.DataType) -> FieldProfile:
    def values() -> Iterator[pa.Array]:
        return map(_comparable, pieces(chunks()))

    count = sum(len(chunk) - chunk.null_count for chunk in chunks())
    if not count:
        return FieldProfile(name, DataType.UNKNOWN, 0, records, 0)
    data_type, counts = native_type(kind), count_values(values())
    sketch = None if counts else sketch_values(values)
    frequent = sketch.frequent if sketch else counts
    assert frequent is not None
    top, ends, fraction = frequent.top(), [], 0
    for piece in [counts.values] if counts else values():
        ends.append(pa.array(pc.min_max(piece).values(), piece.type))
        if data_type is DataType.TIMESTAMP and fraction < UNIT_DIGITS[kind.unit]:
            fraction = max(fraction, second_digits(piece.to_numpy(), UNIT_DIGITS[kind.unit]))
    extremes = pa.concat_arrays(ends)
    low, high = _texts(pa.array(pc.min_max(extremes).values(), extremes.type), kind)
    is_float = pa.types.is_floating(kind)
    is_exact = data_type in (DataType.INTEGER, DataType.DECIMAL) and not is_float
    if is_exact:
        fraction = max(getattr(kind, "scale", 0), 0)
    return FieldProfile(
        name=name,
        type=data_type,
        count=count,
        nulls=records - count,
        distinct=sketch.distinct if sketch else len(frequent.values),
        min=None if low == "NaN" else low,
        max=None if high == "NaN" else high,
        distinct_is_estimate=bool(sketch and sketch.is_estimate),
        top_values=tuple(map(TopValue, _texts(top.values, kind), top.counts.tolist())),
        kinds=(ValueKind(data_type, count, _texts(next(values())[:1], kind)[0]),),
        integer_digits=integer_digits(Decimal(low), Decimal(high)) if is_exact else None,
        fraction_digits=fraction if is_exact or data_type is DataType.TIMESTAMP else None,
        is_float=is_float,
    )


def is_whole(chunks: Chunks) -> bool:
    """Whether all values are whole numbers or NaN, which is how data frames store integers with nulls."""
    for piece in map(_comparable, pieces(chunks())):
        if pa.types.is_floating(piece.type):
            if pc.is_inf(piece).true_count:
                return False
            piece = piece.filter(pc.is_finite(piece))
        if pc.not_equal(pc.trunc(piece), piece).true_count:
            return False
    return True


def _comparable(piece: pa.Array) -> pa.Array:
    """Casts values to a type that every kernel takes, and in which equal values have equal bits."""
    kind = piece.type
    if pa.types.is_temporal(kind):
        return piece.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    if pa.types.is_floating(kind):
        # Adding zero turns -0.0 into 0.0.
        floats = piece.to_numpy().astype(np.float64 if kind.bit_width == 64 else np.float32, copy=False) + 0
        floats[np.isnan(floats)] = np.nan
        return pa.array(floats)
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return piece.cast(pa.decimal128(kind.precision, kind.scale))
    return piece


def _texts(values: pa.Array, kind: pa.DataType) -> list[str]:
    data_type = native_type(kind)
    if data_type is DataType.BOOLEAN:
        return values.cast(pa.string()).to_pylist()
    if data_type in (DataType.INTEGER, DataType.DECIMAL):
        return [number_text(Decimal(text)) for text in values.cast(pa.string()).to_pylist()]
    if pa.types.is_date32(kind):
        return [
            timestamp_text(Timestamp(days * DAY_SECONDS, 0, False), data_type) for days in values.to_pylist()
        ]
    digits, has_zone = UNIT_DIGITS[getattr(kind, "unit", "ms")], bool(getattr(kind, "tz", None))
    parts = (divmod(ticks * 10 ** (9 - digits), 10**9) for ticks in values.to_pylist())
    return [
        timestamp_text(Timestamp(seconds, nanoseconds, has_zone), data_type) for seconds, nanoseconds in parts
    ]


def _bytes_text(value: bytes | None) -> str | None:
    if value is None:
        return None
    try:
        return value.decode()
    except UnicodeDecodeError:
        return base64.b64encode(value).decode()
