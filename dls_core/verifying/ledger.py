"""The scratch database in which the lake's records are compared. It spills to disk to bound memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from dls_core.errors import Unavailable
from dls_core.lake.tables.delta import stream
from dls_core.lake.tables.meta_table import MetaTable

_MEMORY = "512MB"
_ROWS_AT_ONCE = 20_000


class Ledger:
    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db

    def run(self, sql: str, **values: object) -> None:
        self._db.execute(sql, values)

    def count(self, rows_sql: str, **values: object) -> int:
        return next(self.rows(f"select count(*) from ({rows_sql})", **values))[0]

    def rows(self, sql: str, **values: object) -> Iterator[tuple[Any, ...]]:
        with self._db.cursor() as cursor:
            cursor.execute(sql, values)
            while some := cursor.fetchmany(_ROWS_AT_ONCE):
                yield from some

    def create(self, name: str, schema: pa.Schema, chunks: Iterable[pa.Table] = ()) -> None:
        self._with_chunk(f"create or replace table {name} as from chunk", schema.empty_table())
        self.add(name, chunks)

    def add(self, name: str, chunks: Iterable[pa.Table]) -> None:
        held: list[pa.Table] = []
        count = 0
        for chunk in chunks:
            held.append(chunk)
            if (count := count + chunk.num_rows) >= _ROWS_AT_ONCE:
                self._with_chunk(f"insert into {name} from chunk", pa.concat_tables(held).combine_chunks())
                held, count = [], 0
        if held:
            self._with_chunk(f"insert into {name} from chunk", pa.concat_tables(held).combine_chunks())

    def copy(self, name: str, meta: MetaTable[Any], predicate: str | None = None) -> None:
        with meta.latest() as table:
            reader = stream(table, meta.schema.names, predicate)
            self.create(name, reader.schema, (pa.Table.from_batches([batch]) for batch in reader))

    def _with_chunk(self, sql: str, chunk: pa.Table) -> None:
        self._db.register("chunk", chunk)
        self._db.execute(sql)
        self._db.unregister("chunk")


@contextmanager
def open_ledger(scratch: Path) -> Iterator[Ledger]:
    settings: dict[str, Any] = {
        "memory_limit": _MEMORY,
        "threads": 2,
        "temp_directory": str(scratch / "spill"),
    }
    try:
        with duckdb.connect(config=settings) as db:
            db.execute("set enable_progress_bar = false")
            yield Ledger(db)
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        cause = str(error).partition("\n")[0]
        raise Unavailable(f"The comparison ran out of room in {scratch}: {cause}") from error
