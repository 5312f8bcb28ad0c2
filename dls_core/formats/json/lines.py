"""Reads JSON Lines of a known shape without a loop over the values.

Arrow's parser rounds numbers, so every number and Boolean is first rewritten as a string that starts with
a mark. Whatever does not fit (a new key, a repeated one, broken JSON) is left to the exact reader.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json
from numpy.typing import NDArray

from dls_core.formats.levels.builder import LevelBuilder, Values
from dls_core.formats.levels.from_arrow import append_structs
from dls_core.formats.levels.from_records import BATCH_CELLS
from dls_core.formats.levels.level import Origin

_MARK = "\x7f"
_OPEN_AND_CLOSE = pa.array([f'"{_MARK}'.encode(), b'"'])
_LITERAL = r"^(-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|true|false)$"


def record_schema(level: LevelBuilder) -> pa.Schema | None:
    """The Arrow schema of the records read so far, or None if the vectorised reader cannot be used."""
    if level.tree.request.nested_as_json and level.children:
        return None
    fields = _struct(level)
    return pa.schema(fields) if fields.num_fields else None


def append_records(level: LevelBuilder, records: pa.StructArray) -> None:
    append_structs(level, records, None, _unmark)


def parse_lines(block: bytes, schema: pa.Schema | None, width: int) -> pa.StructArray | None:
    """The block's records, or None if it needs the exact reader. `width` counts the schema's fields."""
    if schema is None or b"\0" in block:
        return None
    if len(block) * width > 32 * BATCH_CELLS and block.count(b"{") * width > 4 * BATCH_CELLS:
        return None
    has_escapes = b"\\" in block
    if _MARK.encode() in block or (has_escapes and (b"\\u007f" in block or b"\\u007F" in block)):
        return None
    # Same length, and no quote left that is not the edge of a string.
    plain = block.replace(b"\\\\", b"__").replace(b'\\"', b"__") if has_escapes else block
    edges = _literal_edges(np.frombuffer(plain, np.uint8))
    marked = None if edges is None else _mark_literals(block, edges)
    if marked is None:
        return None
    try:
        table = arrow_json.read_json(
            pa.BufferReader(marked),
            arrow_json.ReadOptions(use_threads=False, block_size=marked.size + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return table.to_struct_array().combine_chunks()


def _mark_literals(block: bytes, edges: NDArray[np.intp]) -> pa.Buffer | None:
    offsets = pa.py_buffer(np.concatenate(([0], edges, [len(block)]), dtype=np.int32))
    pieces = pa.Array.from_buffers(pa.binary(), len(edges) + 1, [None, offsets, pa.py_buffer(block)])
    literals = pieces.take(np.arange(1, len(edges), 2)).unique()
    if pc.match_substring_regex(literals, _LITERAL).false_count:
        return None
    quotes = pa.concat_arrays([_OPEN_AND_CLOSE.take(np.arange(len(edges)) & 1), pa.array([b""])])
    joined = pc.binary_join_element_wise(pieces, quotes, b"")
    return joined.buffers()[2].slice(0, joined.total_values_length)


def _literal_edges(data: NDArray[np.uint8]) -> NDArray[np.intp] | None:
    """The start and the end of each number and Boolean, in turn."""
    is_quote = data == ord('"')
    in_string = np.logical_xor.accumulate(is_quote)
    # Brackets and braces differ in one bit.
    folded = data | 0x20
    is_syntax = (data <= ord(" ")) | (data == ord(",")) | (data == ord(":"))
    is_syntax |= (folded == ord("{")) | (folded == ord("}")) | is_quote | in_string
    if data[0] != ord("{") or not is_syntax[-1]:
        return None
    edges = np.flatnonzero(is_syntax[1:] != is_syntax[:-1]).reshape(-1, 2) + 1
    edges = edges[data[edges[:, 0]] != ord("n")]
    return edges.ravel()


def _unmark(array: pa.Array) -> Values:
    is_literal = pc.starts_with(array, _MARK)
    literals = is_literal.true_count
    if not literals:
        return Values(array, Origin.STRING)
    unmarked = pc.ascii_ltrim(array, _MARK)
    if literals == len(array) - array.null_count:
        return Values(unmarked, Origin.LITERAL)
    return Values(unmarked, Origin.MIXED, pc.invert(is_literal.fill_null(True)))


def _struct(level: LevelBuilder) -> pa.StructType:
    types = dict.fromkeys(level.fields, pa.string())
    for step, child in level.children.items():
        if step.name is not None:
            types[step.name] = pa.list_(_element(child)) if step.is_array else _struct(child)
    return pa.struct(types)


def _element(level: LevelBuilder) -> pa.DataType:
    for step, child in level.children.items():
        if step.name is None:
            return pa.list_(_element(child))
    return pa.string() if level.holds_scalars else _struct(level)
