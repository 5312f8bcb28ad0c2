"""How many different values a column has, and which are the most frequent."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dls_core.profiling.columns import text_buffers

EXACT_DISTINCT = 100_000
TOP_VALUES = 10

_EXACT_BYTES = 64 * 2**20
_RUN_BYTES = 16 * 2**20
_BUCKETS = 2**16
_FREQUENT_SHARE = 1 / 1000
# By a text's length, what fills the rest of eight bytes. UTF-8 never has the byte FF.
_PADDING = np.array([2**64 - 256**length for length in range(9)], np.uint64)

Pieces = Callable[[], Iterable[pa.Array]]


@dataclass(frozen=True)
class Counts:
    """Value counts, in order of first appearance."""

    values: pa.Array
    counts: NDArray[np.int64]

    def top(self) -> "Counts":
        rows = (-self.counts).argsort(kind="stable")[:TOP_VALUES]
        return Counts(self.values.take(rows), self.counts[rows])

    def where(self, is_kept: NDArray[np.bool_]) -> "Counts":
        return Counts(self.values.filter(is_kept), self.counts[is_kept])


@dataclass(frozen=True)
class Sketch:
    distinct: int
    is_estimate: bool
    # The values that make up a thousandth of the column or more, with exact counts.
    frequent: Counts


def count_values(pieces: Iterable[pa.Array]) -> Counts | None:
    """Exact value counts, or None as soon as there are too many distinct values to hold."""
    counted = _NOTHING
    for counted in _running_counts(pieces):
        if len(counted.values) > EXACT_DISTINCT or counted.values.get_total_buffer_size() > _EXACT_BYTES:
            return None
    return counted


def is_short(rows: int) -> bool:
    """Whether a column is sure to be counted exactly, and gains from being counted with others."""
    return rows <= EXACT_DISTINCT // 20


def count_each(columns: Sequence[pa.ChunkedArray]) -> tuple[Counts, NDArray[np.intp]]:
    """The exact value counts of short text columns, one after another, and where each column's start."""
    chunks = [chunk for column in columns for chunk in column.chunks]
    encoded = pa.concat_arrays(chunks or [_NOTHING.values]).drop_null().dictionary_encode()
    width = max(len(encoded.dictionary), 1)
    numbers = np.arange(len(columns)).repeat([len(column) - column.null_count for column in columns])
    pairs = _counted([pa.array(numbers * width + encoded.indices.to_numpy())])
    numbers, codes = np.divmod(pairs.values.to_numpy(), width)
    return Counts(encoded.dictionary.take(codes), pairs.counts), numbers.searchsorted(
        np.arange(len(columns) + 1)
    )


def sketch_values(pieces: Pieces) -> Sketch:
    """Estimates the distinct count with a k-minimum-values sketch, and counts the frequent values."""
    smallest, waiting = np.zeros(0, np.uint64), []
    buckets = np.zeros(_BUCKETS, np.int64)
    for piece in pieces():
        hashes = _hashes(piece)
        buckets += np.bincount(hashes.astype(np.uint16), minlength=_BUCKETS)
        waiting.append(hashes[hashes < smallest[-1]] if len(smallest) > EXACT_DISTINCT else hashes)
        if sum(map(len, waiting)) > EXACT_DISTINCT:
            smallest, waiting = _smallest(smallest, waiting), []
    smallest = _smallest(smallest, waiting)
    frequent = _frequent(pieces, buckets)
    if len(smallest) <= EXACT_DISTINCT:
        return Sketch(len(smallest), False, frequent)
    estimate = max(EXACT_DISTINCT * 2**64 // int(smallest[-1]), EXACT_DISTINCT + 1)
    return Sketch(min(estimate, int(buckets.sum())), True, frequent)


_NOTHING = Counts(pa.array([], pa.string()), np.zeros(0, np.int64))


def _running_counts(pieces: Iterable[pa.Array]) -> Iterator[Counts]:
    counted = None
    for run in _growing_runs(pieces):
        # Coming first, the known values keep their places.
        found = _counted([counted.values, *run] if counted else run)
        if counted:
            found.counts[: len(counted.counts)] += counted.counts - 1
        counted = found
        yield counted


def _counted(arrays: list[pa.Array]) -> Counts:
    words = _as_words(arrays)
    found = pa.chunked_array(words or arrays).value_counts()
    return Counts(_as_texts(found.field(0)) if words else found.field(0), found.field(1).to_numpy().copy())


def _as_words(arrays: list[pa.Array]) -> list[pa.Array] | None:
    """Texts of up to eight bytes as integers, which Arrow counts twice as fast. None if any is longer."""
    if arrays[0].type != pa.string():
        return None
    words = []
    for texts in arrays:
        offsets, data = text_buffers(texts)
        lengths = offsets[1:] - offsets[:-1]
        if lengths.max(initial=0) > 8:
            return None
        at_each_byte = np.ndarray(len(data) + 1, "<u8", np.pad(data, (0, 8)), strides=(1,))
        words.append(pa.array(at_each_byte[offsets[:-1]] | _PADDING.take(lengths)))
    return words


def _as_texts(words: pa.Array) -> pa.StringArray:
    data = words.to_numpy().view(np.uint8)
    is_text = data != 0xFF
    offsets = np.append(0, is_text.cumsum()[7::8]).astype(np.int32)
    return pa.StringArray.from_buffers(len(words), pa.py_buffer(offsets), pa.py_buffer(data[is_text]))


def _hashes(piece: pa.Array) -> NDArray[np.uint64]:
    import polars as pl  # Slow to load, and most columns are counted exactly.

    return pl.Series(piece).hash(seed=0).to_numpy()


def _growing_runs(pieces: Iterable[pa.Array]) -> Iterator[list[pa.Array]]:
    """Groups pieces into runs that double in length, since each run hashes the known values again."""
    run: list[pa.Array] = []
    done = 0
    for piece in pieces:
        run.append(piece)
        if len(run) >= done or sum(one.nbytes for one in run) > _RUN_BYTES:
            yield run
            run, done = [], done + len(run)
    if run:
        yield run


def _frequent(pieces: Pieces, buckets: NDArray[np.int64]) -> Counts:
    """Counts the frequent values, looking only in the hash buckets that are large enough to hold one."""
    least = max(buckets.sum() * _FREQUENT_SHARE, 2)
    is_full, counted = buckets >= least, _NOTHING
    if is_full.any():
        suspects = (piece.filter(is_full.take(_hashes(piece).astype(np.uint16))) for piece in pieces())
        (counted,) = deque(_running_counts(suspects), maxlen=1)
    return counted.where(counted.counts >= least)


def _smallest(known: NDArray[np.uint64], more: list[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    # The stable sort only merges parts that are in order already.
    ordered = np.sort(np.concatenate([known, *map(np.sort, more)]), kind="stable")
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]][:EXACT_DISTINCT]])
