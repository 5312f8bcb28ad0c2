"""Turns the rows under a header, from a CSV file or a sheet, into a level."""

from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.headers import Header
from dls_core.formats.level_builder import LevelBuilder, Values
from dls_core.formats.levels import Origin


def append_rows(level: LevelBuilder, header: Header, columns: Sequence[pa.Array]) -> int:
    """Appends text columns, in the header's order, and returns the number of blank rows left out."""
    rows = len(columns[0])
    if all(column.null_count for column in columns):
        has_value = reduce(pc.or_, map(pc.is_valid, columns))
        if not pc.all(has_value).as_py():
            columns = [column.filter(has_value) for column in columns]
    kept = len(columns[0])
    values = {
        name: Values(column, Origin.TEXT)
        for name, column in zip(header.names, columns, strict=False)
        if name not in header.unnamed or name in level.fields or column.null_count < kept
    }
    level.append(kept, values)
    return rows - kept
