"""Finds the values of a text column that have a type, under each notation that gives them one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dls_core.profiling.columns import text_buffers
from dls_core.profiling.inference.date_grammar import MONTHS, WEEKDAYS, DateForm, date_forms, order_of
from dls_core.profiling.inference.notations import ZERO, Matrix, Notation, Rows
from dls_core.profiling.inference.number_grammar import CURRENCY_WORDS, NumberForm, number_forms
from dls_core.profiling.inference.numbers import Numbers, read_numbers
from dls_core.profiling.inference.timestamps import Timestamps, read_timestamps
from dls_core.profiling.profile import DataType

_LONGEST_BYTES = 1000
_FEW_SHAPES = 64
_WORDS = (*MONTHS, *WEEKDAYS, "true", "false")
# Every shape that has a type passes this. It spares the grammars the countless shapes of ids and prose.
_ROUGHLY_TYPED = (
    rf"(?i)^(?:[^a-z]|0e[-+]?0+\PL*$|0t0+|0(?:st|nd|rd|th)|(?:{'|'.join(word[:3] for word in _WORDS)})[a-z]*"
    rf"|[ap]\.?m| at |z|utc|gmt|{'|'.join(map(re.escape, CURRENCY_WORDS))})*$"
)


@dataclass(frozen=True)
class BooleanForm:
    value: bool
    style: None = None


@dataclass(slots=True)
class Booleans:
    rows: Rows
    truth: bool
    type: DataType = DataType.BOOLEAN

    def part(self, span: slice, rows: Rows) -> "Booleans":
        return Booleans(rows, self.truth)

    def value(self, index: int) -> bool:
        return self.truth

    def extremes(self) -> tuple[bool, bool]:
        return self.truth, self.truth

    def fraction_digits(self) -> int:
        return 0


Form = NumberForm | DateForm | BooleanForm
Block = Numbers | Timestamps | Booleans


@dataclass(slots=True)
class TypedBlock:
    notation: Notation
    form: Form
    block: Block


@dataclass(frozen=True)
class Grammar:
    """The settings for parsing a column's values. Dates and times are always recognised."""

    numbers_and_booleans: bool
    date_format: str | None
    # Decides the century of two-digit years.
    delivered_on: date


def find_typed(values: pa.StringArray, grammar: Grammar) -> Iterator[TypedBlock]:
    """Parses non-null values into typed blocks, one per shape and notation. A block's rows ascend."""
    for forms, rows, text in _groups(values, grammar):
        for notation, form in forms.items():
            if isinstance(form, NumberForm):
                yield from (TypedBlock(notation, form, block) for block in read_numbers(form, rows, text))
            elif isinstance(form, DateForm):
                blocks = read_timestamps(form, rows, text, grammar.delivered_on)
                yield from (TypedBlock(notation, form, block) for block in blocks)
            else:
                yield TypedBlock(notation, form, Booleans(rows, form.value))


@lru_cache(maxsize=8192)
def _forms(shape: bytes, grammar: Grammar) -> Mapping[Notation, Form]:
    shape = shape.lower()
    forms: dict[Notation, Form] = dict(date_forms(shape, grammar.date_format))
    # Unless a format says so, people put a short year first only before a hyphen.
    if b"00-00-00" not in shape and order_of(grammar.date_format) is not Notation.YEAR_FIRST:
        forms.pop(Notation.YEAR_FIRST, None)
    if grammar.numbers_and_booleans:
        forms.update(number_forms(shape))
        if (word := shape.decode().strip(" \t\u00a0\u202f")) in ("true", "false"):
            forms[Notation.PLAIN] = BooleanForm(word == "true")
    return forms


def _groups(
    values: pa.StringArray, grammar: Grammar
) -> Iterator[tuple[Mapping[Notation, Form], Rows, Matrix]]:
    offsets, data = text_buffers(values)
    if not len(data):
        return
    lengths = offsets[1:] - offsets[:-1]
    may_be_typed = (lengths > 0) & (lengths <= _LONGEST_BYTES)
    if not grammar.date_format:
        starts = offsets[:-1]
        pairs = data.take(starts, mode="clip").astype(np.uint16) << 8 | data.take(starts + 1, mode="clip")
        may_be_typed &= _OPENINGS.take(pairs)
    rows = np.flatnonzero(may_be_typed)
    if not len(rows):
        return
    if len(rows) < len(values):
        values = values.take(rows)
        offsets, data = text_buffers(values)
    digits = data - ZERO
    shapes = data - digits * (digits < 10)
    width = int(offsets[1])
    if len(data) == width * len(rows) and _all_alike(offsets, shapes, width):
        yield _forms(shapes[:width].tobytes(), grammar), rows, data.reshape(-1, width)
        return
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(shapes)]
    encoded = pa.Array.from_buffers(pa.binary(), len(rows), buffers).dictionary_encode()
    typed = _typed_shapes(encoded.dictionary, grammar)
    if not typed:
        return
    # Sorting small integers takes linear time. Values without a type come first, as group 0.
    groups = np.zeros(len(encoded.dictionary), np.min_scalar_type(len(typed)))
    groups[list(typed)] = np.arange(1, len(typed) + 1)
    groups = groups.take(encoded.indices.to_numpy())
    sizes = np.bincount(groups).tolist()
    order = groups.argsort(kind="stable")[sizes[0] :]
    offsets, data = text_buffers(values.take(order))
    rows, start = rows.take(order), 0
    for forms, size in zip(typed.values(), sizes[1:], strict=True):
        yield (
            forms,
            rows[start : start + size],
            data[offsets[start] : offsets[start + size]].reshape(size, -1),
        )
        start += size


def _typed_shapes(shapes: pa.BinaryArray, grammar: Grammar) -> dict[int, Mapping[Notation, Form]]:
    codes = np.arange(len(shapes))
    if len(shapes) > _FEW_SHAPES and not grammar.date_format:
        is_kept = pc.match_substring_regex(shapes.view(pa.string()), _ROUGHLY_TYPED)
        shapes, codes = shapes.filter(is_kept), codes[is_kept.to_numpy(zero_copy_only=False)]
    coded = zip(codes.tolist(), shapes.to_pylist(), strict=True)
    return {code: forms for code, shape in coded if (forms := _forms(shape, grammar))}


def _all_alike(offsets: NDArray[np.int32], shapes: Matrix, width: int) -> bool:
    return bool((offsets[1:] - offsets[:-1] == width).all() and (shapes[width:] == shapes[:-width]).all())


def _openings() -> NDArray[np.bool_]:
    """A lookup table of the two-byte prefixes that a typed value can start with."""
    openings = np.zeros((256, 256), bool)
    openings[list(b"0123456789-.,($ \t\xc2\xe2")] = True
    for word in (*_WORDS, *CURRENCY_WORDS):
        first, second = zip(word.encode()[:2], word.upper().encode()[:2], strict=True)
        openings[np.ix_(first, second)] = True
    return openings.ravel()


_OPENINGS = _openings()
