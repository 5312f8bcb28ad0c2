"""Splits nested records, held as Python values, into levels."""

import json
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from dls_core.formats.levels.builder import VALUE, LevelBuilder, Values
from dls_core.formats.levels.level import Origin
from dls_core.formats.levels.names import distinct_names

# An object is a tuple of pairs, so that a repeated key survives. A number is bytes, so that its digits do.
Node: TypeAlias = "tuple[tuple[str, Node], ...] | list[Node] | str | bytes | bool | None"

# Bounds a batch, in which every field takes room in every row.
BATCH_CELLS = 4_000_000


class RecordSplitter:
    """Buffers records for one level and those below it, until `flush` appends them to the levels."""

    def __init__(self, level: LevelBuilder, strings: Origin) -> None:
        self._level = level
        self._strings = strings
        self._keeps_json = level.parent_path is None and level.tree.request.nested_as_json
        self._parents: list[int] = []
        self._scalars: dict[str, dict[int, str | bytes]] = {}
        self._nested_json: dict[str, dict[int, str | bytes]] = {}
        self._children: dict[tuple[str | None, bool], RecordSplitter] = {}
        self._rows_held = 0
        self.repeats_keys = False

    def add_record(self, record: Node) -> None:
        self._rows_held += self._add(record, 0)
        if self._rows_held * (self._level.tree.width + 16) > BATCH_CELLS:
            self.flush()

    def flush(self) -> None:
        count = len(self._parents)
        if count:
            self._level.append(
                count,
                {name: self._values(held, count) for name, held in self._scalars.items()},
                pa.array(self._parents, pa.int64()) if self._level.parent_path else None,
                {name: _column(held, count) for name, held in self._nested_json.items()},
            )
        self._parents, self._rows_held = [], 0
        for held in (*self._scalars.values(), *self._nested_json.values()):
            held.clear()
        for child in self._children.values():
            child.flush()
            self.repeats_keys |= child.repeats_keys

    def _add(self, node: Node, parent: int) -> int:
        """Buffers one record, and returns the number of rows added to this level and those below."""
        index = len(self._parents)
        self._parents.append(parent)
        if isinstance(node, list):
            return 1 + self._add_nested(None, node, index)
        if not isinstance(node, tuple):
            self._level.holds_scalars |= node is not None
            node = () if node is None else ((VALUE, node),)
        elif len(dict(node)) < len(node):
            self.repeats_keys = True
            names, values = zip(*node, strict=True)
            node = tuple(zip(distinct_names(names), values, strict=True))
        rows, scalars = 1, self._scalars
        for name, value in node:
            if type(value) is tuple or type(value) is list:
                rows += self._add_nested(name, value, index)
                continue
            held = scalars.get(name)
            if held is None:
                self._level.declare(name, self._strings, pa.string())
                held = scalars[name] = {}
            if type(value) is str or type(value) is bytes:
                held[index] = value
            elif value is not None:
                held[index] = b"true" if value else b"false"
        return rows

    def _add_nested(self, name: str | None, node: Node, index: int) -> int:
        is_array = isinstance(node, list)
        child = self._children.get((name, is_array))
        if child is None:
            child = RecordSplitter(self._level.child(name, is_array=is_array), self._strings)
            self._children[name, is_array] = child
        row, rows = self._level.records + index, 0
        for element in node if isinstance(node, list) else (node,):
            rows += child._add(element, row)
        if self._keeps_json:
            self._nested_json.setdefault(VALUE if name is None else name, {})[index] = json_text(node)
        return rows

    def _values(self, held: dict[int, str | bytes], count: int) -> Values:
        kinds = set(map(type, held.values()))
        if len(kinds) < 2:
            return Values(_column(held, count), Origin.LITERAL if bytes in kinds else self._strings)
        quoted = np.zeros(count, bool)
        quoted[[index for index, value in held.items() if isinstance(value, str)]] = True
        return Values(_column(held, count), Origin.MIXED, pa.array(quoted))


def json_text(node: Node) -> str:
    """Compact JSON, with every key and every digit of the original."""
    if isinstance(node, tuple):
        return "{" + ",".join([f"{_encode(name)}:{json_text(value)}" for name, value in node]) + "}"
    if isinstance(node, list):
        return "[" + ",".join([json_text(element) for element in node]) + "]"
    return node.decode() if isinstance(node, bytes) else _encode(node)


def _column(held: dict[int, str | bytes], count: int) -> pa.Array:
    if not held:
        return pa.nulls(count, pa.string())
    return pa.array(list(held.values() if len(held) == count else map(held.get, range(count))), pa.string())


_encode = json.JSONEncoder(ensure_ascii=False).encode
