"""Reads JSON: one document, an array of records, or one record after another."""

import json
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import pyarrow as pa

from dls_core.errors import UnreadableFile
from dls_core.formats.json.lines import append_records, parse_lines, record_schema
from dls_core.formats.json.maps import map_doubts
from dls_core.formats.levels.builder import LevelBuilder, LevelTree
from dls_core.formats.levels.from_records import Node, RecordSplitter
from dls_core.formats.levels.level import Origin, ParsedFile
from dls_core.formats.limits import MIB, Limits
from dls_core.formats.request import ReadRequest, empty_file
from dls_core.formats.text import TextFile, open_text
from dls_core.lake.catalog.read_options import FileType

BLOCK_BYTES = MIB
# The first bytes are read value by value, which gives the vectorised reader its schema.
FIRST_BYTES = 256 * 1024

_THREADS = min(pa.cpu_count(), 4)
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode
)
_NOT_SPACE = re.compile(r"[^ \t\r\n]|\Z")


def read(request: ReadRequest) -> ParsedFile:
    text = open_text(request)
    tree = LevelTree(request)
    level = tree.root()
    splitter = RecordSplitter(level, Origin.STRING)
    try:
        if _is_lines(text, request.limits):
            layout = "lines"
            _read_lines(text, level, splitter, request)
        else:
            layout = _read_document(text, splitter, request)
    except RecursionError:
        raise request.limits.refusal("max_depth", "The depth of nesting") from None
    except UnicodeEncodeError:
        raise UnreadableFile(
            f"A string after record {level.records:,} holds half of a surrogate pair, which is no character. "
            "Ask the source to correct it."
        ) from None
    decisions = {"encoding": text.encoding, "layout": layout}
    notes = ("An object repeats a key. The repeats are read as key_2, key_3 and so on.",)
    doubts = (*text.doubts, *map_doubts(level))
    return ParsedFile(
        FileType.JSON, tree.finish(), decisions, notes if splitter.repeats_keys else (), doubts=doubts
    )


def _is_lines(text: TextFile, limits: Limits) -> bool:
    """Whether the file is JSON Lines: its first line is a whole value, and more follows."""
    head = b""
    for block in text.blocks(BLOCK_BYTES):
        head = (head + block).lstrip()
        line, _, rest = head.partition(b"\n")
        if rest.strip():
            try:
                _DECODER.decode(line.decode())
            except ValueError:
                return False
            return True
        if len(head) > limits.max_record_bytes:
            break
    return False


def _read_lines(text: TextFile, level: LevelBuilder, splitter: RecordSplitter, request: ReadRequest) -> None:
    schema = None
    blocks = _whole_lines(text, request.limits)
    ahead: deque[tuple[int, bytes, Future[pa.StructArray | None] | None]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        while True:
            for offset, block in islice(blocks, max((2 * _THREADS if schema else 1) - len(ahead), 0)):
                parsing = pool.submit(parse_lines, block, schema, level.tree.width) if schema else None
                ahead.append((offset, block, parsing))
            if not ahead:
                return
            offset, block, parsing = ahead.popleft()
            records = parsing.result() if parsing else None
            if records is None:
                _split_lines(text, block, offset, splitter)
                schema = record_schema(level)
            else:
                append_records(level, records)


def _split_lines(text: TextFile, block: bytes, offset: int, splitter: RecordSplitter) -> None:
    for number, line in enumerate(text.decode(block, offset).split("\n")):
        try:
            for record in _values(line):
                splitter.add_record(record)
        except json.JSONDecodeError as error:
            raise _invalid(error, text.line_at(offset) + number) from None
    splitter.flush()


def _whole_lines(text: TextFile, limits: Limits) -> Iterator[tuple[int, bytes]]:
    blocks = text.blocks(BLOCK_BYTES)
    first = next(blocks)
    offset, pending = 0, b""
    for block in chain((first[:FIRST_BYTES], first[FIRST_BYTES:]), blocks):
        pending += block
        if end := pending.rfind(b"\n") + 1:
            yield offset, pending[:end]
            offset, pending = offset + end, pending[end:]
        if len(pending) > limits.max_record_bytes:
            raise limits.refusal("max_record_bytes", f"The size in bytes of line {text.line_at(offset):,}")
    if pending:
        yield offset, pending


def _read_document(text: TextFile, splitter: RecordSplitter, request: ReadRequest) -> str:
    """Reads JSON that is not JSON Lines, and returns its layout: "array" or "document"."""
    size = request.path.stat().st_size
    request.limits.check(
        "max_document_bytes", size, "The size in bytes of JSON that is not one record a line"
    )
    document = text.decode(b"".join(text.blocks(size)), 0)
    start = _skip_space(document, 0)
    if start == len(document):
        raise empty_file()
    try:
        for record in _elements(document, start) if document[start] == "[" else _values(document):
            splitter.add_record(record)
    except json.JSONDecodeError as error:
        raise _invalid(error, error.lineno) from None
    splitter.flush()
    return "array" if document[start] == "[" else "document"


def _values(document: str) -> Iterator[Node]:
    position = 0
    while (position := _skip_space(document, position)) < len(document):
        value, position = _DECODER.raw_decode(document, position)
        yield value


def _elements(document: str, position: int) -> Iterator[Node]:
    """The elements of the array, or arrays, from `position`. Only one is in memory at a time."""
    while position < len(document):
        if document[position] != "[":
            raise json.JSONDecodeError("Extra data", document, position)
        position = _skip_space(document, position + 1)
        while not document.startswith("]", position):
            value, position = _DECODER.raw_decode(document, position)
            yield value
            position = _skip_space(document, position)
            if document.startswith(",", position):
                position = _skip_space(document, position + 1)
            elif not document.startswith("]", position):
                raise json.JSONDecodeError("Expecting ',' delimiter", document, position)
        position = _skip_space(document, position + 1)


def _skip_space(document: str, position: int) -> int:
    found = _NOT_SPACE.search(document, position)
    return found.start() if found else len(document)


def _invalid(error: json.JSONDecodeError, line: int) -> UnreadableFile:
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    if error.pos >= len(error.doc.rstrip()) or cause == "Unterminated string":
        cause = "It is cut off"
    return UnreadableFile(
        f"The JSON is not valid at line {line:,}, column {error.colno:,}: {cause[0].lower()}{cause[1:]}. "
        "Ask the source to send the file again."
    )
