"""The profile of a field that the file wrote as text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dls_core.formats.levels.level import Origin
from dls_core.profiling.columns import Chunks, filled, filled_pieces, pieces
from dls_core.profiling.data_types import widest
from dls_core.profiling.inference.format_choice import DATES, NUMBERS, FormatChoice
from dls_core.profiling.inference.notations import ORDERS, Notation, Rows
from dls_core.profiling.inference.null_words import is_null_word
from dls_core.profiling.inference.numbers import Numbers, aligned, integer_digits, number_text
from dls_core.profiling.inference.shapes import Grammar, TypedBlock, find_typed
from dls_core.profiling.inference.timestamps import Timestamp, Timestamps, timestamp_text
from dls_core.profiling.inference.type_stats import TypedValues, TypeStats, count_types, total
from dls_core.profiling.profile import DataType, FieldProfile, TopValue, ValueKind
from dls_core.profiling.statistics.value_counts import (
    TOP_VALUES,
    Counts,
    Sketch,
    count_each,
    count_values,
    sketch_values,
)

# A profile is no place for a whole document that came in one cell.
LONGEST_KEPT = 1000
# Beyond this, as with 1e300 beside 1e-300, numbers are told apart by their text.
_MOST_DIGITS = 120


@dataclass(frozen=True)
class TextColumn:
    chunks: Chunks
    origin: Origin
    grammar: Grammar
    stats: TypeStats
    # Exact counts if there are few distinct values, each then parsed once. Otherwise a sketch.
    value_counts: Counts | Sketch
    found: list[TypedBlock] | None
    # Numbers of characters, with those of the shortest and the longest value. None if they are not known.
    lengths: NDArray[np.int32] | None = None

    @property
    def bytes_in_memory(self) -> int:
        """Roughly: each distinct text, and again as a parsed value under two notations."""
        counts = self.value_counts if isinstance(self.value_counts, Counts) else self.value_counts.frequent
        return 3 * (counts.values.nbytes + counts.counts.nbytes)

    def texts(self) -> Iterable[pa.StringArray]:
        if isinstance(self.value_counts, Counts):
            return [self.value_counts.values]
        return filled_pieces(self.chunks, self.origin)

    def without_null_words(self) -> "TextColumn":
        def kept(counts: Counts) -> Counts:
            return counts.where(~is_null_word(counts.values))

        def chunks() -> Iterable[pa.ChunkedArray]:
            return (pa.chunked_array([one.filter(~is_null_word(one))]) for one in pieces(self.chunks()))

        value_counts, null_word_count = self.value_counts, len(self.stats.null_texts)
        if isinstance(value_counts, Counts):
            value_counts = kept(value_counts)
        else:
            value_counts = replace(
                value_counts,
                distinct=value_counts.distinct - null_word_count,
                frequent=kept(value_counts.frequent),
            )
        return replace(
            self,
            chunks=chunks,
            stats=self.stats.without_null_words(),
            value_counts=value_counts,
            found=None,
            lengths=None,
        )


def scan_text(chunks: Chunks, origin: Origin, grammar: Grammar) -> TextColumn:
    stats, counts = TypeStats(), count_values(pieces(chunks()))
    if counts is None:
        lengths: list[int] = []

        def scanned() -> Iterable[pa.StringArray]:
            is_first_pass = not stats.count
            for piece in filled_pieces(chunks, origin):
                if is_first_pass:
                    stats.add(piece, grammar)
                    lengths.extend(_extreme_lengths(piece))
                yield piece

        sketch = sketch_values(scanned)
        return TextColumn(chunks, origin, grammar, stats, sketch, None, np.array(lengths, np.int32))
    return _typed_columns([chunks], counts, np.array([0, len(counts.values)]), origin, grammar)[0]


def scan_together(columns: Sequence[Chunks], origin: Origin, grammar: Grammar) -> list[TextColumn]:
    """Gives what `scan_text` would for each column. They must be small enough to be counted exactly."""
    counts, bounds = count_each([chunk for chunks in columns for chunk in chunks()])
    return _typed_columns(columns, counts, bounds, origin, grammar)


def _typed_columns(
    columns: Sequence[Chunks], counts: Counts, bounds: Rows, origin: Origin, grammar: Grammar
) -> list[TextColumn]:
    if (is_filled := filled(counts.values, origin)) is not None:
        counts, bounds = counts.where(is_filled), np.flatnonzero(is_filled).searchsorted(bounds)
    typed = count_types(counts.values, bounds, counts.counts, grammar)
    lengths, scanned = pc.utf8_length(counts.values).to_numpy(), []
    for chunks, (stats, found), (start, end) in zip(columns, typed, pairwise(bounds.tolist()), strict=True):
        own = Counts(counts.values.slice(start, end - start), counts.counts[start:end])
        scanned.append(TextColumn(chunks, origin, grammar, stats, own, found, lengths[start:end]))
    return scanned


def scan_mixed(column: TextColumn, strings: Chunks, literals: Chunks) -> TextColumn:
    """Scans a JSON column that mixes strings with numbers or Booleans: "12" is text and 12 is not."""
    stats = TypeStats()
    for part, is_literal in ((literals, True), (strings, False)):
        for piece in pieces(part()):
            stats.add(piece, replace(column.grammar, numbers_and_booleans=is_literal))
    return replace(column, stats=stats)


def text_profile(
    name: str, records: int, column: TextColumn, value_format: FormatChoice, expected: DataType | None
) -> FieldProfile:
    """Builds the profile of a text column. `expected` is the contract's type."""
    if len(column.stats.currencies) > 1:
        value_format = FormatChoice(0)
    if column.stats.null_words and _is_typed(column.stats.without_null_words(), value_format, expected):
        column = column.without_null_words()
    stats, value_counts = column.stats, column.value_counts
    if not stats.count:
        return FieldProfile(name, DataType.UNKNOWN, 0, records, 0)
    typed = _typed(stats, value_format.notations)
    kinds = _kinds(stats, typed, value_format.notations)
    data_type = widest(kind.type for kind in kinds)
    if (expected, data_type) == (DataType.INTEGER, DataType.DECIMAL) and not any(
        t.fraction_digits for t in typed
    ):
        data_type = DataType.INTEGER
    counts = value_counts if isinstance(value_counts, Counts) else value_counts.frequent
    shortest, longest = _length_range(column)
    whole = fraction = None
    if data_type is DataType.VARCHAR:
        low, high = (text[:LONGEST_KEPT] for text in _range(column.texts()))
        top, distinct = counts.top(), len(counts.values)
        tops = zip((text[:LONGEST_KEPT] for text in top.values.to_pylist()), top.counts.tolist(), strict=True)
    else:
        least, most = min(part.low for part in typed), max(part.high for part in typed)
        low, high = _text(least, data_type), _text(most, data_type)
        whole = integer_digits(least, most) if data_type in NUMBERS else None
        if data_type in (*NUMBERS, DataType.TIMESTAMP):
            fraction = max(part.fraction_digits for part in typed)
        found = column.found or (find_typed(counts.values, column.grammar) if len(counts.values) else ())
        chosen = [one for one in found if _is_chosen(one.notation, one.block.type, value_format.notations)]
        weights = _merge_equal_values(chosen, counts.counts, whole or 0, fraction or 0)
        distinct = int(np.count_nonzero(weights))
        tops = zip(*_top_values(chosen, weights, lambda value: _text(value, data_type)), strict=True)
    return FieldProfile(
        name=name,
        type=data_type,
        count=stats.count,
        nulls=records - stats.count,
        distinct=value_counts.distinct if isinstance(value_counts, Sketch) else distinct,
        min=low,
        max=high,
        distinct_is_estimate=isinstance(value_counts, Sketch) and value_counts.is_estimate,
        min_length=shortest,
        max_length=longest,
        top_values=tuple(starmap(TopValue, tops)),
        kinds=kinds,
        format=_format(column, typed, data_type),
        undecided_type=_undecided_type(stats, value_format),
        integer_digits=whole,
        fraction_digits=fraction,
    )


def _is_typed(stats: TypeStats, value_format: FormatChoice, expected: DataType | None) -> bool:
    if expected not in (None, DataType.VARCHAR, DataType.UNKNOWN):
        return True
    kinds = _kinds(stats, _typed(stats, value_format.notations), value_format.notations)
    data_type = _undecided_type(stats, value_format) or widest(kind.type for kind in kinds)
    return data_type not in (DataType.VARCHAR, DataType.UNKNOWN)


def _is_chosen(notation: Notation, data_type: DataType, notations: int) -> bool:
    """Whether a notation is among the chosen ones. An explicit date format rules out numbers."""
    return bool(int(notation) & notations) and (data_type in DATES or not notations & int(Notation.FORMAT))


def _typed(stats: TypeStats, notations: int) -> list[TypedValues]:
    return [part for part in stats.typed.values() if _is_chosen(part.notation, part.type, notations)]


def _kinds(stats: TypeStats, typed: list[TypedValues], notations: int) -> tuple[ValueKind, ...]:
    counts_found = {
        kind: total(part.value_count for part in typed if part.type is kind)
        for kind in {t.type for t in typed}
    }
    counts_found[DataType.VARCHAR] = total(
        t for fitting, t in stats.by_notations.items() if not fitting & notations
    )
    kinds = (ValueKind(kind, t.count, t.example[:LONGEST_KEPT]) for kind, t in counts_found.items() if t)
    return tuple(sorted(kinds, key=lambda kind: (-kind.count, kind.type)))


def _undecided_type(stats: TypeStats, value_format: FormatChoice) -> DataType | None:
    if stats.null_words == stats.count:
        return DataType.UNKNOWN
    if not value_format.open or stats.fitting(value_format.notations | value_format.open) < stats.count:
        return None
    data_type = widest(part.type for part in stats.under(value_format.notations | value_format.open))
    # What is an integer under one mark is a decimal under the other.
    return DataType.DECIMAL if data_type in NUMBERS else data_type if data_type in DATES else None


def _format(column: TextColumn, typed: list[TypedValues], data_type: DataType) -> str | None:
    if data_type in DATES:
        if len(column.stats.fitting_all(ORDERS)) > 1 and not column.stats.ambiguous:
            # 01/01/2026 says nothing of the order.
            return None
        decided = [(part.value_count.position, part.format) for part in typed if part.format]
        return min(decided)[1] if decided else None
    if data_type not in NUMBERS or column.origin is not Origin.TEXT:
        return None
    if any(part.notation in (Notation.COMMA, Notation.DOTTED_QUAD) for part in typed):
        return ","
    has_groups = any(part.grouped for part in typed if part.notation is Notation.POINT)
    return "." if has_groups or column.stats.fitting(Notation.COMMA) else None


def _text(value: Decimal | Timestamp | bool, data_type: DataType) -> str:
    if isinstance(value, Decimal):
        return number_text(value)
    return timestamp_text(value, data_type) if isinstance(value, Timestamp) else str(value).lower()


def _length_range(column: TextColumn) -> tuple[int, int]:
    if (lengths := column.lengths) is None:
        lengths = np.array([*map(_extreme_lengths, column.texts())], np.int32)
    return int(lengths.min()), int(lengths.max())


def _extreme_lengths(texts: pa.StringArray) -> tuple[int, int]:
    lengths = pc.utf8_length(texts).to_numpy()
    return lengths.min(), lengths.max()


def _range(arrays: Iterable[pa.StringArray]) -> tuple[str, str]:
    ends = [end.as_py() for array in arrays for end in pc.min_max(array).values()]
    return min(ends), max(ends)


def _merge_equal_values(
    found: Sequence[TypedBlock], counts: NDArray[np.int64], whole: int, fraction: int
) -> NDArray[np.int64]:
    """Moves each text's count to the first with its value, as in 1.5 and 1.50, or an instant in two zones."""
    styles = {one.form.style for one in found}
    numbers = [one.block for one in found if isinstance(one.block, Numbers)]
    has_minus_zero = any(block.negative and not block.extremes()[1] for block in numbers)
    if (len(styles) <= 1 and None not in styles and not has_minus_zero) or whole + fraction > _MOST_DIGITS:
        return counts
    keys = aligned(numbers, len(counts), whole, fraction) if numbers else _keys(found, len(counts))
    texts = keys.view(np.uint8).view(f"S{keys.shape[1] * keys.itemsize}").ravel()
    _, first, same = np.unique(texts, return_index=True, return_inverse=True)
    return np.bincount(first[same], counts, len(counts)).astype(np.int64)


def _top_values(
    found: Sequence[TypedBlock], counts: NDArray[np.int64], as_text: Callable[[Any], str]
) -> tuple[list[str], list[int]]:
    """The most frequent values as canonical text, and their counts."""
    top = (-counts).argsort(kind="stable")[:TOP_VALUES]
    top = top[counts[top] > 0]
    blocks, indexes = np.empty((2, len(counts)), np.intp)
    for number, one in enumerate(found):
        blocks[one.block.rows], indexes[one.block.rows] = number, np.arange(len(one.block.rows))
    places = zip(blocks[top].tolist(), indexes[top].tolist(), strict=True)
    return [as_text(found[number].block.value(index)) for number, index in places], counts[top].tolist()


def _keys(found: Sequence[TypedBlock], count: int) -> NDArray[np.int64]:
    keys = np.zeros((count, 2), np.int64)
    for block in (one.block for one in found):
        if isinstance(block, Timestamps):
            keys[block.rows, 0] = block.seconds * 2 + block.has_zone
            keys[block.rows, 1] = 0 if block.nanoseconds is None else block.nanoseconds
        else:
            keys[block.rows, 0] = block.value(0)
    return keys
