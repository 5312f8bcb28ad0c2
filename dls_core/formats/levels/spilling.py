"""Holds a level's rows: in memory within a budget, then in Parquet files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from dls_core.formats.levels.level import BATCH_ROWS, PARENT, ROW

# A file can have thousands of small levels, and each spilled one holds a file open.
_SMALLEST_SPILL = 1 / 256


@dataclass
class MemoryBudget:
    """The bytes of memory that the levels of one file share."""

    limit: int
    used: int = 0


class RowStore:
    def __init__(self, scratch: Path, budget: MemoryBudget) -> None:
        self._scratch = scratch
        self._budget = budget
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._parts: list[Path] = []
        self._writer: pq.ParquetWriter | None = None

    def append(self, table: pa.Table) -> None:
        size = table.get_total_buffer_size()
        self._held.append(table)
        self._held_bytes += size
        self._budget.used += size
        is_tight = self._parts or self._budget.used > self._budget.limit
        if is_tight and self._held_bytes > self._budget.limit * _SMALLEST_SPILL:
            self._spill()

    def column(self, name: str) -> Iterator[pa.ChunkedArray]:
        """A column's values so far, without the rows from before the column first appeared."""
        self._close()
        for part in self._parts:
            with pq.ParquetFile(part, pre_buffer=False) as parquet:
                index = parquet.schema_arrow.get_field_index(name)
                for group in range(parquet.num_row_groups if index >= 0 else 0):
                    yield parquet.reader.read_row_group(group, [index]).column(0)
        yield from (table[name] for table in self._held if name in table.column_names)

    def finish(self, schema: pa.Schema, complete: Callable[[pa.Table], pa.Table]) -> pa.Table | Path:
        """All rows, as a table or a Parquet file. `complete` adds the columns that earlier rows lack."""
        if not self._parts:
            tables = [table if table.schema == schema else complete(table) for table in self._held]
            return pa.concat_tables(tables) if tables else schema.empty_table()
        self._spill()
        self._close()
        if len(self._parts) == 1 and pq.read_schema(self._parts[0]) == schema:
            return self._parts[0]
        parts, self._parts = self._parts, []
        with self._new_part(schema) as writer:
            for table in _drain(parts):
                writer.write_table(complete(table).cast(schema))
        return self._parts[0]

    def _spill(self) -> None:
        for table in self._held:
            if self._writer is None or self._writer.schema != table.schema:
                self._close()
                self._writer = self._new_part(table.schema)
            self._writer.write_table(table, row_group_size=BATCH_ROWS)
        self._budget.used -= self._held_bytes
        self._held, self._held_bytes = [], 0

    def _new_part(self, schema: pa.Schema) -> pq.ParquetWriter:
        self._parts.append(self._scratch / f"{uuid4().hex}.parquet")
        return level_writer(self._parts[-1], schema)

    def _close(self) -> None:
        if self._writer is not None:
            self._writer.close()
            self._writer = None


def level_writer(sink: Path | pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    # Levels are read whole and in order, so statistics and dictionaries would only cost time.
    return pq.ParquetWriter(
        sink,
        schema,
        compression="snappy",
        use_dictionary=False,
        write_statistics=False,
        column_encoding=dict.fromkeys((ROW, PARENT), "DELTA_BINARY_PACKED"),
    )


def _drain(parts: list[Path]) -> Iterator[pa.Table]:
    for part in parts:
        with pq.ParquetFile(part) as parquet:
            for group in range(parquet.num_row_groups):
                yield parquet.read_row_group(group)
        part.unlink()
