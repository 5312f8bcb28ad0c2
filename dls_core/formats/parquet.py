"""Reads Parquet, keeping its types."""

import base64
import math
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dls_core.errors import UnreadableFile
from dls_core.formats.levels.builder import LevelTree, Values
from dls_core.formats.levels.from_arrow import append_structs, elements, members
from dls_core.formats.levels.from_records import Node, json_text
from dls_core.formats.levels.level import BATCH_ROWS, Origin, ParsedFile
from dls_core.formats.limits import MIB, Limits
from dls_core.formats.request import ReadRequest
from dls_core.lake.catalog.read_options import FileType

_BATCH_BYTES = 32 * MIB
_PROBE_ROWS = 64
_NANOSECOND_RANGE_IN_MS = 2**63 // 1_000_000


def read(request: ReadRequest) -> ParsedFile:
    tree = LevelTree(request)
    level = tree.root()
    try:
        for batch in _batches(request):
            records = batch.to_struct_array()
            nested_json = _nested_json(records) if request.nested_as_json else None
            append_structs(level, records, None, _scalars, nested_json)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        # Arrow reports damaged content as an OSError too, but without an error number.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        with request.path.open("rb") as file:
            start = file.read(3)
        if not b"PAR".startswith(start):
            raise UnreadableFile("The file is not Parquet. Check its source file's file type.") from None
        place = f"after row {level.records:,}" if level.fields else "in its footer or its first rows"
        raise UnreadableFile(
            f"The Parquet file is cut off, damaged or encrypted {place}. Ask the source to send it again."
        ) from None
    return ParsedFile(FileType.PARQUET, tree.finish())


def _batches(request: ReadRequest) -> Iterator[pa.RecordBatch]:
    metadata = pq.read_metadata(request.path)
    size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    request.limits.check("max_fields", metadata.num_columns, "The number of fields")
    request.limits.check("max_unpacked_bytes", size, "The unpacked size in bytes")
    with pq.ParquetFile(
        request.path,
        metadata=metadata,
        pre_buffer=False,
        buffer_size=MIB // 4,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=_int96_unit(request, metadata),
    ) as parquet:
        # The levels and fields of a file without rows come from its schema.
        schema = parquet.schema_arrow
        yield pa.record_batch([pa.nulls(0, field.type) for field in schema], names=schema.names)
        yield from _checked(parquet.iter_batches(_batch_rows(parquet, size)), request.limits)


def _batch_rows(parquet: pq.ParquetFile, size: int) -> int:
    """The rows per batch. Dictionary encoding hides the size of rows, so the first ones are measured."""
    rows = parquet.metadata.num_rows
    if rows <= _PROBE_ROWS:
        return _PROBE_ROWS
    probe = next(parquet.iter_batches(_PROBE_ROWS), None)
    row_bytes = max(size / rows, probe.nbytes / _PROBE_ROWS if probe else 0, 1)
    return max(1, min(BATCH_ROWS, int(_BATCH_BYTES / row_bytes)))


def _checked(batches: Iterator[pa.RecordBatch], limits: Limits) -> Iterator[pa.RecordBatch]:
    size = 0
    for batch in batches:
        size += batch.get_total_buffer_size()
        limits.check("max_unpacked_bytes", size, "The unpacked size in bytes")
        batch.validate(full=True)
        yield batch


def _int96_unit(request: ReadRequest, metadata: pq.FileMetaData) -> str:
    """The unit for Spark's INT96 timestamps: "us" if a year such as 9999 would overflow nanoseconds."""
    columns = [metadata.schema.column(index) for index in range(metadata.num_columns)]
    paths = [column.path for column in columns if column.physical_type == "INT96"]
    if paths:
        with pq.ParquetFile(request.path, pre_buffer=False, coerce_int96_timestamp_unit="ms") as parquet:
            for batch in parquet.iter_batches(columns=paths):
                for leaf in _leaves(batch.to_struct_array()):
                    if pa.types.is_timestamp(leaf.type):
                        farthest = pc.max(pc.abs(leaf.cast(pa.int64()))).as_py() or 0
                        if farthest >= _NANOSECOND_RANGE_IN_MS:
                            return "us"
    return "ns"


def _leaves(array: pa.Array) -> list[pa.Array]:
    if pa.types.is_struct(array.type):
        return [leaf for member in members(array).values() for leaf in _leaves(member)]
    return _leaves(elements(array)) if pa.types.is_nested(array.type) else [array]


def _scalars(array: pa.Array) -> Values:
    return Values(array, Origin.STRING if pa.types.is_string(array.type) else Origin.NATIVE)


def _nested_json(records: pa.StructArray) -> dict[str, pa.Array]:
    return {
        name: pa.array([None if node is None else json_text(node) for node in _nodes(array)], pa.string())
        for name, array in members(records).items()
        if pa.types.is_nested(array.type)
    }


def _nodes(array: pa.Array) -> list[Node]:
    kind = array.type
    if pa.types.is_struct(kind):
        columns = {name: _nodes(member) for name, member in members(array).items()}
        return [
            tuple((name, column[row]) for name, column in columns.items()) if is_valid else None
            for row, is_valid in enumerate(array.is_valid().to_pylist())
        ]
    if pa.types.is_nested(kind):
        items = iter(_nodes(elements(array)))
        lengths = pc.list_value_length(array).to_pylist()
        return [None if length is None else [next(items) for _ in range(length)] for length in lengths]
    if pa.types.is_temporal(kind):
        return array.cast(pa.string()).to_pylist()
    if pa.types.is_floating(kind):
        texts = array.cast(pa.string()).to_pylist()
        return [text.encode() if text and math.isfinite(float(text)) else text for text in texts]
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return array.cast(pa.string()).cast(pa.binary()).to_pylist()
    return [_other(value) for value in array.to_pylist()]


def _other(value: object) -> Node:
    if value is None or isinstance(value, bool):
        return value
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
