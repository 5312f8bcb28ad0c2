"""The tables that the embedded engine reads, and those among them that are Arrow rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

import pyarrow as pa

from dls_core.errors import NotFound
from dls_core.quality.engines.duckdb_sandbox import connect
from dls_core.quality.engines.parquet_source import ParquetSource
from dls_core.quality.measuring.measurement import PendingTable
from dls_core.quality.queries.fragments import rows_in
from dls_core.quality.queries.scopes import Scope


class StreamSource(Protocol):
    @property
    def schema(self) -> pa.Schema: ...

    def batches(self, columns: Sequence[str], scope: Scope) -> Iterator[pa.RecordBatch]:
        """Streams the columns, for at least the rows in the scope."""

    def size(self, scope: Scope) -> int: ...

    def changed_at(self) -> datetime | None: ...


Source = StreamSource | ParquetSource


class Sources(Protocol):
    def names(self) -> list[str]: ...

    def open(self, name: str) -> Source:
        """Opens a table by name. Raises `NotFound`."""


@dataclass(frozen=True)
class GivenSources:
    """A fixed set of tables, which take precedence over those in `others`."""

    tables: Mapping[str, Source]
    others: Sources | None = None

    def names(self) -> list[str]:
        return sorted({*self.tables, *(self.others.names() if self.others else ())})

    def open(self, name: str) -> Source:
        if name in self.tables:
            return self.tables[name]
        if self.others is None:
            raise NotFound(f"There is no table {name}. Choose from {', '.join(self.tables) or 'none'}.")
        return self.others.open(name)


@dataclass(frozen=True)
class PendingSource:
    table: PendingTable

    @property
    def schema(self) -> pa.Schema:
        return self.table.schema

    def batches(self, columns: Sequence[str], scope: Scope) -> Iterator[pa.RecordBatch]:
        parts = [self.table.new_rows] if scope.new_rows_only else [self.table.new_rows, self.table.kept_rows]
        for part in parts:
            for rows in part():
                yield from rows.select(columns).to_batches()

    def size(self, scope: Scope) -> int:
        """The Parquet size of the scope's rows. No file exists yet, so they are written to a byte counter."""
        import pyarrow.parquet as pq

        counter = pa.MockOutputStream()
        query = rows_in("batch", scope).select("*").sql("duckdb")
        with connect() as db, pq.ParquetWriter(counter, self.schema) as writer:
            for batch in self.batches(self.schema.names, scope):
                rows = pa.table(batch)
                if scope.selections:
                    rows = db.register("batch", rows).sql(query).to_arrow_table().cast(self.schema)
                writer.write_table(rows)
        return counter.size()

    def changed_at(self) -> None:
        return None


def arrow_source(rows: pa.Table) -> PendingSource:
    return PendingSource(PendingTable(rows.schema, lambda: iter(()), lambda: iter([rows])))
