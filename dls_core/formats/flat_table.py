"""Turns the rows under a header, from a CSV file or a sheet, into a level."""

import re
from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.headers import Header
from dls_core.formats.level_builder import LevelBuilder, Values
from dls_core.formats.levels import Origin

_TOTAL = re.compile(r"\s*((grand )?total[et]?|sum(m[ae])?|gesamt|合计|总计):?\s*", re.IGNORECASE)


class FlatTable:
    def __init__(self, level: LevelBuilder, header: Header) -> None:
        self._level = level
        self._header = header
        self._last_label = ""
        self.blank_rows = 0

    def append(self, columns: Sequence[pa.Array]) -> None:
        """Takes text columns in the header's order, and leaves out blank rows."""
        rows = len(columns[0])
        if len(columns) == 1 or all(column.null_count for column in columns):
            is_filled = filled_rows(columns)
            if not pc.all(is_filled).as_py():
                columns = [column.filter(is_filled) for column in columns]
        kept = len(columns[0])
        self.blank_rows += rows - kept
        values = {
            name: Values(column, Origin.TEXT)
            for name, column in zip(self._header.names, columns, strict=False)
            if name not in self._header.unnamed or name in self._level.fields or column.null_count < kept
        }
        self._level.append(kept, values)
        if kept:
            self._last_label = next(iter(values.values())).array[-1].as_py() or ""

    def notes(self) -> tuple[str, ...]:
        if not _TOTAL.fullmatch(self._last_label):
            return self._header.notes
        total = (
            "The last row looks like a total, and was read as data. The option skip_last_rows leaves it out."
        )
        return (*self._header.notes, total)


def filled_rows(columns: Sequence[pa.Array]) -> pa.Array:
    """In a table of one column, a line of spaces is a blank row and no value."""
    if len(columns) == 1:
        return pc.invert(pc.ascii_is_space(columns[0])).fill_null(False)
    return reduce(pc.or_, map(pc.is_valid, columns))
