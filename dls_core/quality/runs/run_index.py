"""An in-memory list of the stored runs, so that finding some does not scan all their results."""

import threading
from collections.abc import Collection
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dls_core.errors import NotFound, Unavailable
from dls_core.lake.lake import Lake
from dls_core.lake.sql import one_of
from dls_core.quality.runs.run import Run
from dls_core.quality.runs.stored_runs import instant, runs_from

_TEXTS = ["run_id", "monitor", "connection", "table_name", "kind", "file_key", "file_name"]
_COLUMNS = [*_TEXTS, "sample_at", "ran_at", "blocked", "held_back"]
# A longer predicate costs more than it saves.
_MOST_SPANS = 40


def run_index(lake: Lake, where: pc.Expression) -> pa.Table:
    """A row for each matching run, unordered: its ids, kind and times, and whether it blocked."""
    return lake.cache(_Index, lambda: _Index(lake)).current().filter(where)


def is_one_of(column: str, texts: Collection[str]) -> pc.Expression:
    return pc.field(column).isin(pa.array(list(texts), pa.string()))


def read_runs(lake: Lake, listed: pa.Table) -> list[Run]:
    """The runs of some rows of the index, newest first. Their times let the read skip other data files."""
    if not listed.num_rows:
        return []
    days = pa.table({"day": pc.floor_temporal(listed["ran_at"], unit="day"), "at": listed["ran_at"]})
    spans = days.group_by("day").aggregate([("at", "min"), ("at", "max")]).to_pylist()
    if len(spans) > _MOST_SPANS:
        spans = days.group_by([]).aggregate([("at", "min"), ("at", "max")]).to_pylist()
    when = " or ".join(
        f"ran_at between {instant(one['at_min'])} and {instant(one['at_max'])}" for one in spans
    )
    return runs_from(
        lake.quality_results.rows(f"({when}) and {one_of('run_id', listed['run_id'].to_pylist())}")
    )


class _Index:
    """Data files never change, so each is read once. Compaction leaves the large, old ones alone."""

    def __init__(self, lake: Lake) -> None:
        self._results = lake.quality_results
        self._schema = pa.schema(map(self._results.schema.field, _COLUMNS))
        self._in_use = threading.Lock()
        self._by_path: dict[str, pa.Table] = {}

    def current(self) -> pa.Table:
        with self._in_use:
            with self._results.latest() as table:
                paths = pa.table(table.get_add_actions())["path"].to_pylist()
            known = self._by_path
            self._by_path = {path: known[path] if path in known else self._runs_in(path) for path in paths}
            return pa.concat_tables([self._schema.empty_table(), *self._by_path.values()])

    def _runs_in(self, path: str) -> pa.Table:
        folder = self._results.folder
        try:
            stored = pa.BufferReader(folder.store.read(f"{folder.key}/{unquote(path)}"))
        except NotFound:  # as during a purge
            raise Unavailable(f"A data file of the table {folder.url} is not there. Try again.") from None
        with folder.reaching():
            rows = pq.ParquetFile(stored, read_dictionary=_TEXTS).read([*_COLUMNS, "position"])
        return rows.select(_COLUMNS).filter(pc.equal(rows["position"], 0)).cast(self._schema)
