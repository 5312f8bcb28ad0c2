"""Decides from a CSV file's first lines how it is laid out."""

import io
import re
from dataclasses import dataclass, replace
from itertools import zip_longest

from dls_core.errors import UnreadableFile
from dls_core.formats.csv.dialect import (
    NO_DELIMITER,
    SAMPLE_ROWS,
    Dialect,
    Sample,
    has_spaces_after_separators,
)
from dls_core.formats.findings import Choice, Doubt, DoubtKind, LeftOut
from dls_core.formats.levels.paths import ROOT
from dls_core.formats.request import ReadRequest, empty_file
from dls_core.formats.tabular.headers import Header, read_header
from dls_core.formats.tabular.row_positions import Places

_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*[\r\n]*', re.IGNORECASE)
_FIXED_WIDTH = Doubt(
    DoubtKind.NAMES,
    "The text looks fixed-width: its columns are lined up with spaces, and column widths cannot be declared. "
    "Ask the source for a file with separators. If it is one column, set the option delimiter to tab.",
    (Choice("It is one column", {"delimiter": "\t"}),),
)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    header: Header
    places: Places
    # The offset of the first row of data, and the number of cells in it.
    start: int
    row_width: int

    @property
    def decisions(self) -> dict[str, str]:
        dialect = self.dialect
        delimiter = "none" if dialect.delimiter == NO_DELIMITER else dialect.delimiter + " " * dialect.spaced
        decisions = {"delimiter": delimiter, "rows_skipped": str(self.header.rows_above)}
        if dialect.backslash:
            decisions["escape"] = "backslash"
        if self.header.place is None:
            decisions["header"] = "none"
        return decisions


def find_layout(head: str, request: ReadRequest) -> Layout:
    """Detects the dialect, header and first data row from `head`, the file's first whole lines."""
    options = request.options
    if not head.strip("\x1a \t\r\n"):
        raise empty_file()
    if head.startswith("\0"):
        raise UnreadableFile("The file starts with zero bytes, not text. Ask the source to send it again.")
    lines = io.StringIO(head, newline="").readlines()
    declared = _SEP_LINE.fullmatch(lines[0])
    first = max(options.skip_rows or 0, 1 if declared else 0)
    sample = Sample(lines, first, options, request.known.fields.get(ROOT, ()))
    delimiter = options.delimiter or (declared[1] if declared else None)
    reading = sample.read(delimiter) if delimiter else sample.by_known_names()
    doubts: tuple[Doubt, ...] = ()
    if reading is None:
        reading = sample.by_guess()
        if len(reading.header) == 1 and _is_fixed_width(lines[reading.line_starts[reading.header_at] :]):
            reading, doubts = sample.read(NO_DELIMITER), (_FIXED_WIDTH,)
    if has_spaces_after_separators(reading):
        reading = sample.read(reading.dialect.delimiter, spaced=True)
    request.limits.check("max_fields", len(reading.header), "The number of fields")
    places = Places(reading.line_starts)
    header = read_header(reading.rows, reading.header_at, options, sample.known, places)
    header = replace(header, doubts=doubts or header.doubts)
    if header.place:
        header_start, header_end = reading.line_starts[reading.header_at : reading.header_at + 2]
        _check_quotes(lines[header_start:header_end], header_start, reading.dialect)
    if declared and not options.skip_rows:
        left_out = (LeftOut("Line 1", "names the separator", 1), *header.left_out)
        header = replace(header, left_out=left_out, blank_rows=header.blank_rows - 1)
    return Layout(
        reading.dialect,
        header,
        places,
        start=len("".join(lines[: reading.line_starts[header.start]]).encode()),
        row_width=len(next(filter(any, reading.rows[header.start :]), reading.header)),
    )


def _is_fixed_width(lines: list[str]) -> bool:
    """Whether the lines are padded with spaces, and have a gap at one position with text on both sides."""
    lines = [line.rstrip() for line in lines[:SAMPLE_ROWS] if line.strip()]
    if len(lines) < 2 or 2 * sum("  " in line.lstrip() for line in lines) < len(lines):
        return False
    gaps = "".join(" " if set(column) == {" "} else "x" for column in zip_longest(*lines, fillvalue=" "))
    return " " in gaps[: len(lines[0])].strip()


def _check_quotes(header_lines: list[str], start: int, dialect: Dialect) -> None:
    """Refuses a header with an unclosed quote, which would swallow the rows below it."""
    if len(list(dialect.reader([*header_lines, "\n", "\n"]))) == 1:
        raise UnreadableFile(
            f"Line {start + 1:,} opens a quote that never closes. Ask the source to send the file again."
        )
