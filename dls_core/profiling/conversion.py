"""Turns a column into a contract's type by the profiler's grammar. Nothing is rounded, cut or nulled."""

from collections.abc import Callable
from datetime import tzinfo

import pyarrow as pa

from dls_core.formats.levels import Origin
from dls_core.lake.read_options import ReadOptions
from dls_core.profiling.columns import Chunks
from dls_core.profiling.native import native_text
from dls_core.profiling.native_conversion import native_converter
from dls_core.profiling.profile import DataType
from dls_core.profiling.spelling import FileHabits, Stated
from dls_core.profiling.text_conversion import TextConverter

Converter = Callable[[pa.ChunkedArray], pa.ChunkedArray]


def converter(
    chunks: Chunks,
    data_type: DataType,
    *,
    format: str | None,
    options: ReadOptions,
    habits: FileHabits,
    origin: Origin,
    tz: tzinfo,
) -> Converter:
    """A function for the column's chunks, which gives one Arrow type for all of them or raises DoesNotFit.

    `chunks` gives the whole column, over which the spelling and the scale are decided. `habits` is
    `FileHabits(parsed)`, made once for a file.
    """
    if data_type in (DataType.VARCHAR, DataType.UNKNOWN):
        return native_text
    stated = Stated.of(format, options)
    if origin is not Origin.NATIVE:
        return TextConverter(chunks, data_type, stated, origin, habits, tz)
    kind = next((chunk.type for chunk in chunks()), pa.string())
    if direct := native_converter(chunks, kind, data_type, tz):
        return direct
    origin = Origin.STRING if pa.types.is_binary(kind) else Origin.LITERAL
    from_text = TextConverter(lambda: map(native_text, chunks()), data_type, stated, origin, habits, tz)
    return lambda values: from_text(native_text(values))
