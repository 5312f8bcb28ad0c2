"""Predicates that make deltalake read and rewrite only the data files that a change concerns."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.lake.sql import literal, one_of, quoted
from dls_core.publishing.staging.table_shape import FILE_KEY, ROW_ID
from dls_core.publishing.targets.base import TableChange

# deltalake takes about 0.1 ms to plan each value of a list, and records the predicate in the commit.
_MOST_VALUES = 1000
# At most a million rows of a delivery form one block.
_MOST_DIGITS = 6


class Cover(NamedTuple):
    predicate: str
    # If not, it also matches rows that stay, and those must be written again.
    is_exact: bool


def covering_removed_rows(change: TableChange) -> Cover | None:
    """A predicate for the single rows that a change removes, or for the smallest blocks that hold them.

    A block is the rows whose ids differ only in their last digits. They were written together.
    """
    if not change.removed_rows:
        return None
    files, ids = one_of(FILE_KEY, change.thinned_files), change.removed_rows[ROW_ID]
    for digits in range(_MOST_DIGITS + 1):
        if len(ids) <= _MOST_VALUES:
            block = f"left({quoted(ROW_ID)}, -{digits})" if digits else quoted(ROW_ID)
            return Cover(f"{files} and {block} in ({', '.join(map(literal, ids.to_pylist()))})", not digits)
        ids = pc.utf8_slice_codeunits(ids, 0, -1).unique()
    return Cover(files, is_exact=False)


def resembling(like: pa.Table, schema: pa.Schema) -> list[str]:
    """Conditions that hold for every row that equals one of `like`. Statistics rule out files by them."""
    conditions = []
    for field, values in zip(like.schema, like.columns, strict=True):
        # Only text and integers compare in SQL, and in statistics, exactly as they do in a join.
        is_plain = pa.types.is_string(field.type) or pa.types.is_integer(field.type)
        is_stored = field.name in schema.names and schema.field(field.name).type == field.type
        if not (is_plain and is_stored and len(values)) or values.null_count:
            continue
        name, written = quoted(field.name), literal if pa.types.is_string(field.type) else str
        least, greatest = map(written, pc.min_max(values).as_py().values())
        conditions.append(f"{name} >= {least} and {name} <= {greatest}")
        if len(values) <= _MOST_VALUES:
            conditions.append(f"{name} in ({', '.join(map(written, values.unique().to_pylist()))})")
    return conditions
