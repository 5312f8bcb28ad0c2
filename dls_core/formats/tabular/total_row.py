"""Tells a total or a trailer under a table from its last records."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.tabular.cell_kinds import are_values, is_value, is_word, kinds_of

_WORD = (
    r"\W*((grand |sub-?)?tota+l(s|e|t|es)?|sum(ma?|me|a)?|gesamt(summe)?|i ?alt|yhteensä|razem|celkem"
    r"|итого|всего|合计|总计|合計)\b"
)
_STARTS_LIKE_LABEL = re.compile(_WORD + ".{0,30}", re.IGNORECASE)
# "Total SE" and "Summa Equity" are names.
_LABEL = re.compile(_WORD + r"(\W*|.{0,30}:| \(.{0,30}\))", re.IGNORECASE)
_ONLY_A_LABEL = re.compile(r"(grand |sub-?)total.*|.*:", re.IGNORECASE)
_TRAILER = re.compile(
    r"\W*(trailer|trlr?|footer|eof|end of (the )?(file|report|data|export)|(row|record) ?count)(\W.*)?"
    r"|(generated|exported|printed|created) (by|on|at)\b.*|source: .*",
    re.IGNORECASE,
)
# These are also codes and names, so they need the number of records beside them.
_COUNT_LABEL = re.compile(r"(t|tr|tlr|z|end|count|rows|records|9{2,})\W*", re.IGNORECASE)
# Excel writes "North Total".
_SUBTOTAL = r"(?i)^\W*sub[- ]?total\b|\S total:?\s*$"
_DECORATION = "[\\s\u00a0\u202f'’$€£]"
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)$"

# By field name, the filled cells of one row.
Cells = Mapping[str, str]


class Verdict(IntEnum):
    DATA = 0
    DOUBTFUL = 1
    TOTAL = 2


@dataclass(frozen=True)
class Above:
    """The records above a row."""

    records: int
    # By field name, the cells of the nearest few; and all the values, which cost a pass over the column.
    nearest: Callable[[str], Sequence[str]]
    column: Callable[[str], Iterable[pa.ChunkedArray]]


def judge(row: Cells, names: Sequence[str], above: Above) -> Verdict:
    if not row:
        return Verdict.DATA
    (name, label), *rest = row.items()
    figures = {field: cell for field, cell in rest if re.search(r"\d", cell)}
    nearest = above.nearest(name)
    is_misplaced = is_word(label) and are_values(kinds_of(nearest))

    def has_gaps() -> bool:
        return any(field not in row and all(above.nearest(field) or [""]) for field in names)

    if _STARTS_LIKE_LABEL.fullmatch(label):
        is_label = bool(_LABEL.fullmatch(label))
        verdict = _by_sums(figures, above)
        if verdict is Verdict.TOTAL and is_label and len(figures) == len(rest):
            return verdict
        has_other_totals = any(cell != label and _LABEL.fullmatch(cell) for cell in nearest)
        is_odd = is_misplaced or (
            is_label and (_ONLY_A_LABEL.fullmatch(label) or has_other_totals or has_gaps())
        )
        return Verdict.DOUBTFUL if verdict or is_odd else Verdict.DATA
    if label in nearest:
        return Verdict.DATA
    # The count may include the header and the trailer.
    counts = {above.records + extra for extra in range(3)}
    has_count = any(cell.isdecimal() and len(cell) < 20 and int(cell) in counts for cell in figures.values())
    if _TRAILER.fullmatch(label):
        is_doubtful = is_misplaced or has_count or not rest or has_gaps()
    elif _COUNT_LABEL.fullmatch(label):
        is_doubtful = is_misplaced or (has_count and (len(set(nearest)) == 1 or has_gaps()))
    elif is_misplaced:
        is_doubtful = has_gaps() or _by_sums(figures, above) is Verdict.TOTAL
    else:
        is_unlabelled = name != names[0] and all(map(is_value, row.values())) and has_gaps()
        is_doubtful = is_unlabelled and _by_sums(row, above) is Verdict.TOTAL
    return Verdict.DOUBTFUL if is_doubtful else Verdict.DATA


def has_subtotals(labels: Iterable[pa.ChunkedArray]) -> bool:
    return any(pc.any(pc.match_substring_regex(chunk, _SUBTOTAL)).as_py() for chunk in labels)


def _by_sums(figures: Cells, above: Above) -> Verdict:
    """Judges a row by whether its numbers are column sums. Zero is no evidence, and one addend is weak."""
    sums = repeats = near = others = 0
    for name, cell in figures.items():
        readings = [one for mark in ".," if (one := _Figure.read(cell, above.column(name), mark))]
        if exact := [one for one in readings if one.is_about(one.total)]:
            addends = max(one.addends for one in exact) if exact[0].stated else 0
            sums, repeats = sums + (addends > 1), repeats + (addends == 1)
        elif readings and not any(one.is_about(one.total / one.count) for one in readings):
            others += 1
            # Rounded rows miss their total by a little.
            near += any(
                one.addends > 1 and math.isclose(one.stated, one.total, rel_tol=0.01) for one in readings
            )
    if sums > 1 or (not others and (sums or repeats > 1)):
        return Verdict.TOTAL
    return Verdict.DOUBTFUL if sums or repeats or near else Verdict.DATA


@dataclass(frozen=True)
class _Figure:
    """A cell's number and the sum of the column above it, read with one decimal mark."""

    stated: float
    rounding: float
    total: float
    count: int
    # The numbers that are not zero.
    addends: int

    @classmethod
    def read(cls, cell: str, column: Iterable[pa.ChunkedArray], mark: str) -> "_Figure | None":
        stated = _numbers(pa.array([cell]), mark)
        if not len(stated):
            return None
        sums, count, addends = [], 0, 0
        for chunk in column:
            numbers = _numbers(chunk, mark)
            sums.append(pc.sum(numbers, min_count=0).as_py())
            count += len(numbers)
            addends += pc.sum(pc.not_equal(numbers, 0), min_count=0).as_py()
        rounding = 0.5 * 0.1 ** len(cell.partition(mark)[2]) if mark in cell else 0
        return cls(stated[0].as_py(), rounding, math.fsum(sums), count, addends) if count else None

    def is_about(self, number: float) -> bool:
        return math.isclose(self.stated, number, abs_tol=self.rounding)


def _numbers(cells: pa.Array | pa.ChunkedArray, mark: str) -> pa.Array | pa.ChunkedArray:
    """The cells that are numbers under this decimal mark."""
    grouping = "," if mark == "." else r"\."
    ungrouped = pc.replace_substring_regex(cells, rf"{grouping}([0-9]{{3}})", r"\1")
    bare = pc.replace_substring_regex(ungrouped, _DECORATION, "")
    plain = pc.replace_substring(bare, mark, ".")
    return plain.filter(pc.match_substring_regex(plain, _NUMBER)).cast(pa.float64())
