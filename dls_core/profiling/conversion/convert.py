"""Turns a column into a contract's type by the profiler's grammar. Nothing is rounded, cut or nulled."""

from collections.abc import Callable
from datetime import date, tzinfo
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.levels.level import Origin
from dls_core.lake.catalog.read_options import ReadOptions
from dls_core.profiling.columns import Chunks
from dls_core.profiling.conversion.from_text import (
    MOST_DIGITS,
    TIMESTAMP,
    TOO_FINE_SECONDS,
    DoesNotFit,
    EarlierScan,
    TextConverter,
)
from dls_core.profiling.inference.format_choice import NUMBERS, declared_format
from dls_core.profiling.inference.notations import MARKS, ORDERS
from dls_core.profiling.inference.timestamps import DAY_SECONDS, to_utc
from dls_core.profiling.profile import DataType
from dls_core.profiling.statistics.native_field import UNIT_DIGITS, native_text, native_type

Converter = Callable[[pa.ChunkedArray], pa.ChunkedArray]
_MICROSECONDS = 10**6


def converter(
    chunks: Chunks,
    data_type: DataType,
    *,
    format: str | None,
    options: ReadOptions,
    origin: Origin,
    tz: tzinfo,
    delivered_on: date,
    earlier_scan: EarlierScan | None = None,
) -> Converter:
    """Builds a function that converts a column's chunks to one Arrow type, or raises `DoesNotFit`.

    `chunks` gives the whole column, over which the scale is decided. `format` is what `decide_formats` gave,
    or else the contract's. Without one, an ambiguous value fits only if the column proves its format.
    """
    if data_type in (DataType.VARCHAR, DataType.UNKNOWN):
        return native_text
    format = declared_format(format, options, MARKS if data_type in NUMBERS else ORDERS)
    if origin is not Origin.NATIVE:
        return TextConverter(chunks, data_type, format, origin, tz, delivered_on, earlier_scan)
    kind = next((chunk.type for chunk in chunks()), pa.string())
    if direct := _native_converter(chunks, kind, data_type, tz):
        return direct
    origin = Origin.STRING if pa.types.is_binary(kind) else Origin.LITERAL
    from_text = TextConverter(lambda: map(native_text, chunks()), data_type, format, origin, tz, delivered_on)
    return lambda values: from_text(native_text(values))


def _native_converter(chunks: Chunks, kind: pa.DataType, data_type: DataType, tz: tzinfo) -> Converter | None:
    """A converter for a Parquet type that needs no detour through text, or None."""
    if data_type is DataType.TIMESTAMP and native_type(kind) in (DataType.TIMESTAMP, DataType.DATE):
        return partial(_timestamps, tz=tz)
    target = _cast_target(chunks, kind, data_type)
    return None if target is None else lambda values: values.cast(target)


def _cast_target(chunks: Chunks, kind: pa.DataType, data_type: DataType) -> pa.DataType | None:
    types = pa.types
    if data_type is DataType.INTEGER and types.is_integer(kind):
        is_huge = types.is_uint64(kind) and any((pc.max(chunk).as_py() or 0) >= 2**63 for chunk in chunks())
        return pa.decimal128(MOST_DIGITS, 0) if is_huge else pa.int64()
    if data_type is DataType.DECIMAL:
        if types.is_floating(kind):
            return pa.float64()
        if types.is_integer(kind) or (
            types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= MOST_DIGITS
        ):
            return pa.decimal128(MOST_DIGITS, getattr(kind, "scale", 0))
    if data_type is native_type(kind):
        return {DataType.DATE: pa.date32(), DataType.BOOLEAN: pa.bool_()}.get(data_type)
    return None


def _timestamps(values: pa.ChunkedArray, tz: tzinfo) -> pa.ChunkedArray:
    kind, array = values.type, values.combine_chunks()
    ticks = (
        array.view(pa.int64() if kind.bit_width == 64 else pa.int32()).fill_null(0).to_numpy().astype("i8")
    )
    digits = UNIT_DIGITS[getattr(kind, "unit", "ms")]
    if digits > 6:
        is_bad, reason, micros = ticks % 1000 != 0, TOO_FINE_SECONDS, ticks // 1000
    else:
        factor = DAY_SECONDS * _MICROSECONDS if pa.types.is_date32(kind) else 10 ** (6 - digits)
        is_bad, reason = abs(ticks) > (2**63 - 1) // factor, "lies too far from today for a timestamp"
        micros = ticks * factor
    if is_bad.any():
        raise DoesNotFit([(is_bad.nonzero()[0], reason)])
    if not getattr(kind, "tz", None):
        micros = to_utc(micros, tz)
    is_null = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else None
    return pa.chunked_array([pa.array(micros, TIMESTAMP, mask=is_null)])
