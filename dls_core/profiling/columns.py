"""Reads a column in pieces of bounded size, as often as needed, and several columns side by side."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dls_core.formats.levels.level import Origin

Chunks = Callable[[], Iterable[pa.ChunkedArray]]

PIECE_ROWS = 131_072
_PIECE_BYTES = 16 * 2**20
# Below this, threads only wait for each other. Each holds a column's pieces, so there are few.
_THREADED_ROWS = 20_000
_MOST_THREADS = 4

Column = TypeVar("Column")
Result = TypeVar("Result")


def map_columns(work: Callable[[Column], Result], columns: Iterable[Column], rows: int) -> list[Result]:
    """Does `work` for each column, on several cores if they have enough rows."""
    if rows <= _THREADED_ROWS:
        return list(map(work, columns))
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as threads:
        return list(threads.map(work, columns))


def pieces(chunks: Iterable[pa.ChunkedArray]) -> Iterator[pa.Array]:
    """Regroups a column's non-null values into arrays that are bounded in rows and bytes."""
    held: list[pa.Array] = []
    rows = size = 0
    for chunk in chunks:
        for array in chunk.chunks:
            for start in range(0, len(array), PIECE_ROWS):
                part = array if len(array) <= PIECE_ROWS else array.slice(start, PIECE_ROWS)
                if part.null_count == len(part):
                    continue
                size += held[-1].nbytes if held else 0
                if held and (rows + len(part) > PIECE_ROWS or size > _PIECE_BYTES):
                    yield _joined(held)
                    held, rows, size = [], 0, 0
                held.append(part.drop_null() if part.null_count else part)
                rows += len(part)
    if held:
        yield _joined(held)


def _joined(arrays: list[pa.Array]) -> pa.Array:
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(arrays)


def text_buffers(values: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """A string array's offsets, counted from 0, and its bytes."""
    _, offset_buffer, data = values.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(values) + 1, 4 * values.offset)
    return offsets - offsets[0], np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]


def filled(values: pa.StringArray, origin: Origin) -> NDArray[np.bool_] | None:
    """A mask of the values that are not all whitespace, or None if no value counts as blank."""
    if origin is not Origin.TEXT:
        return None
    is_blank = pc.utf8_is_space(values)
    return ~is_blank.to_numpy(zero_copy_only=False) if is_blank.true_count else None


def filled_pieces(chunks: Chunks, origin: Origin) -> Iterator[pa.StringArray]:
    for piece in pieces(chunks()):
        is_filled = filled(piece, origin)
        if is_filled is None:
            yield piece
        elif is_filled.any():
            yield piece.filter(is_filled)
