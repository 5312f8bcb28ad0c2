"""Reading a PostgreSQL table's rows as Arrow, through COPY."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.sql import quoted
from dls_core.publishing.staging.table_shape import FILE_KEY
from dls_core.publishing.targets.postgres.transaction import Database
from dls_core.publishing.targets.postgres.values import as_array, from_csv, selected, sql_type, unfit_values
from dls_core.publishing.targets.postgres.writing import IDS_AT_ONCE

_CHUNK_BYTES = 8 * 2**20


def read_rows(
    database: Database, name: str, schema: pa.Schema, file_keys: Collection[str] | None, like: pa.Table | None
) -> Iterator[pa.Table]:
    from psycopg.sql import quote

    files = "true" if file_keys is None else f"{FILE_KEY} = any({quote(list(file_keys), database)})"
    for condition in ["true"] if like is None else _lookups(database, like):
        query = f"select {', '.join(map(selected, schema))} from {name} where {files} and {condition}"
        with database.cursor().copy(f"copy ({query}) to stdout (format csv)") as copy:
            lines = bytearray()
            for line in copy:
                lines += line
                if len(lines) >= _CHUNK_BYTES:
                    yield from_csv(lines, schema)
                    lines = bytearray()
        if lines:
            yield from_csv(lines, schema)


def _lookups(database: Database, like: pa.Table) -> Iterator[str]:
    """Yields SQL conditions that together match each row of `like` once. COPY takes no bound values."""
    from psycopg.sql import quote

    for name in like.column_names:
        if unfit := unfit_values(like[name]):
            like = like.filter(pc.invert(unfit[0]))
    like = like.drop_null().group_by(like.column_names).aggregate([])
    for start in range(0, like.num_rows, IDS_AT_ONCE):
        columns = like.slice(start, IDS_AT_ONCE).columns
        arrays = ", ".join(f"{quote(as_array(one), database)}::{sql_type(one.type)}[]" for one in columns)
        yield f"({', '.join(map(quoted, like.column_names))}) in (select * from unnest({arrays}))"
