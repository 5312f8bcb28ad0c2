"""Finds and names the header of a table in a CSV file or a sheet."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dls_core.formats.findings import Doubt, LeftOut
from dls_core.formats.names import distinct_names
from dls_core.formats.places import Places
from dls_core.lake.read_options import ReadOptions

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
    # Where the names stand, such as "Line 3"; None for a table without a header.
    place: str | None = None
    # The index of the first row of data.
    start: int = 0
    # With `blank_rows` and the header itself, these are all the rows above the data.
    left_out: tuple[LeftOut, ...] = ()
    blank_rows: int = 0
    doubts: tuple[Doubt, ...] = ()

    @property
    def named_width(self) -> int:
        return max(index for index, name in enumerate(self.names) if name not in self.unnamed) + 1


def find_header(rows: Sequence[Row], options: ReadOptions, known: Sequence[str]) -> int | None:
    """The index of a table's first row, among the first rows below `skip_rows`; None if all are blank.

    It is the row that holds the known names. Failing that, it is the first row that is not blank, unless
    there is evidence that this row is a title.
    """
    if options.skip_rows is not None or not options.header:
        return next((index for index, row in enumerate(rows) if _filled(row)), None)
    wanted = {name.casefold() for name in known}
    for index, row in enumerate(rows):
        if wanted and wanted <= {cell.strip().casefold() for cell in row}:
            return index
    used = [index for index, row in enumerate(rows[: 4 * _MOST_TITLE_ROWS]) if "".join(row).strip()]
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


def read_header(
    rows: Sequence[Row], at: int, options: ReadOptions, known: Sequence[str], places: Places
) -> Header:
    """The names of the table that starts at `rows[at]`, and an account of the rows above its data."""
    skipped = options.skip_rows or 0
    titles = [index for index in range(at) if _filled(rows[index])]
    left_out = [LeftOut(places.span(0, skipped), "the option skip_rows", skipped)] if skipped else []
    left_out += [LeftOut(places.row(index), "a title above the header", 1) for index in titles]
    return replace(
        _named(rows, at) if options.header else _numbered_header(len(rows[at])),
        place=places.row(at) if options.header else None,
        start=at + options.header,
        left_out=tuple(left_out),
        blank_rows=places.starts[0] - skipped + at - len(titles),
    )


def _named(rows: Sequence[Row], at: int) -> Header:
    cells = [cell.strip() for cell in rows[at]]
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
    unnamed = frozenset(name for name, cell in zip(names, cells, strict=True) if not cell)
    return Header(names, unnamed, (*notes, *_doubts(rows, at)))


def _numbered_header(width: int) -> Header:
    return Header(tuple(map(_numbered, range(width))), frozenset())


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a Boolean, which names seldom do."""
    return bool(_VALUE.fullmatch(cell.strip()))


def _doubts(rows: Sequence[Row], at: int) -> Iterator[str]:
    if titles := sum(1 for row in rows[:at] if _filled(row)):
        yield f"Rows above the header taken for titles: {titles}. The option skip_rows overrides this."
    if all(is_value(cell) for cell in rows[at] if cell.strip()):
        yield "The header holds only numbers or dates. If it is data, set the option header to false."
    below = [row for row in rows[at + 1 : at + 6] if _filled(row)]
    if len(below) > 1 and not _has_value(below[0]):
        columns = (
            [cell for cell in rest if cell.strip()]
            for first, *rest in zip(*below, strict=False)
            if first.strip()
        )
        if any(cells and all(map(is_value, cells)) for cells in columns):
            yield (
                "The first row has words above numbers, and was read as data, which makes those columns "
                "Varchar. If it is the real header, set the option skip_rows. If it holds units or more "
                "names, ask the source to leave it out, or list its words in the option null_values."
            )


def _is_title(row: Row, header: Row, stands_out: bool, after_gap: bool) -> bool:
    """`stands_out`: the header is words above numbers. `after_gap`: a blank row precedes the header."""
    filled, header_filled = _filled(row), _filled(header)
    if filled == 1 and header_filled > 1:
        # A data frame of one column is saved with an unnamed index before it.
        return after_gap or len(row) != 2 or bool(row[0].strip())
    if row[0].startswith("#") and not header[0].startswith("#"):
        is_comment = len(row) != len(header) or (row[0].startswith("# ") and ":" in "".join(row))
        if is_comment and (header_filled > 1 or len(row) == 1):
            return True
    is_label = row[0].rstrip().endswith(":") or (_has_value(row) and not is_value(row[0]))
    if filled < header_filled:
        is_narrow = len(row) < len(header) or 2 * filled <= header_filled
        return (is_narrow or is_label) and (stands_out or after_gap)
    # A row as full as the header is taken for the header itself, unless it reads as a sentence.
    is_phrase = " " in row[0].strip() if len(row) == 1 else _is_spaced(row) and not _is_spaced(header)
    if len(row) > len(header) > 1:
        return is_phrase and stands_out
    return (is_phrase or is_label) and stands_out and after_gap


def _is_spaced(row: Row) -> bool:
    return any(cell.startswith(" ") for cell in row)


def _could_be_names(row: Row) -> bool:
    cells = filter(None, map(str.strip, row))
    return not is_value(next(cells)) and all(_PERIOD.fullmatch(cell) or not is_value(cell) for cell in cells)


def _has_value(row: Row) -> bool:
    return any(map(is_value, row))


def _filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def _numbered(index: int) -> str:
    return f"column_{index + 1}"
