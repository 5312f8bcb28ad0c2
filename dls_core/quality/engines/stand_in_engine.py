"""Runs rules in DuckDB for a delivery bound for PostgreSQL, whose rows are not there yet."""

from collections.abc import Sequence
from datetime import tzinfo

import pyarrow as pa
from sqlglot import exp

from dls_core.quality.engines.duckdb_engine import DuckDbEngine
from dls_core.quality.queries.select_guard import parse_select


class StandInEngine(DuckDbEngine):
    def custom(self, sql: str, flags: Sequence[str], tz: tzinfo, limit: int) -> pa.Table:
        """Translates PostgreSQL SQL, where `~` and `/` differ, and runs it. Server flags are ignored."""
        query = parse_select(sql, "postgres")
        # DuckDB's `//` cuts whole numbers only, as PostgreSQL's `/` does.
        for division in reversed(list(query.find_all(exp.Div))):
            division.replace(exp.IntDiv(this=division.left, expression=division.right))
        return super().custom(query.sql(self.dialect), (), tz, limit)
