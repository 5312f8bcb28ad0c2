"""Texts of up to seven bytes as integers, which Arrow counts several times as fast."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dls_core.profiling.columns import text_buffers

_MOST_BYTES = 7
# Byte masks, indexed by the number of bytes that each keeps.
MASKS = np.array([256**length - 1 for length in range(9)], "<u8")


def packed(texts: pa.StringArray) -> NDArray[np.uint64] | None:
    """Packs each text into an integer, with its length in the eighth byte. None if any is too long."""
    offsets, data = text_buffers(texts)
    if len(data) > _MOST_BYTES * len(texts):
        return None
    lengths = offsets[1:] - offsets[:-1]
    if lengths.max(initial=0) > _MOST_BYTES:
        return None
    keys = words_of(data)[offsets[:-1]] & MASKS.take(lengths)
    keys.view(np.uint8)[_MOST_BYTES::8] = lengths
    return keys


def words_of(data: NDArray[np.uint8], beyond: int = 0) -> NDArray[np.uint64]:
    """The eight bytes from every position, up to `beyond` positions past the end."""
    padded = np.concatenate([data, np.zeros(beyond + 8, np.uint8)])
    return np.ndarray(len(data) + beyond + 1, "<u8", padded, strides=(1,))


def unpacked(keys: NDArray[np.uint64]) -> pa.StringArray:
    rows = keys.view(np.uint8).reshape(-1, 8)
    lengths = rows[:, _MOST_BYTES]
    offsets = np.zeros(len(keys) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    data = rows[np.arange(8) < lengths[:, None]]
    return pa.Array.from_buffers(pa.string(), len(keys), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
