"""Turns the rows under a header, from a CSV file or a sheet, into a level."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.findings import Doubt, LeftOut
from dls_core.formats.headers import Header
from dls_core.formats.level_builder import LevelBuilder, Values
from dls_core.formats.levels import Origin
from dls_core.formats.places import Places
from dls_core.formats.total_row import Cells, is_total, looks_like_total


@dataclass(frozen=True)
class TableReport:
    """Covers the whole table, the rows above its header included."""

    notes: tuple[str, ...]
    left_out: tuple[LeftOut, ...]
    doubts: tuple[Doubt, ...]


class FlatTable:
    def __init__(self, level: LevelBuilder, header: Header, places: Places) -> None:
        self._places = places
        self._left_out = list(header.left_out)
        self._level = level
        self._header = header
        # A row that may be a total waits here until it is known to be the last.
        self._held_row: list[pa.Array] = []
        self._finds_total = level.tree.request.options.skip_last_rows is None
        self._repeats_header = False
        self.blank_rows = header.blank_rows

    def append(self, columns: Sequence[pa.Array]) -> None:
        """Takes text columns in the header's order, and leaves out blank rows."""
        rows = len(columns[0])
        if len(columns) == 1 or all(column.null_count for column in columns):
            is_filled = filled_rows(columns)
            if not pc.all(is_filled).as_py():
                columns = [column.filter(is_filled) for column in columns]
        kept = len(columns[0])
        self.blank_rows += rows - kept
        if kept:
            self._release_row()
            self._repeats_header = self._repeats_header or self._has_header_row(columns)
            last_row = [column[-1:] for column in columns]
            if self._finds_total and looks_like_total(self._cells(last_row)):
                self._held_row, columns = last_row, [column[:-1] for column in columns]
        self._store(columns)

    def skip_last(self, rows: int, blank_rows: int) -> None:
        """Accounts for the rows that the reader kept back for the option skip_last_rows."""
        self.blank_rows += blank_rows
        if rows:
            self._left_out.append(LeftOut(self._places.last(rows), "the option skip_last_rows", rows))

    def finish(self) -> TableReport:
        """Settles the last row."""
        notes = list(self._header.notes)
        if self._repeats_header:
            notes.append(
                "A row repeats the header and was read as data, which makes the columns Varchar. "
                "Ask for one header; if both stand at the top, the option skip_rows leaves out the first."
            )
        if self._held_row and is_total(self._cells(self._held_row), self._level.values_so_far):
            notes.append(
                "The last row is the total of the rows above it, and was left out. "
                "To keep it, set the option skip_last_rows to 0."
            )
        elif self._held_row:
            self._release_row()
            notes.append(
                "The last row starts like a total but is not plainly the sum of the rows above it, and was "
                "read as data. The option skip_last_rows leaves it out."
            )
        if self.blank_rows:
            self._left_out.append(LeftOut(self._places.named("Blank rows"), "no values", self.blank_rows))
        return TableReport(tuple(notes), tuple(self._left_out), self._header.doubts)

    def _store(self, columns: Sequence[pa.Array]) -> None:
        rows = len(columns[0])
        values = {
            name: Values(column, Origin.TEXT)
            for name, column in zip(self._header.names, columns, strict=False)
            if name not in self._header.unnamed or name in self._level.fields or column.null_count < rows
        }
        self._level.append(rows, values)

    def _release_row(self) -> None:
        if self._held_row:
            self._store(self._held_row)
            self._held_row = []

    def _cells(self, row: Sequence[pa.Array]) -> Cells:
        cells = ((column[0].as_py() or "").strip() for column in row)
        return {name: cell for name, cell in zip(self._header.names, cells, strict=False) if cell}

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
