"""Turns the rows under a header, from a CSV file or a sheet, into a level."""

import re
from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.headers import Header
from dls_core.formats.level_builder import LevelBuilder, Values
from dls_core.formats.levels import Origin

_TOTAL = re.compile(
    r"\W*((grand |sub-?)?tota+l(s|e|t|es)?|sum(ma?|me|a)?|gesamt(summe)?|i ?alt|yhteensä|razem|celkem"
    r"|итого|всего|合计|总计|合計)\b.{0,30}",
    re.IGNORECASE,
)


class FlatTable:
    def __init__(self, level: LevelBuilder, header: Header) -> None:
        self._level = level
        self._header = header
        self._last_row: list[pa.Array] = []
        self._repeats_header = False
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
            self._last_row = [column[-1:] for column in columns]
            self._repeats_header = self._repeats_header or self._has_header_row(columns)

    def notes(self) -> tuple[str, ...]:
        notes = list(self._header.notes)
        if self._repeats_header:
            notes.append(
                "A row repeats the header and was read as data, which makes the columns Varchar. "
                "Ask for one header; if both stand at the top, the option skip_rows leaves out the first."
            )
        cells = (cell for column in self._last_row if (cell := column[0].as_py()))
        if _TOTAL.fullmatch(next(cells, "").strip()):
            notes.append(
                "The last row looks like a total and was read as data, which can make a column Varchar. "
                "The option skip_last_rows leaves it out."
            )
        return tuple(notes)

    def _has_header_row(self, columns: Sequence[pa.Array]) -> bool:
        names = self._header.names
        at = pc.index(columns[0], names[0]).as_py()
        return at >= 0 and all(
            column[at].as_py() == name or name in self._header.unnamed
            for name, column in zip(names, columns, strict=False)
        )


def filled_rows(columns: Sequence[pa.Array]) -> pa.Array:
    """In a table of one column, a line of spaces is a blank row and no value."""
    if len(columns) == 1:
        return pc.invert(pc.ascii_is_space(columns[0])).fill_null(False)
    return reduce(pc.or_, map(pc.is_valid, columns))
