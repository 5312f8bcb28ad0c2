"""Uniform 64-bit hashes of values. Numbers and most texts avoid polars, which is slow to import."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dls_core.profiling.columns import text_buffers
from dls_core.profiling.statistics.short_texts import MASKS, words_of

Hashes = NDArray[np.uint64]

# Each eight bytes are a pass over the whole piece.
_LONGEST_BYTES = 64
# Few enough that all passes stay in the CPU cache.
_CACHED_ROWS = 32_768
_ODD = 0x9E3779B97F4A7C15


def hashes_of(piece: pa.Array) -> Hashes:
    """Hashes an array without nulls. A value has the same hash in any array."""
    starts = range(0, len(piece) or 1, _CACHED_ROWS)
    return np.concatenate([_hashes(piece.slice(start, _CACHED_ROWS)) for start in starts])


def _hashes(piece: pa.Array) -> Hashes:
    if piece.type == pa.string():
        return _mixed(_mixed(_of_texts(piece)))
    if pa.types.is_integer(piece.type) or pa.types.is_floating(piece.type):
        numbers = piece.to_numpy()
        return _mixed(_mixed(numbers.view(f"u{numbers.itemsize}").astype(np.uint64)))
    return _mixed(_by_polars(piece).copy())


def _of_texts(texts: pa.StringArray) -> Hashes:
    offsets, data = text_buffers(texts)
    starts, lengths = offsets[:-1].astype(np.intp), offsets[1:] - offsets[:-1]
    is_long, hashes = lengths > _LONGEST_BYTES, lengths.astype(np.uint64) * np.uint64(_ODD)
    words = words_of(data, _LONGEST_BYTES)
    for at in range(0, lengths.max(initial=0, where=~is_long), 8):
        word = words[at:][starts]
        if lengths.min() < at + 8:
            word &= MASKS.take(lengths - at, mode="clip")
        # Past the end of a text the word is 0, and adds nothing.
        word *= np.uint64(pow(_ODD, at + 1, 2**64))
        hashes += _mixed(word)
    if is_long.any():
        hashes[is_long] = _by_polars(texts.filter(is_long))
    return hashes


def _by_polars(piece: pa.Array) -> Hashes:
    import polars as pl

    return pl.Series(piece).hash(seed=0).to_numpy()


def _mixed(hashes: Hashes) -> Hashes:
    """Mixes the bits of the hashes in place. Different inputs stay different."""
    hashes ^= hashes >> 32
    hashes *= np.uint64(_ODD)
    hashes ^= hashes >> 29
    return hashes
