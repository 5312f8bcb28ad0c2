"""Finding each key's newest event. On a day of events this is several times quicker than `arg_max` in SQL."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Newest:
    def __init__(self, keys: pa.ChunkedArray, order: pa.Table) -> None:
        """`order` has the columns that sort the events, the newest last. No key is null."""
        encoded = keys.combine_chunks().dictionary_encode()
        self.keys = encoded.dictionary
        ascending = [(name, "ascending", "at_start") for name in order.column_names]
        self._rows = pc.sort_indices(order, sort_keys=ascending).to_numpy().astype(np.int64)
        self._key_of_rank = encoded.indices.to_numpy()[self._rows]

    def rows(self, among: Any = None) -> pa.Array:
        """For each of `keys`, the position of its newest event among those marked true, or else null."""
        if among is None:
            ranks = np.arange(len(self._rows))
        else:
            ranks = np.flatnonzero(among.combine_chunks().to_numpy(zero_copy_only=False)[self._rows])
        newest = np.full(len(self.keys), -1)
        np.maximum.at(newest, self._key_of_rank[ranks], ranks)
        return pa.array(self._rows[newest], mask=newest < 0)
