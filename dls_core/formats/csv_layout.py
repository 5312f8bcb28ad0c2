"""Decides from a CSV file's first lines how it is laid out."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from dls_core.errors import UnreadableFile
from dls_core.formats.headers import Header, Row, find_header, is_value, read_header
from dls_core.formats.limits import GIB
from dls_core.formats.places import Places
from dls_core.formats.request import ReadRequest, empty_file
from dls_core.lake.read_options import ReadOptions

if TYPE_CHECKING:
    from _csv import Reader

# In order of preference: commas are the likeliest to stand inside values.
_DELIMITERS = "\t;|,"
_SAMPLE_ROWS = 60
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*[\r\n]*', re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[-+]?\d[\d .\xa0]*(,\d+|(,\d{3})+(\.\d+)?)")

# The record limit bounds a cell; the module's own bound is 128 KiB.
csv.field_size_limit(GIB)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None
    # A space follows every separator, and is no part of the value.
    spaced: bool = False

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> "Reader":
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=strict,
        )


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    header: Header
    rows_skipped: int
    # The offset of the first row of data, and the number of cells in it.
    start: int
    row_width: int


@dataclass(frozen=True)
class _Reading:
    """The first lines as one dialect sees them."""

    dialect: Dialect
    rows: list[list[str]]
    # The number of lines before each row, and after the last.
    line_starts: list[int]
    header_at: int

    @property
    def header(self) -> Row:
        return self.rows[self.header_at]

    @property
    def body(self) -> list[list[str]]:
        return [row for row in self.rows[self.header_at + 1 :] if any(row)]

    def fit(self) -> int:
        """The number of rows, the header included, that have the header's width."""
        least, most = _extent(self.header), len(self.header)
        return 1 + sum(len(row) >= least and not any(row[most:]) for row in self.body)


def find_layout(head: str, request: ReadRequest) -> Layout:
    """`head` is the start of the file, in whole lines."""
    options = request.options
    if not head.strip("\x1a \t\r\n"):
        raise empty_file()
    if head.startswith("\0"):
        raise UnreadableFile("The file starts with zero bytes, not text. Ask the source to send it again.")
    lines = io.StringIO(head, newline="").readlines()
    declared = _SEP_LINE.fullmatch(lines[0])
    first = max(options.skip_rows or 0, 1 if declared else 0)
    reading = _choose(lines, first, options.delimiter or (declared[1] if declared else None), options)
    if _is_spaced(reading):
        reading = _read(lines, first, replace(reading.dialect, spaced=True), options) or reading
    request.limits.check("max_fields", len(reading.header), "The number of fields")
    header_start, header_end = reading.line_starts[reading.header_at : reading.header_at + 2]
    if options.header:
        _check_quotes(lines[header_start:header_end], header_start, reading.dialect)
    body = reading.body if options.header else [list(reading.header)]
    return Layout(
        reading.dialect,
        read_header(reading.rows, reading.header_at, options, (), Places(reading.line_starts)),
        rows_skipped=header_start,
        start=len("".join(lines[: header_end if options.header else header_start]).encode()),
        row_width=len(body[0] if body else reading.header),
    )


def _choose(lines: list[str], first: int, delimiter: str | None, options: ReadOptions) -> _Reading:
    quote = None if options.quote == "none" else options.quote
    sample = "".join(lines[first : first + _SAMPLE_ROWS])
    delimiters = delimiter or [each for each in _DELIMITERS if each in sample or each == ","]
    found = (_read(lines, first, Dialect(each, quote), options) for each in delimiters)
    readings = [reading for reading in found if reading]
    if len(readings) < len(delimiters):
        raise UnreadableFile(
            f"The file is empty from line {first + 1:,} on. Check the option skip_rows, or ask for it again."
        )
    if delimiter:
        return readings[0]
    tables = [reading for reading in readings if len(reading.header) > 1 and not _is_prose(reading)]
    if tables:
        return max(tables, key=lambda reading: (reading.fit(), _is_well_quoted(reading, lines)))
    return _single_column(lines, first, readings, options)


def _single_column(lines: list[str], first: int, readings: list[_Reading], options: ReadOptions) -> _Reading:
    *others, by_comma = readings
    for reading in others:
        # A table whose header was not recognised must fail at its first row, not pass as one column.
        if len(reading.body) > 1 and all(len(row) > 1 for row in reading.body):
            return reading
    split = [row for row in by_comma.rows[1:] if len(row) > 1]
    if split and all(_COMMA_NUMBER.fullmatch(",".join(row)) or _is_sentence(row) for row in split):
        return _read(lines, first, replace(by_comma.dialect, delimiter=";"), options) or by_comma
    return by_comma


def _read(lines: list[str], first: int, dialect: Dialect, options: ReadOptions) -> _Reading | None:
    reader = dialect.reader(islice(lines, first, None))
    rows, line_starts = [], [first]
    for row in reader:
        rows.append(row)
        line_starts.append(first + reader.line_num)
        if len(rows) >= _SAMPLE_ROWS and any(row):
            break
    header_at = find_header(rows, options, ())
    return None if header_at is None else _Reading(dialect, rows, line_starts, header_at)


def _is_prose(reading: _Reading) -> bool:
    """One name above lines such as `Smith, John` is a column, not a title above a table."""
    if reading.header_at == 0 or len(reading.rows[reading.header_at - 1]) != 1:
        return False
    body = reading.body
    is_ragged = bool(body) and 2 * reading.fit() <= len(body) + 1
    return is_ragged or (_is_sentence(reading.header) and not any(is_value(c) for row in body for c in row))


def _is_well_quoted(reading: _Reading, lines: list[str]) -> bool:
    """Under the wrong separator, text follows a closing quote."""
    table = lines[reading.line_starts[reading.header_at] : reading.line_starts[-1]]
    try:
        list(reading.dialect.reader(table, strict=True))
    except csv.Error:
        return False
    return True


def _is_sentence(row: Row) -> bool:
    return all(cell.startswith(" ") for cell in row[1:])


def _is_spaced(reading: _Reading) -> bool:
    header = reading.header[: _extent(reading.header)]
    if len(header) < 2 or not _is_sentence(header):
        return False
    # A separator inside quotes that follow a space splits the cell until that space is skipped.
    delimiter, quote = reading.dialect.delimiter, f" {reading.dialect.quote}"
    return all(
        all(cell[:1] in ("", " ") or delimiter in cell for cell in row[1:])
        or any(cell.startswith(quote) for cell in row)
        for row in reading.body
    )


def _check_quotes(header_lines: list[str], start: int, dialect: Dialect) -> None:
    """An open quote in the header would swallow the rows below it."""
    if len(list(dialect.reader([*header_lines, "\n", "\n"]))) == 1:
        raise UnreadableFile(
            f"Line {start + 1:,} opens a quote that never closes. Ask the source to send the file again."
        )


def _extent(row: Row) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)
