"""Reading the rows that a table would keep after a change."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.publishing.staging.native_types import conformed
from dls_core.publishing.staging.table_shape import FILE_KEY, ROW_ID
from dls_core.publishing.targets.base import TableChange, TargetTables


def surviving_rows(
    target: TargetTables, change: TableChange, file_keys: Collection[str] | None = None
) -> Iterator[pa.Table]:
    """Yields the existing rows that a change keeps, in the new schema, optionally of some files only."""
    if change.before is None or change.removes_all or (file_keys is not None and not file_keys):
        return
    removed_files = pa.array(change.removed_files, pa.string())
    for chunk in target.read(change.before, file_keys=file_keys):
        chunk = without(chunk, FILE_KEY, removed_files)
        if change.removed_rows:
            chunk = without(chunk, ROW_ID, change.removed_rows[ROW_ID])
        yield conformed(chunk, change.after.schema)


def without(rows: pa.Table, column: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    return rows.filter(pc.invert(pc.is_in(rows[column], values))) if len(values) else rows
