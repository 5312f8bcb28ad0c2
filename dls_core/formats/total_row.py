"""Tells a total under a table from its last record."""

import math
import re
from collections.abc import Callable, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

_WORD = (
    r"\W*((grand |sub-?)?tota+l(s|e|t|es)?|sum(ma?|me|a)?|gesamt(summe)?|i ?alt|yhteensä|razem|celkem"
    r"|итого|всего|合计|总计|合計)\b"
)
_STARTS_LIKE_LABEL = re.compile(_WORD + ".{0,30}", re.IGNORECASE)
# "Total SE" and "Summa Equity" are names.
_LABEL = re.compile(_WORD + r"(\W*|.{0,30}:| \(.{0,30}\))", re.IGNORECASE)
_DECORATION = "[\\s\u00a0\u202f'’$€£]"
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)$"

# By field name, the filled cells of one row.
Cells = Mapping[str, str]


def looks_like_total(row: Cells) -> bool:
    return bool(_STARTS_LIKE_LABEL.fullmatch(next(iter(row.values()), "")))


def is_total(row: Cells, above: Callable[[str], Iterable[pa.ChunkedArray]]) -> bool:
    """A label and then only numbers, of which one is the sum of its column. Others may be averages."""
    (_, label), *figures = row.items()
    if not _LABEL.fullmatch(label) or not all(re.search(r"\d", cell) for _, cell in figures):
        return False
    return any(_is_sum(cell, above(name), mark) for name, cell in figures for mark in ".,")


def _is_sum(cell: str, column: Iterable[pa.ChunkedArray], mark: str) -> bool:
    stated = _numbers(pa.array([cell]), mark)
    if not len(stated):
        return False
    added = math.fsum(pc.sum(_numbers(chunk, mark), min_count=0).as_py() for chunk in column)
    rounding = 0.5 * 0.1 ** len(cell.partition(mark)[2]) if mark in cell else 0
    return math.isclose(stated[0].as_py(), added, abs_tol=rounding)


def _numbers(cells: pa.Array | pa.ChunkedArray, mark: str) -> pa.Array | pa.ChunkedArray:
    """The cells that are numbers under this decimal mark."""
    grouping = "," if mark == "." else r"\."
    ungrouped = pc.replace_substring_regex(cells, rf"{grouping}([0-9]{{3}})", r"\1")
    bare = pc.replace_substring_regex(ungrouped, _DECORATION, "")
    plain = pc.replace_substring(bare, mark, ".")
    return plain.filter(pc.match_substring_regex(plain, _NUMBER)).cast(pa.float64())
