"""Reads CSV and other delimited text."""

from collections.abc import Iterator

import pyarrow as pa

from dls_core.formats.csv_blocks import parse_irregular, parse_regular
from dls_core.formats.csv_layout import Layout, find_layout
from dls_core.formats.flat_table import FlatTable
from dls_core.formats.level_builder import LevelTree
from dls_core.formats.levels import ParsedFile
from dls_core.formats.limits import MIB
from dls_core.formats.places import Places
from dls_core.formats.request import ReadRequest
from dls_core.formats.text import TextFile, open_text
from dls_core.lake.read_options import FileType

BLOCK_BYTES = 8 * MIB

_HEAD_BYTES = 64 * 1024
_HEAD_LINES = 100
# DOS programs end a text file with this.
_END_MARK = b"\x1a"


def read(request: ReadRequest) -> ParsedFile:
    text = open_text(request)
    layout = find_layout(_head(text, request), request)
    tree = LevelTree(request)
    level = tree.root()
    table = FlatTable(level, layout.header, Places(()))
    _read_rows(text, layout, table, request)
    if not level.fields:
        table.append([pa.array([], pa.string())] * len(layout.header.names))
    report = table.finish()
    decisions = {
        "encoding": text.encoding,
        "delimiter": layout.dialect.delimiter + " " * layout.dialect.spaced,
        "rows_skipped": str(layout.rows_skipped),
    }
    return ParsedFile(
        FileType.CSV, tree.finish(), decisions, report.notes, report.left_out, text.doubts + report.doubts
    )


def _head(text: TextFile, request: ReadRequest) -> str:
    """Whole lines from the start, enough to hold the titles, the header and some rows."""
    wanted = _HEAD_LINES + (request.options.skip_rows or 0)
    head, lines = bytearray(), 0
    for block in text.blocks(_HEAD_BYTES):
        head += block
        lines += block.count(b"\n") or block.count(b"\r")
        is_enough = lines >= wanted and not head.isspace()
        if is_enough or len(head) > max(request.limits.max_record_bytes, _HEAD_BYTES):
            del head[_end_of_lines(head) :]
            if not head:
                raise request.limits.refusal("max_record_bytes", "The size in bytes of line 1")
            break
    return text.decode(bytes(head), 0)


def _read_rows(text: TextFile, layout: Layout, table: FlatTable, request: ReadRequest) -> None:
    limits = request.limits
    offset, pending, in_quotes = layout.start, b"", False
    blocks = text.blocks(BLOCK_BYTES, layout.start)
    if request.options.skip_last_rows:
        blocks = _without_last_rows(blocks, layout, request)
    block = next(blocks, None)
    while block is not None:
        following = next(blocks, None)
        pending += block
        is_last = following is None
        if is_last:
            pending = pending.removesuffix(_END_MARK)
        # Inside an open quote, a block without one cannot end the row.
        if is_last or not in_quotes or request.options.quote.encode() in block:
            end = len(pending) if is_last else _end_of_lines(pending)
            rows = parse_regular(pending, end, layout)
            if rows is None or (is_last and rows.size < end):
                rows = parse_irregular(pending[:end], offset, layout, text, is_last=is_last)
            table.append(rows.columns)
            in_quotes = rows.size < end and request.options.quote.encode() not in pending[end:]
            offset, pending = offset + rows.size, pending[rows.size :]
        if len(pending) > limits.max_record_bytes:
            row = f"the row at line {text.line_at(offset):,}, which may hold an open quote,"
            raise limits.refusal("max_record_bytes", f"The size in bytes of {row}")
        block = following


def _without_last_rows(blocks: Iterator[bytes], layout: Layout, request: ReadRequest) -> Iterator[bytes]:
    blank = b" \t\r\n" + _END_MARK + layout.dialect.delimiter.encode()
    held = b""
    for block in blocks:
        held += block
        end = len(held)
        for _ in range(request.options.skip_last_rows or 0):
            end = _end_of_lines(held[:end].rstrip(blank))
        yield held[:end]
        held = held[end:]
        request.limits.check("max_record_bytes", len(held), "The size in bytes of the last rows")


def _end_of_lines(block: bytes | bytearray) -> int:
    """A last carriage return is left for the next block, which may start with its line feed."""
    line_feed = block.rfind(b"\n")
    return max(line_feed, block.rfind(b"\r", line_feed + 1, -1)) + 1
