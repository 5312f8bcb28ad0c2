"""Splits nested Arrow arrays into levels."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.levels.builder import VALUE, LevelBuilder, Values
from dls_core.formats.levels.names import distinct_names

ScalarReader = Callable[[pa.Array], Values]


def append_structs(
    level: LevelBuilder,
    structs: pa.StructArray,
    parents: pa.Array | None,
    read_scalars: ScalarReader,
    nested_json: Mapping[str, pa.Array] | None = None,
) -> None:
    """Appends one row per struct, and what the structs hold to the levels below."""
    values = {}
    for name, array in members(structs).items():
        if pa.types.is_struct(array.type):
            rows = pa.arange(level.records, level.records + len(array))
            if array.null_count:
                rows, array = rows.filter(array.is_valid()), array.drop_null()
            append_structs(level.child(name, is_array=False), array, rows, read_scalars)
        elif pa.types.is_nested(array.type):
            _append_lists(level.child(name, is_array=True), array, level.records, read_scalars)
        else:
            values[name] = read_scalars(array)
    level.append(len(structs), values, parents, nested_json)


def members(structs: pa.StructArray) -> dict[str, pa.Array]:
    names = distinct_names([field.name for field in structs.type])
    return dict(zip(names, map(_plain, structs.flatten()), strict=True))


def elements(lists: pa.Array) -> pa.Array:
    return _plain(lists.flatten())


def _append_lists(
    level: LevelBuilder, lists: pa.Array, first_parent: int, read_scalars: ScalarReader
) -> None:
    items = elements(lists)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    parents = pa.array(np.arange(first_parent, first_parent + len(lists), dtype=np.int64).repeat(lengths))
    if pa.types.is_struct(items.type):
        append_structs(level, items, parents, read_scalars)
    elif pa.types.is_nested(items.type):
        _append_lists(level.child(None, is_array=True), items, level.records, read_scalars)
        level.append(len(items), {}, parents)
    elif pa.types.is_null(lists.type.value_type):
        level.append(len(items), {}, parents)
    else:
        level.append(len(items), {VALUE: read_scalars(items)}, parents)


def _plain(array: pa.Array) -> pa.Array:
    """Casts an array to one standard Arrow type for its kind. A map becomes a list of keys and values."""
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _plain(array.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        return array if isinstance(kind, pa.UuidType) else _plain(array.storage)
    if pa.types.is_map(kind):
        return array.cast(pa.list_(pa.struct([("key", kind.key_type), (VALUE, kind.item_type)])))
    if pa.types.is_fixed_size_list(kind):
        return array.cast(pa.list_(kind.value_type))
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) or pa.types.is_null(kind):
        return array.cast(pa.string())
    if pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind):
        return array.cast(pa.binary())
    return array
