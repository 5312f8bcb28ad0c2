"""A buffer for rows on their way into a table, which spills to disk when it grows."""

import uuid
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import feather

_MEMORY_BYTES = 32 * 2**20
# Compressing takes time, so it starts only where the disk space matters.
_PLAIN_BYTES = 512 * 2**20


class Spool:
    """Buffered chunks of rows that can be read any number of times. Each keeps its own schema."""

    def __init__(self, scratch: Path) -> None:
        self.rows = 0
        self.column_types: set[tuple[pa.DataType, ...]] = set()
        self._scratch = scratch
        self._chunks: list[pa.Table | Path] = []
        self._bytes = 0

    def add(self, chunk: pa.Table) -> None:
        self.rows += chunk.num_rows
        self.column_types.add(tuple(chunk.schema.types))
        self._bytes += chunk.get_total_buffer_size()
        if self._bytes <= _MEMORY_BYTES:
            self._chunks.append(chunk)
        else:
            path = self._scratch / f"{uuid.uuid4().hex}.arrow"
            feather.write_feather(
                chunk, path, compression="lz4" if self._bytes > _PLAIN_BYTES else "uncompressed"
            )
            self._chunks.append(path)

    def __iter__(self) -> Iterator[pa.Table]:
        for chunk in self._chunks:
            yield feather.read_table(chunk, memory_map=False) if isinstance(chunk, Path) else chunk
