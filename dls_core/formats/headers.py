"""Finds and names the header of a table in a CSV file or a sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dls_core.formats.names import distinct_names

Row = Sequence[str]

_MOST_TITLE_ROWS = 30
_VALUE = re.compile(r"[-+(]?[$€£]?\d[\d\s.,:/+TZ-]*[%)]?|true|false", re.IGNORECASE)
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d){0,2}")


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    # Columns under an empty header cell, which count only if they hold a value.
    unnamed: frozenset[str]
    notes: tuple[str, ...] = ()

    @property
    def named_width(self) -> int:
        return max(index for index, name in enumerate(self.names) if name not in self.unnamed) + 1


def find_header(rows: Sequence[Row]) -> int | None:
    """The index of the header among a file's first rows; None if all are blank.

    It is the first row that is not blank, unless there is evidence that this row is a title.
    """
    used = [index for index, row in enumerate(rows[: 4 * _MOST_TITLE_ROWS]) if _filled(row)]
    if not used:
        return next((index for index, row in enumerate(rows) if _filled(row)), None)
    header = used[0]
    for position, index in enumerate(used[1:_MOST_TITLE_ROWS], start=1):
        if not _could_be_names(rows[index]):
            continue
        below = [rows[later] for later in used[position + 1 : position + 4]]
        stands_out = not _has_value(rows[index]) and any(map(_has_value, below))
        after_gap = used[position - 1] < index - 1 and index + 1 in used
        if all(_is_title(rows[above], rows[index], stands_out, after_gap) for above in used[:position]):
            header = index
    return header


def read_header(row: Row, above: Sequence[Row]) -> Header:
    cells = [cell.strip() for cell in row]
    # Named columns go first, so that a made-up name never displaces one from the file.
    order = sorted(range(len(cells)), key=lambda index: not cells[index])
    wanted = [cells[index] or _numbered(index) for index in order]
    given = dict(zip(order, distinct_names(wanted, str.casefold), strict=True))
    names = tuple(given[index] for index in range(len(cells)))
    notes = [
        f"Column {index + 1} repeats an earlier name and is read as {names[index]}."
        for index, cell in enumerate(cells)
        if cell and cell != names[index]
    ]
    if titles := sum(1 for title in above if _filled(title)):
        notes.append(
            f"Rows above the header taken for titles: {titles}. The option skip_rows overrides this."
        )
    if any(cells) and all(is_value(cell) for cell in cells if cell):
        notes.append("The header holds only numbers or dates. If it is data, set the option header to false.")
    unnamed = frozenset(name for name, cell in zip(names, cells, strict=True) if not cell)
    return Header(names, unnamed, tuple(notes))


def numbered_header(width: int) -> Header:
    return Header(tuple(map(_numbered, range(width))), frozenset())


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a Boolean, which names seldom do."""
    return bool(_VALUE.fullmatch(cell.strip()))


def _is_title(row: Row, header: Row, stands_out: bool, after_gap: bool) -> bool:
    filled, header_filled = _filled(row), _filled(header)
    if stands_out and after_gap:
        return True
    if filled == 1 and header_filled > 1:
        # A data frame of one column is saved with an unnamed index before it.
        return after_gap or len(row) != 2 or bool(row[0].strip())
    if len(row) != len(header) and row[0].startswith("#") and not header[0].startswith("#"):
        return header_filled > 1
    if len(row) > len(header) and stands_out and header_filled > 1:
        return any(cell.startswith(" ") for cell in row)
    is_label = row[0].rstrip().endswith(":") or not _could_be_names(row)
    is_narrow = len(row) < len(header) or 2 * filled <= header_filled or is_label
    return filled < header_filled and is_narrow and (stands_out or after_gap)


def _could_be_names(row: Row) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    return not is_value(cells[0]) and all(_PERIOD.fullmatch(cell) or not is_value(cell) for cell in cells)


def _has_value(row: Row) -> bool:
    return any(map(is_value, row))


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _numbered(index: int) -> str:
    return f"column_{index + 1}"
