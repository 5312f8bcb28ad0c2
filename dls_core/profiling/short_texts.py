"""Texts of up to seven bytes as integers, which Arrow counts several times as fast."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dls_core.profiling.columns import text_buffers

_MOST_BYTES = 7
_MASKS = np.array([256**length - 1 for length in range(_MOST_BYTES + 1)], "<u8")


def packed(texts: pa.StringArray) -> NDArray[np.uint64] | None:
    """A text's bytes, and its length in the eighth. None if any is too long."""
    offsets, data = text_buffers(texts)
    if len(data) > _MOST_BYTES * len(texts):
        return None
    lengths = offsets[1:] - offsets[:-1]
    if lengths.max(initial=0) > _MOST_BYTES:
        return None
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    # The eight bytes from every position.
    words: NDArray[np.uint64] = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))
    keys = words[offsets[:-1]] & _MASKS.take(lengths)
    keys.view(np.uint8)[_MOST_BYTES::8] = lengths
    return keys


def unpacked(keys: NDArray[np.uint64]) -> pa.StringArray:
    rows = keys.view(np.uint8).reshape(-1, 8)
    lengths = rows[:, _MOST_BYTES]
    offsets = np.zeros(len(keys) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    data = rows[np.arange(8) < lengths[:, None]]
    return pa.Array.from_buffers(pa.string(), len(keys), [None, pa.py_buffer(offsets), pa.py_buffer(data)])
