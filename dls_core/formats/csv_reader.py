"""Reads CSV and other delimited text."""

import pyarrow as pa

from dls_core.formats.csv_blocks import parse_irregular, parse_regular
from dls_core.formats.csv_layout import Layout, find_layout
from dls_core.formats.flat_table import append_rows
from dls_core.formats.level_builder import LevelBuilder, LevelTree
from dls_core.formats.levels import ParsedFile
from dls_core.formats.limits import MIB, Limits
from dls_core.formats.request import ReadRequest
from dls_core.formats.text import TextFile, open_text
from dls_core.lake.read_options import FileType

BLOCK_BYTES = 8 * MIB

_HEAD_BYTES = 256 * 1024
_HEAD_LINES = 100
# DOS programs end a text file with this.
_END_MARK = b"\x1a"


def read(request: ReadRequest) -> ParsedFile:
    text = open_text(request)
    layout = find_layout(_head(text, request), request.options)
    request.limits.check("max_fields", len(layout.header.names), "The number of fields")
    tree = LevelTree(request)
    level = tree.root()
    blank_rows = _read_rows(text, layout, level, request.limits)
    if not level.fields:
        append_rows(level, layout.header, [pa.array([], pa.string())] * len(layout.header.names))
    decisions = {
        "encoding": text.encoding,
        "delimiter": layout.dialect.delimiter + " " * layout.dialect.spaced,
        "rows_skipped": str(layout.rows_skipped),
    }
    if blank_rows:
        decisions["rows_of_empty_cells"] = str(blank_rows)
    return ParsedFile(FileType.CSV, tree.finish(), decisions, layout.header.notes)


def _head(text: TextFile, request: ReadRequest) -> str:
    """Whole lines from the start, enough to hold the titles, the header and some rows."""
    wanted = _HEAD_LINES + (request.options.skip_rows or 0)
    head, lines = bytearray(), 0
    for block in text.blocks(_HEAD_BYTES):
        head += block
        lines += block.count(b"\n") or block.count(b"\r")
        end = _end_of_lines(head)
        if len(block) >= _HEAD_BYTES // 8 and lines >= wanted and not head.isspace():
            return text.decode(bytes(head[:end]), 0)
        if len(head) > request.limits.max_record_bytes:
            request.limits.check("max_record_bytes", len(head) - end, "The size in bytes of a line")
            if end and len(head) > 16 * MIB:
                return text.decode(bytes(head[:end]), 0)
    return text.decode(bytes(head), 0)


def _read_rows(text: TextFile, layout: Layout, level: LevelBuilder, limits: Limits) -> int:
    """Appends every row, and returns the number of rows that held only empty cells."""
    blank_rows, offset, pending = 0, layout.start, b""
    blocks = text.blocks(BLOCK_BYTES, layout.start)
    block = next(blocks, None)
    while block is not None:
        following = next(blocks, None)
        pending += block
        is_last = following is None
        if is_last:
            pending = pending.removesuffix(_END_MARK)
        end = len(pending) if is_last else _end_of_lines(pending)
        rows = parse_regular(pending, end, layout)
        if rows is None or (is_last and rows.size < end):
            rows = parse_irregular(pending[:end], offset, layout, text, is_last=is_last)
        blank_rows += append_rows(level, layout.header, rows.columns)
        offset, pending = offset + rows.size, pending[rows.size :]
        if len(pending) > limits.max_record_bytes:
            row = f"the row at line {text.line_at(offset):,}, which may hold an open quote,"
            raise limits.refusal("max_record_bytes", f"The size in bytes of {row}")
        block = following
    return blank_rows


def _end_of_lines(block: bytes | bytearray) -> int:
    """A last carriage return is left for the next block, which may start with its line feed."""
    line_feed = block.rfind(b"\n")
    return max(line_feed, block.rfind(b"\r", line_feed + 1, -1)) + 1
