"""Converts a column that the file wrote as text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, tzinfo
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dls_core.errors import PermanentError
from dls_core.formats.levels.level import Origin
from dls_core.profiling.columns import PIECE_ROWS, Chunks, filled, filled_pieces
from dls_core.profiling.inference.format_choice import DATES, NUMBERS, choose_by_format, format_of
from dls_core.profiling.inference.notations import MARKS, ORDERS, Notation, Rows
from dls_core.profiling.inference.null_words import is_null_word
from dls_core.profiling.inference.number_grammar import NumberForm
from dls_core.profiling.inference.numbers import Numbers, aligned
from dls_core.profiling.inference.shapes import Block, Grammar, TypedBlock, find_typed
from dls_core.profiling.inference.timestamps import DAY_SECONDS, MICROSECOND_RANGE, Timestamps, to_utc
from dls_core.profiling.inference.type_stats import TypeStats
from dls_core.profiling.profile import DataType
from dls_core.profiling.statistics.text_field import TextColumn

# Gives the scan that was made of the whole column under a grammar, if there is one.
EarlierScan = Callable[[Grammar], TextColumn | None]

MOST_DIGITS = 38
TIMESTAMP = pa.timestamp("us", "UTC")
TOO_FINE_SECONDS = "has more than 6 digits after the second"

# Among more distinct values, finding one takes longer than parsing it.
_MOST_LOOKED_UP = 20_000
_NO_VALUE = r"(?i)^\s*(nil|[-–—.?]+)\s*$"
_ARROW_TYPES = {
    DataType.TIMESTAMP: TIMESTAMP,
    DataType.DATE: pa.date32(),
    DataType.TIME: pa.string(),
    DataType.BOOLEAN: pa.bool_(),
}


class DoesNotFit(PermanentError):
    """All the values of a chunk that do not fit. A value with several reasons keeps the first."""

    def __init__(self, problems: Sequence[tuple[Rows, str]]) -> None:
        self.problems = problems
        positions, first = np.unique(np.concatenate([rows for rows, _ in problems]), return_index=True)
        reasons = np.array([why for _, why in problems], object).repeat([len(rows) for rows, _ in problems])
        # Their indexes in the chunk, ascending.
        self.positions = positions.astype(np.int64)
        # Each continues "The value ...", and never quotes it.
        self.reasons = reasons[first]
        self.position, self.reason = int(positions[0]), str(self.reasons[0])
        super().__init__(f"Value {self.position + 1:,} {self.reason}.")


class TextConverter:
    def __init__(
        self,
        chunks: Chunks,
        data_type: DataType,
        format: str | None,
        origin: Origin,
        tz: tzinfo,
        delivered_on: date,
        earlier_scan: EarlierScan | None = None,
    ) -> None:
        self._type, self._origin, self._tz = data_type, origin, tz
        self._kin = NUMBERS if data_type in NUMBERS else DATES if data_type in DATES else (data_type,)
        self._grammar = Grammar(
            origin is not Origin.STRING, format if data_type in DATES else None, delivered_on
        )
        scanned = earlier_scan(self._grammar) if earlier_scan else None
        stats = scanned.stats if scanned else TypeStats()
        for piece in () if scanned else filled_pieces(chunks, origin):
            stats.add(piece, self._grammar)
        family = MARKS if data_type in NUMBERS else ORDERS
        value_format = format_of(stats, [(family, choose_by_format(stats, family, format, origin))])
        self._has_words = 0 in stats.by_notations
        self._currency = min(stats.currencies, key=stats.currencies.__getitem__, default=None)
        self._notations, self._open = value_format.notations | int(Notation.FORMAT), value_format.open
        typed = [part for part in stats.under(self._notations) if part.type in NUMBERS]
        needed = max((part.fraction_digits for part in typed), default=0)
        self._scale = min(needed, MOST_DIGITS) if data_type is DataType.DECIMAL else 0
        is_small = data_type is DataType.INTEGER and all(p.low >= -(2**63) and p.high < 2**63 for p in typed)
        number = pa.int64() if is_small else pa.decimal128(MOST_DIGITS, self._scale)
        self._arrow_type = _ARROW_TYPES.get(data_type, number)
        # The column's distinct texts and their values, where the scan has parsed them all and they fit.
        self._lookup: tuple[pa.Array, pa.Array] | None = None
        if scanned and scanned.found and not self._has_words:
            (texts,) = scanned.texts()
            with suppress(DoesNotFit):
                if len(texts) <= _MOST_LOOKED_UP:
                    self._lookup = texts, self._convert(texts, scanned.found)

    def __call__(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        if self._lookup:
            texts, typed = self._lookup
            positions = pc.index_in(values, texts)
            if positions.null_count == values.null_count:
                return pa.chunked_array([typed.take(chunk) for chunk in positions.chunks], self._arrow_type)
        converted, problems = [], []
        for start in range(0, len(values), PIECE_ROWS):
            texts = values.slice(start, PIECE_ROWS).combine_chunks()
            rows = self._filled_rows(texts)
            present = texts if rows is None else texts.take(rows)
            try:
                array = self._convert(present, find_typed(present, self._grammar))
            except DoesNotFit as error:
                problems += [
                    (start + (unfit if rows is None else rows[unfit]), why) for unfit, why in error.problems
                ]
            else:
                converted.append(array if rows is None else _spread(array, rows, len(texts)))
        if problems:
            raise DoesNotFit(problems)
        return pa.chunked_array(converted, self._arrow_type)

    def _filled_rows(self, texts: pa.Array) -> Rows | None:
        """The indexes of the values that are not null, blank or a null word. None stands for all rows."""
        values = texts.drop_null() if texts.null_count else texts
        is_filled = filled(values, self._origin) if len(values) else None
        if self._has_words:
            is_filled = ~is_null_word(values) & (True if is_filled is None else is_filled)
        if not texts.null_count:
            return None if is_filled is None else np.flatnonzero(is_filled)
        rows = np.flatnonzero(texts.is_valid().to_numpy(zero_copy_only=False))
        return rows if is_filled is None else rows[is_filled]

    def _convert(self, texts: pa.Array, typed: Iterable[TypedBlock]) -> pa.Array:
        if not len(texts):
            return pa.array([], self._arrow_type)
        found = [one for one in typed if one.block.type in self._kin]
        if self._origin is Origin.MIXED:
            # Among JSON numbers, the string "12" can only mean 12, but "1,234" has two meanings.
            found = [one for one in found if _is_spelled_as_json(one)]
        blocks: list[Any] = [one.block for one in found if int(one.notation) & self._notations]
        problems = [problem for block in blocks for problem in self._losses(block)]
        problems += [
            (one.block.rows, "is in another currency than the column's first amount")
            for one in found
            if isinstance(one.form, NumberForm) and one.form.currency not in (None, self._currency)
        ]
        if sum(len(block.rows) for block in blocks) < len(texts):
            problems += self._strangers(found, blocks, texts)
        if any(len(rows) for rows, _ in problems):
            raise DoesNotFit(problems)
        if self._type in NUMBERS:
            return _numbers(blocks, len(texts), self._scale, self._arrow_type)
        if self._type is DataType.BOOLEAN:
            truths = np.empty(len(texts), bool)
            for block in blocks:
                truths[block.rows] = block.truth
            return pa.array(truths)
        return _timestamps(blocks, len(texts), self._type, self._tz)

    def _losses(self, block: Block) -> Iterator[tuple[Rows, str]]:
        if isinstance(block, Numbers):
            large, fine = block.exceeds(MOST_DIGITS - self._scale, self._scale)
            too_long = f"needs more than {MOST_DIGITS} digits"
            yield large, too_long + f" with the column's {self._scale} decimals" * bool(self._scale)
            yield fine, too_long if self._type is DataType.DECIMAL else "is not a whole number"
        elif isinstance(block, Timestamps) and block.type is DataType.TIMESTAMP:
            if self._type is DataType.DATE:
                yield block.rows[~_is_plain_midnight(block)], "has a time of day"
            elif block.nanoseconds is not None:
                yield block.rows[block.nanoseconds % 1000 != 0], TOO_FINE_SECONDS

    def _strangers(
        self, found: list[TypedBlock], blocks: list[Block], texts: pa.Array
    ) -> Iterator[tuple[Rows, str]]:
        """The values that are not of the column's type and format, under the most telling reason first."""
        fits, is_ambiguous = np.zeros((2, len(texts)), bool)
        for block in blocks:
            fits[block.rows] = True
        for one in found:
            is_ambiguous[one.block.rows] |= one.notation in (*MARKS, *ORDERS)
        rows = np.flatnonzero(~fits)
        what, option = (
            ("decimal mark", "decimal") if self._type in NUMBERS else ("day and month", "date_format")
        )
        doubt = "can be read in two ways" if self._open else f"differs from the column's {what}"
        yield rows[is_ambiguous[rows]], f"{doubt}; the option {option} or the contract's format decides"
        yield (
            rows[pc.match_substring_regex(texts.take(rows), _NO_VALUE).to_numpy(zero_copy_only=False)],
            "is a word for a missing value, which the option null_values makes null at the next load",
        )
        if self._origin is Origin.STRING and self._type in (*NUMBERS, DataType.BOOLEAN):
            yield rows, f"is a string in the file, which is never of the type {self._type}"
        else:
            yield rows, f"is not of the type {self._type}"


def _is_plain_midnight(block: Timestamps) -> NDArray[np.bool_]:
    """A mask of the timestamps at midnight without a zone, which is how data frames write a date."""
    is_midnight: NDArray[np.bool_] = (block.seconds % DAY_SECONDS == 0) & (not block.has_zone)
    return is_midnight if block.nanoseconds is None else is_midnight & (block.nanoseconds == 0)


def _is_spelled_as_json(found: TypedBlock) -> bool:
    return not isinstance(found.form, NumberForm) or not (
        found.form.grouped or found.form.is_accounting or found.notation is Notation.COMMA
    )


def _numbers(blocks: list[Numbers], count: int, scale: int, arrow_type: pa.DataType) -> pa.Array:
    whole = min(max(1, *(block.point for block in blocks)), MOST_DIGITS - scale)
    text = aligned(blocks, count, whole, scale)
    offsets = np.arange(0, text.size + 1, text.shape[1], dtype=np.int32)
    unscaled = pa.Array.from_buffers(pa.string(), count, [None, pa.py_buffer(offsets), pa.py_buffer(text)])
    if pa.types.is_integer(arrow_type):
        return unscaled.cast(arrow_type)
    return unscaled.cast(pa.decimal128(MOST_DIGITS, 0)).view(arrow_type)


def _timestamps(blocks: list[Timestamps], count: int, data_type: DataType, tz: tzinfo) -> pa.Array:
    seconds, nanoseconds = np.zeros((2, count), np.int64)
    is_local = np.zeros(count, bool)
    for block in blocks:
        seconds[block.rows], is_local[block.rows] = block.seconds, not block.has_zone
        if block.nanoseconds is not None:
            nanoseconds[block.rows] = block.nanoseconds
    if data_type is DataType.DATE:
        return pa.array((seconds // DAY_SECONDS).astype(np.int32), pa.date32())
    if data_type is DataType.TIME:
        texts = pa.array(seconds * 10**9 + nanoseconds, pa.time64("ns")).cast(pa.string())
        return pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".")
    micros = seconds * 10**6 + nanoseconds // 1000
    micros[is_local] = to_utc(micros[is_local], tz)
    return pa.array(micros.clip(*MICROSECOND_RANGE), TIMESTAMP)


def _spread(array: pa.Array, rows: NDArray[np.intp], count: int) -> pa.Array:
    """Places the values at `rows` in an array of length `count`, with nulls elsewhere."""
    indexes = np.full(count, -1)
    indexes[rows] = np.arange(len(rows))
    return array.take(pa.array(indexes, mask=indexes < 0))
