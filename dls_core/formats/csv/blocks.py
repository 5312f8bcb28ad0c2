"""Parses a block of CSV rows: with Arrow where the block is regular, else row by row."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from dls_core.errors import UnreadableFile
from dls_core.formats.csv.layout import Layout
from dls_core.formats.findings import RaggedRow
from dls_core.formats.levels.level import ParsedFile
from dls_core.formats.limits import MIB
from dls_core.formats.request import KnownShape
from dls_core.formats.text import TextFile
from dls_core.wording import counted


class EscapedRow(UnreadableFile):
    """A broken row with a backslash before a quote, a separator or a line end."""

    def __init__(self, message: str, parsed: ParsedFile | None = None) -> None:
        super().__init__(message)
        # The file without its ragged rows, if nothing else is wrong with it.
        self.parsed = parsed


@dataclass(frozen=True)
class Rows:
    columns: list[pa.Array]
    # The bytes that were parsed. The rest of the block is the start of a row.
    size: int
    # For each row and after the last, the number of lines above it. None if each row is one line.
    starts: NDArray[np.int64] | None = None
    # Their lines count from 0 at the start of the block.
    ragged: Sequence[RaggedRow] = ()
    # Whether a backslash may explain a ragged row, and whether the file ends in the middle of one.
    is_escaped: bool = False
    is_cut: bool = False


def parse_regular(block: bytes, end: int, layout: Layout) -> Rows | None:
    """The rows in `block[:end]`, or None if Arrow would fail on them or might misread them."""
    dialect, names = layout.dialect, layout.header.names
    named = layout.header.named_width
    if dialect.spaced or not dialect.delimiter.isascii() or layout.row_width < named:
        return None
    if dialect.backslash and block.find(b"\\", 0, end) >= 0:
        return None
    is_quoted = dialect.quote is not None and block.find(dialect.quote.encode(), 0, end) >= 0
    if is_quoted:
        end = _end_of_quoted_rows(block, end, layout)
    # Arrow would take these bytes for a byte order mark.
    if not end or block.startswith(b"\xef\xbb\xbf"):
        return None
    numbers = [str(number) for number in range(layout.row_width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(block).slice(0, end)),
            arrow_csv.ReadOptions(column_names=numbers, use_threads=end > MIB, block_size=MIB),
            arrow_csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                newlines_in_values=is_quoted,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(numbers, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = table.columns
    if any(extra.null_count < table.num_rows for extra in columns[len(names) :]):
        return None
    starts = _row_starts(block, end, table.num_rows, layout) if is_quoted else None
    return Rows(columns[: len(names)], end, starts)


def parse_irregular(
    block: bytes, offset: int, layout: Layout, text: TextFile, known: KnownShape, *, is_last: bool
) -> Rows:
    """Parses a block row by row, allowing trailing separators and blank rows. Ragged rows are set aside."""
    lines = io.StringIO(text.decode(block, offset), newline="").readlines()
    names = layout.header.names
    named = layout.header.named_width
    reader = layout.dialect.reader(lines, strict=True)
    rows, starts, ragged, lines_done = [], [], [], 0
    has_escapes = is_cut = False

    def is_escaped() -> bool:
        row = "".join(lines[max(lines_done - 1, 0) : reader.line_num])
        return any(f"\\{mark}" in row for mark in layout.dialect.escapable)

    def is_short_delete(row: list[str]) -> bool:
        # Without a line end, its last cell may be cut off.
        if not known.is_whole_delete or not lines[reader.line_num - 1].endswith(("\r", "\n")):
            return False
        return len(row) < named and known.is_whole_delete(dict(zip(names, row, strict=False)))

    def failure(problem: str) -> UnreadableFile:
        kind = EscapedRow if is_escaped() else UnreadableFile
        return kind(f"Line {text.line_at(offset) + lines_done:,} {problem}")

    try:
        for row in reader:
            if (named <= len(row) and not "".join(row[len(names) :]).strip()) or is_short_delete(row):
                rows.append(row[: len(names)] + [""] * (len(names) - len(row)))
            elif "".join(row).strip():
                written = "".join(lines[lines_done : reader.line_num])
                reason = f"has {counted(len(row), 'cell')}, but {layout.header.source} has {named:,}"
                ragged.append(RaggedRow(lines_done, reason, written.rstrip("\r\n")))
                has_escapes = has_escapes or is_escaped()
                is_cut = is_last and len(row) < named and not written.endswith(("\r", "\n"))
                lines_done = reader.line_num
                continue
            else:
                rows.append([""] * len(names))
            starts.append(lines_done)
            lines_done = reader.line_num
    except csv.Error as error:
        if "end of data" not in str(error):
            raise failure(
                "has text after a closing quote. Ask the source to double the quotes inside values, "
                "or set the option escape to backslash or quote to none."
            ) from None
        if is_last:
            raise failure("opens a quote that never closes. Ask the source to send the file again.") from None
    cells = zip(*rows, strict=True) if rows else [()] * len(names)
    columns = [pa.array([cell or None for cell in column], pa.string()) for column in cells]
    size = len(block) - len("".join(lines[lines_done:]).encode())
    return Rows(columns, size, np.array([*starts, lines_done]), ragged, has_escapes, is_cut)


def unwrapped(rows: Rows, block: bytes, layout: Layout) -> list[pa.Array]:
    """The values without a database client's padding, and without the `="007"` that keeps zeros in Excel."""
    columns = rows.columns
    if layout.header.rule:
        columns = [_null_if_empty(pc.utf8_trim(column, " ")) for column in columns]
    # A search for one byte is far quicker than one for two.
    if layout.dialect.quote and b"=" in block and b'="' in block:
        columns = [
            _null_if_empty(pc.replace_substring_regex(column, '^="([^"]*)"$', r"\1"))
            if pc.any(pc.starts_with(column, '="')).as_py()
            else column
            for column in columns
        ]
    return columns


def _null_if_empty(column: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(column, ""), None, column)


def _row_starts(block: bytes, end: int, rows: int, layout: Layout) -> NDArray[np.int64] | None:
    """`Rows.starts` for rows whose quoted values may have line ends."""
    data = np.frombuffer(block, np.uint8, end)
    is_break = data == ord("\n" if block.find(b"\n", 0, end) >= 0 else "\r")
    is_break[-1] = True
    if np.count_nonzero(is_break) == rows:
        return None
    is_break[:-1] |= (data[:-1] == ord("\r")) & (data[1:] != ord("\n"))
    quotes = np.flatnonzero(data == ord(layout.dialect.quote or '"'))
    ends_row = quotes.searchsorted(np.flatnonzero(is_break), "right") % 2 == 0
    return np.concatenate([[0], np.flatnonzero(ends_row) + 1])


def _end_of_quoted_rows(block: bytes, end: int, layout: Layout) -> int:
    """The end of the last whole row, or 0 unless every quote opens a cell, closes one or is doubled.

    Arrow silently drops misplaced quotes and accepts an unclosed one.
    """
    quote = ord(layout.dialect.quote or '"')
    data = np.frombuffer(block, np.uint8, end)
    quotes = np.flatnonzero(data == quote)
    is_edge = np.zeros(256, bool)
    is_edge[[quote, ord(layout.dialect.delimiter), ord("\r"), ord("\n")]] = True
    # At either end of the block, clipping makes a quote its own neighbour.
    before = data.take(quotes[::2] - 1, mode="clip")
    after = data.take(quotes[1::2] + 1, mode="clip")
    if not (is_edge[before].all() and is_edge[after].all()):
        return 0
    while (count := int(quotes.searchsorted(end))) % 2:
        opening = int(quotes[count - 1])
        end = max(block.rfind(b"\n", 0, opening), block.rfind(b"\r", 0, opening)) + 1
    return end
