"""Paging through the trace cache's rows, newest first, without sorting or loading more than needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from dls_core.trace.cache.cached_table import with_row_ids
from dls_core.trace.filters import SqlCondition

_LARGEST_PAGE = 500
_ROWS_IN_A_PART = 20_000


@dataclass(frozen=True)
class Listing:
    table: str
    columns: str
    time: str
    # The column that breaks ties between rows with the same timestamp.
    key: str

    def page(
        self, db: DuckDBPyConnection, where: SqlCondition, limit: int | None, offset: int = 0
    ) -> pa.Table:
        if limit is None or limit > _LARGEST_PAGE:
            return self._rows(db, where.sql, where.values).slice(offset, limit)
        # Only the sort keys are sorted; the wide rows are fetched for the page alone.
        query = f"select rowid from {self.table} where {where.sql} {self._order} limit $limit offset $offset"
        ids = db.execute(query, where.values | {"limit": limit, "offset": offset}).fetchall()
        return self._rows(db, with_row_ids([row_id for (row_id,) in ids]), {})

    def parts(self, db: DuckDBPyConnection, where: SqlCondition) -> Iterator[pa.Table]:
        """Yields all matching rows in batches, newest first. There is always at least one batch."""
        query = f"select epoch_us({self.time}) as moment from {self.table} where {where.sql}"
        times = np.sort(db.execute(query, where.values).fetchnumpy()["moment"])
        edges = [*np.unique(times[::_ROWS_IN_A_PART]).tolist(), int(times[-1]) + 1] if times.size else [0, 0]
        between = f"{self.time} >= make_timestamptz($low) and {self.time} < make_timestamptz($high)"
        for high, low in pairwise(reversed(edges)):
            yield self._rows(db, f"{where.sql} and {between}", where.values | {"low": low, "high": high})

    @property
    def _order(self) -> str:
        return f"order by {self.time} desc, {self.key}"

    def _rows(self, db: DuckDBPyConnection, where: str, values: dict[str, object]) -> pa.Table:
        query = f"select {self.columns} from {self.table} where {where} {self._order}"
        return db.sql(query, params=values).to_arrow_table()
