"""Counts a text column's types under every notation in one pass, so that the format can be chosen last."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dls_core.profiling.inference.date_grammar import DateForm
from dls_core.profiling.inference.notations import MARKS, ORDERS, ZERO, Family, Notation, Rows
from dls_core.profiling.inference.null_words import is_null_word
from dls_core.profiling.inference.number_grammar import NumberForm
from dls_core.profiling.inference.numbers import Numbers
from dls_core.profiling.inference.shapes import Grammar, TypedBlock, find_typed
from dls_core.profiling.inference.timestamps import Timestamps
from dls_core.profiling.profile import DataType

Weights = NDArray[np.int64] | None

_RIVALS = [(pair, sum(map(int, pair))) for family in (MARKS, ORDERS) for pair in combinations(family, 2)]


@dataclass(slots=True)
class ValueCount:
    count: int
    # The position and text of the first such value in the column.
    position: int
    example: str

    def add(self, other: "ValueCount") -> None:
        self.count += other.count
        if other.position < self.position:
            self.position, self.example = other.position, other.example


@dataclass(slots=True)
class TypedValues:
    """Values that have one type under one notation."""

    notation: Notation
    type: DataType
    value_count: ValueCount
    low: Any
    high: Any
    fraction_digits: int
    format: str | None
    grouped: bool
    # Whether all decimals look like Excel number cells, with no trailing zero or decoration.
    is_canonical: bool

    def add(self, other: "TypedValues") -> None:
        if other.value_count.position < self.value_count.position:
            self.format = other.format
        self.value_count.add(other.value_count)
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.fraction_digits = max(self.fraction_digits, other.fraction_digits)
        self.grouped |= other.grouped
        self.is_canonical &= other.is_canonical


@dataclass
class TypeStats:
    count: int = 0
    typed: dict[tuple[Notation, DataType], TypedValues] = field(default_factory=dict)
    # Value counts by the sum of the notations that give the values a type. Key 0 is plain text.
    by_notations: dict[int, ValueCount] = field(default_factory=dict)
    # By the sum of two notations, the first value to which they give different meanings.
    ambiguous: dict[int, str] = field(default_factory=dict)
    # Some number can only have a decimal point, and is not as a workbook's number cell would give it.
    has_written_point: bool = False
    # The position at which each currency first appears.
    currencies: dict[bytes, int] = field(default_factory=dict)
    # Some value has no type and is no null word. Null words are counted only until then.
    has_text: bool = False
    null_words: int = 0
    null_texts: set[str] = field(default_factory=set)

    def add(self, values: pa.StringArray, grammar: Grammar) -> None:
        """Adds a column's next non-null values."""
        (piece,) = _Counter(values, np.array([0, len(values)]), None, self.count).count(grammar)
        self.count += piece.stats.count
        for typed in piece.stats.typed.values():
            self._add_typed(typed)
        for fitting, value_count in piece.stats.by_notations.items():
            if self.by_notations.setdefault(fitting, value_count) is not value_count:
                self.by_notations[fitting].add(value_count)
        self.ambiguous = piece.stats.ambiguous | self.ambiguous
        self.has_written_point |= piece.stats.has_written_point
        self.currencies = piece.stats.currencies | self.currencies
        self.has_text |= piece.stats.has_text
        self.null_words = 0 if self.has_text else self.null_words + piece.stats.null_words
        self.null_texts |= piece.stats.null_texts

    def without_null_words(self) -> "TypeStats":
        """The stats without the null words, for a column that has no other text."""
        typed = {fitting: value_count for fitting, value_count in self.by_notations.items() if fitting}
        return replace(self, count=self.count - self.null_words, by_notations=typed, null_words=0)

    def fitting_all(self, family: Family) -> list[Notation]:
        """The notations that fit every value which needs one of the family; none if no value does."""
        needing = [fitting for fitting in self.by_notations if fitting & sum(family)]
        return [one for one in family if needing and all(fitting & int(one) for fitting in needing)]

    def fitting(self, notations: int) -> int:
        """How many values have a type under any of the notations."""
        return sum(
            value_count.count
            for fitting, value_count in self.by_notations.items()
            if fitting & int(notations)
        )

    def under(self, notations: int) -> list[TypedValues]:
        return [typed for typed in self.typed.values() if int(typed.notation) & int(notations)]

    def _add_typed(self, typed: TypedValues) -> None:
        if self.typed.setdefault((typed.notation, typed.type), typed) is not typed:
            self.typed[typed.notation, typed.type].add(typed)


class TypedColumn(NamedTuple):
    stats: TypeStats
    found: list[TypedBlock]


def count_types(
    values: pa.StringArray, bounds: Rows, weights: Weights, grammar: Grammar
) -> list[TypedColumn]:
    """Counts the types of columns that follow each other in `values`, each from its place in `bounds`.

    Parsing costs far more for each call than for each value, so small columns share one.
    """
    return _Counter(values, bounds, weights, 0).count(grammar)


class _Counter:
    def __init__(self, values: pa.StringArray, bounds: Rows, weights: Weights, position: int) -> None:
        self._values, self._bounds, self._weights, self._position = values, bounds, weights, position
        self._columns = [TypedColumn(TypeStats(), []) for _ in bounds[1:]]

    def count(self, grammar: Grammar) -> list[TypedColumn]:
        found = list(find_typed(self._values, grammar))
        notations = np.zeros(len(self._values), np.uint8)
        for one in found:
            rows = one.block.rows
            notations[rows if len(rows) < len(notations) else slice(None)] |= int(one.notation)
            self._count_block(one)
        present = np.bincount(notations).nonzero()[0].tolist()
        for fitting in present:
            rows = np.flatnonzero(notations == fitting)
            numbers, cuts = self._split(rows)
            for number, value_count in zip(numbers, self._value_counts(rows, cuts), strict=True):
                stats = self._columns[number].stats
                stats.count += value_count.count
                stats.by_notations[fitting] = value_count
            if not fitting:
                self._count_untyped(rows, numbers, cuts)
        self._find_rivals(found, notations, present)
        return self._columns

    def _split(self, rows: Rows) -> tuple[list[int], Rows]:
        """The numbers of the columns that have any of these rows, and where each starts and the last ends."""
        cuts = rows.searchsorted(self._bounds)
        numbers = (cuts[1:] > cuts[:-1]).nonzero()[0]
        return numbers.tolist(), np.append(cuts[numbers], len(rows))

    def _value_counts(self, rows: Rows, cuts: Rows) -> Iterator[ValueCount]:
        first, weights = rows[cuts[:-1]], self._weights
        counts = cuts[1:] - cuts[:-1] if weights is None else np.add.reduceat(weights.take(rows), cuts[:-1])
        examples = (
            self._values.take(first).to_pylist() if len(first) > 1 else [self._values[first[0]].as_py()]
        )
        return map(ValueCount, counts.tolist(), (first + self._position).tolist(), examples)

    def _count_block(self, found: TypedBlock) -> None:
        notation, form, block = found.notation, found.form, found.block
        numbers, cuts = self._split(block.rows)
        own_rows = block.rows
        if len(self._columns) > 1:
            own_rows = own_rows - self._bounds[numbers].repeat(cuts[1:] - cuts[:-1])
        are_canonical = [False] * len(numbers)
        if notation is Notation.POINT:
            are_canonical = np.logical_and.reduceat(_is_canonical(found), cuts[:-1]).tolist()
        date_format = form.format if isinstance(form, DateForm) else None
        grouped, currency = (form.grouped, form.currency) if isinstance(form, NumberForm) else (False, None)
        spans = starmap(slice, pairwise(cuts.tolist()))
        for number, span, count, is_canonical in zip(
            numbers, spans, self._value_counts(block.rows, cuts), are_canonical, strict=True
        ):
            stats, blocks = self._columns[number]
            part = block.part(span, own_rows[span])
            blocks.append(TypedBlock(notation, form, part))
            if currency:
                stats.currencies[currency] = min(
                    stats.currencies.get(currency, count.position), count.position
                )
            (low, high), digits = part.extremes(), part.fraction_digits()
            stats._add_typed(
                TypedValues(
                    notation, block.type, count, low, high, digits, date_format, grouped, is_canonical
                )
            )

    def _count_untyped(self, rows: Rows, numbers: list[int], cuts: Rows) -> None:
        # The first value is enough for nearly every column of text.
        may_be_null = is_null_word(self._values.take(rows[cuts[:-1]])).tolist()
        for index, number in enumerate(numbers):
            stats = self._columns[number].stats
            words = self._values.take(rows[cuts[index] : cuts[index + 1]]) if may_be_null[index] else None
            if words is not None and is_null_word(words).all():
                stats.null_words, stats.null_texts = (
                    stats.by_notations[0].count,
                    {*words.unique().to_pylist()},
                )
            else:
                stats.has_text = True

    def _find_rivals(self, found: list[TypedBlock], notations: NDArray[np.uint8], present: list[int]) -> None:
        for pair, both in _RIVALS:
            if any(fitting & both == both for fitting in present):
                differs = notations & both == both
                if pair != MARKS:
                    differs &= _seconds(found, pair[0], len(differs)) != _seconds(
                        found, pair[1], len(differs)
                    )
                rows = np.flatnonzero(differs)
                numbers, cuts = self._split(rows)
                for number, text in zip(numbers, self._values.take(rows[cuts[:-1]]).to_pylist(), strict=True):
                    self._columns[number].stats.ambiguous[both] = text
        for one in found:
            if one.notation is Notation.POINT:
                rows = one.block.rows
                is_written = (notations.take(rows) == Notation.POINT) & ~_is_canonical(one)
                for number in self._split(rows[is_written])[0]:
                    self._columns[number].stats.has_written_point = True


def _is_canonical(found: TypedBlock) -> NDArray[np.bool_]:
    form, block = found.form, found.block
    assert isinstance(form, NumberForm) and isinstance(block, Numbers)
    is_canonical: NDArray[np.bool_] = (block.digits[:, -1] != ZERO) & (
        not form.grouped and not form.is_accounting
    )
    return is_canonical


def _seconds(found: list[TypedBlock], notation: Notation, count: int) -> NDArray[np.int64]:
    seconds = np.zeros(count, np.int64)
    for one in found:
        if one.notation is notation and isinstance(one.block, Timestamps):
            seconds[one.block.rows] = one.block.seconds
    return seconds


def total(counts_found: Iterable[ValueCount]) -> ValueCount | None:
    ordered = sorted(counts_found, key=lambda value_count: value_count.position)
    return (
        ValueCount(sum(t.count for t in ordered), ordered[0].position, ordered[0].example)
        if ordered
        else None
    )
