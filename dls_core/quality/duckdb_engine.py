"""The embedded engine: DuckDB over Delta tables, Parquet files and Arrow rows."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, tzinfo

import duckdb
import pyarrow as pa
from sqlglot import exp

from dls_core.errors import DlsError, InvalidInput, NotFound
from dls_core.lake.sql import quoted
from dls_core.quality.columns import Column, columns_of
from dls_core.quality.duckdb_sandbox import FLAGS, connect, planning, running, time_limit
from dls_core.quality.engine import QueryFailed
from dls_core.quality.limits import Limits
from dls_core.quality.parquet_source import ParquetSource
from dls_core.quality.scopes import Scope
from dls_core.quality.select_guard import bare_statement, parse_flag, parse_select, table_names
from dls_core.quality.sources import Source, Sources, StreamSource


class DuckDbEngine:
    """Each query gets a connection of its own, so that nothing of one rule outlasts it."""

    dialect = "duckdb"

    def __init__(self, sources: Sources, limits: Limits) -> None:
        self._sources = sources
        self._limits = limits
        self._opened: dict[str, Source] = {}

    def table_names(self) -> list[str]:
        return self._sources.names()

    def columns(self, table: str) -> tuple[Column, ...]:
        return columns_of(self._source(table).schema)

    def select(self, query: exp.Select, table: str, scope: Scope, tz: tzinfo) -> pa.Table:
        settings = {"timezone": str(tz), "memory_limit": f"{self._limits.scan_memory_mb}MiB"}
        with (
            tempfile.TemporaryDirectory(prefix="dls-rules-") as spill_folder,
            _session({table: self._source(table)}, query, scope, settings, spill_folder) as db,
            running("quality.scan_memory_mb"),
        ):
            return db.sql(query.sql(self.dialect)).to_arrow_table()

    def custom(self, sql: str, flags: Sequence[str], tz: tzinfo, limit: int) -> pa.Table:
        query = parse_select(sql, self.dialect)
        settings = {"timezone": str(tz), "memory_limit": f"{self._limits.sql_memory_mb}MiB"}
        settings |= dict(parse_flag(flag, FLAGS) for flag in flags)
        with (
            _session(self._tables_of(query), query, Scope(), settings) as db,
            time_limit(db, self._limits.sql_seconds),
            running("quality.sql_memory_mb"),
        ):
            with planning():
                # DuckDB's own reading counts, should it differ from sqlglot's.
                if [each.type for each in db.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                    raise InvalidInput("The SQL must be one SELECT.")
                rows = db.sql(bare_statement(sql, self.dialect))
            names = rows.columns
            return rows.limit(limit).to_arrow_table().rename_columns(names)

    def size(self, table: str, scope: Scope) -> int:
        return self._source(table).size(scope)

    def changed_at(self, table: str) -> datetime | None:
        return self._source(table).changed_at()

    def close(self) -> None:
        self._opened.clear()

    def _source(self, table: str) -> Source:
        if table not in self._opened:
            self._opened[table] = self._sources.open(table)
        return self._opened[table]

    def _tables_of(self, query: exp.Query) -> dict[str, Source]:
        own = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
        wanted = table_names(query)
        known = list(self._opened) if wanted <= self._opened.keys() else self.table_names()
        in_any_case = {name.lower(): name for name in known}
        tables = {}
        for name in sorted(wanted):
            found = name if name in known or name in self._opened else in_any_case.get(name.lower())
            if found:
                tables[found] = self._source(found)
            elif name.lower() not in own:
                raise NotFound(f"There is no table {name}. The SQL may read only tables, by their names.")
        return tables


class _Stream:
    """Starts over for each scan, since a query may read a table twice."""

    def __init__(self, source: StreamSource, query: exp.Query, scope: Scope) -> None:
        self._source, self._scope = source, scope
        self._schema = pa.schema([source.schema.field(name) for name in _needed(source.schema.names, query)])
        self.failure: DlsError | None = None

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for batch in self._source.batches(self._schema.names, self._scope):
                yield batch.cast(self._schema)
        except DlsError as error:
            self.failure = error
            raise


@contextmanager
def _session(
    tables: Mapping[str, Source],
    query: exp.Query,
    scope: Scope,
    settings: Mapping[str, str],
    spill_folder: str = "",
) -> Iterator[duckdb.DuckDBPyConnection]:
    files = [path for source in tables.values() if isinstance(source, ParquetSource) for path in source.paths]
    streams = []
    with connect(settings, files, spill_folder) as db:
        with running("the machine"):
            for name, source in tables.items():
                if isinstance(source, ParquetSource):
                    db.execute(f"create view {quoted(name)} as {source.reading()}")
                else:
                    streams.append(_Stream(source, query, scope))
                    db.register(name, streams[-1])
        try:
            yield db
        except QueryFailed as error:
            raise next((stream.failure for stream in streams if stream.failure), error) from None


def _needed(names: list[str], query: exp.Query) -> list[str]:
    """The columns that the query names, or all where it can reach some without naming them."""
    words = {word.name.lower() for word in query.find_all(exp.Identifier)}
    tables = list(query.find_all(exp.Table))
    whole_rows = {table.alias_or_name.lower() for table in tables} & {
        column.name.lower() for column in query.find_all(exp.Column)
    }
    if (
        whole_rows
        or any(not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star))
        or query.find(exp.Columns, exp.PositionalColumn, exp.Pivot, exp.Summarize, exp.Describe)
        or any(join.method for join in query.find_all(exp.Join))
        or any(table.alias_column_names for table in tables)
    ):
        return names
    return [name for name in names if name.lower() in words] or names[:1]
