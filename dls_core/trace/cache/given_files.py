"""Telling when a day's extract has left out a file that is asked for now."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# Sorted hashes of file keys.
_Numbers = NDArray[np.uint64]
_NONE = np.empty(0, np.uint64)


class GivenFiles:
    """The files whose rows an extract must have, from a table with `file_key` and `file_number`."""

    def __init__(self, files: pa.Table) -> None:
        self.keys = files["file_key"]
        self.numbers = np.sort(files["file_number"].to_numpy())
        self._without: dict[int, tuple[_Numbers, _Numbers]] = {}

    def without(self, others: _Numbers) -> _Numbers:
        # Most days ask with the same array. It is kept, so that no other takes its id.
        if id(others) not in self._without:
            self._without[id(others)] = others, self.numbers[~_are_in(self.numbers, others)]
        return self._without[id(others)][1]


class LeftOut:
    """The files of which a day's extract may lack rows."""

    def __init__(self, numbers: _Numbers = _NONE) -> None:
        self._numbers, self._others = numbers, _NONE

    def plus(self, numbers: pa.ChunkedArray) -> "LeftOut":
        added = np.sort(numbers.drop_null().to_numpy())
        added = np.concatenate([added[:1], added[1:][added[1:] != added[:-1]]])
        return LeftOut(np.sort(np.concatenate([self._numbers, added]), kind="stable"))

    def has_any(self, given: GivenFiles) -> bool:
        """A rerun searches only for the files that were not given the last time."""
        if not self._numbers.size:
            return False
        if (new := given.without(self._others)).size and _are_in(new, self._numbers).any():
            return True
        self._others = given.numbers
        return False


def _are_in(numbers: _Numbers, others: _Numbers) -> NDArray[np.bool_]:
    if not others.size:
        return np.zeros(numbers.size, np.bool_)
    return np.equal(others.take(others.searchsorted(numbers), mode="clip"), numbers)
