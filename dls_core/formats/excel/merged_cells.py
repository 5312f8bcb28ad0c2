"""Merged cells: a header of several rows becomes one row of names, and a value fills its range."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dls_core.formats.excel.markup import Merge
from dls_core.formats.tabular.cell_kinds import Row, filled, is_value
from dls_core.formats.tabular.flat_table import filled_rows
from dls_core.formats.tabular.headers import Header
from dls_core.formats.tabular.total_row import Above, judge

_MOST_HEADER_ROWS = 4
_ROWS_COMPARED = 24


@dataclass(frozen=True)
class StackedHeader:
    """Rows that may together name the columns, as `2025` above `qty` names `2025 qty`."""

    rows: range
    names: tuple[str, ...]
    # Whether the layout says so, without the help of known names.
    is_evident: bool


def within(merges: Sequence[Merge], rows: range, columns: range) -> list[Merge]:
    """The merged ranges that start in an area of the sheet, clipped to it and relative to its corner."""
    return [
        Merge(_cut(merge.rows, rows), _cut(merge.columns, columns))
        for merge in merges
        if merge.rows and merge.columns and merge.rows[0] in rows and merge.columns[0] in columns
    ]


def stacked_headers(rows: Sequence[Row], merges: Sequence[Merge]) -> Iterator[StackedHeader]:
    by_row = defaultdict(list)
    for merge in merges:
        if rows[merge.rows[0]][merge.columns[0]].strip():
            by_row[merge.rows[0]].append(merge)
    for top in range(len(rows) - 1):
        stop = max([top + 2, *(merge.rows.stop for merge in by_row[top])])
        if stop - top > _MOST_HEADER_ROWS or not filled(rows[top]) or not filled(rows[stop - 1]):
            continue
        tiers = [_spread(rows[index], rows[stop - 1], by_row[index]) for index in range(top, stop - 1)]
        parts = zip(*tiers, map(str.strip, rows[stop - 1]), strict=True)
        names = tuple(" ".join(filter(None, column)) for column in parts)
        is_evident = _is_evident(rows[top], rows[stop - 1], by_row[top], rows[stop : stop + 3])
        yield StackedHeader(range(top, stop), names, is_evident)


def fill_merges(columns: list[pa.Array], merges: Sequence[Merge], header: Header) -> list[pa.Array]:
    """Gives each empty cell of a merged range its value. Makes no new row, and no new column."""
    if not merges:
        return columns
    height = len(columns[0])
    is_filled = np.array([column.is_valid().to_numpy(zero_copy_only=False) for column in columns])
    values_in_row = is_filled.sum(axis=0)
    trailer = _trailer_row(columns, header)
    # By column, where each of its cells is found among all the columns laid end to end.
    sources: dict[int, NDArray[np.intp]] = {}
    for merge in merges:
        top, left = merge.rows[0], merge.columns[0]
        rows = slice(top, merge.rows.stop)
        # A heading, a footnote or a total's label is merged across columns for its looks.
        is_label = top == trailer or values_in_row[rows].sum() == 1
        if is_label or not is_filled[left, top]:
            continue
        for index in merge.columns:
            if index == left or header.names[index] not in header.unnamed:
                if index not in sources:
                    sources[index] = np.arange(index * height, (index + 1) * height)
                sources[index][rows][~is_filled[index, rows] & (values_in_row[rows] > 0)] = (
                    left * height + top
                )
    cells = pa.concat_arrays(columns)
    return [cells.take(sources[index]) if index in sources else one for index, one in enumerate(columns)]


def _trailer_row(columns: list[pa.Array], header: Header) -> int | None:
    """The last row, if it may be a total or a trailer."""
    rows = pc.indices_nonzero(filled_rows(columns))
    if not len(rows):
        return None
    last, by_name = rows[-1].as_py(), dict(zip(header.names, columns, strict=True))
    texts = {
        name: [(cell or "").strip() for cell in column.take(rows[-_ROWS_COMPARED:]).to_pylist()]
        for name, column in by_name.items()
    }
    above = Above(len(rows) - 1, lambda name: texts[name][:-1], lambda name: [by_name[name][:last]])
    row = {name: cells[-1] for name, cells in texts.items() if cells[-1]}
    # The gaps in the row are the merged cells', and no sign of a trailer.
    return last if judge(row, list(row), above) else None


def _spread(upper: Row, lowest: Row, merges: Sequence[Merge]) -> list[str]:
    """Repeats each group name over its merged range or, without merges, up to the next group name."""
    names = [cell.strip() for cell in upper]
    for merge in merges:
        for index in merge.columns:
            names[index] = names[merge.columns[0]]
    if not merges:
        for before, index in pairwise(range(len(names))):
            if not names[index] and lowest[before].strip() and lowest[index].strip():
                names[index] = names[before]
    return names


def _is_evident(upper: Row, lower: Row, merges: Sequence[Merge], below: Sequence[Row]) -> bool:
    if filled(upper) > 1 and any(len(merge.rows) > 1 for merge in merges):
        return True
    if any(map(is_value, lower)):
        return False
    pairs = zip(_spread(upper, lower, merges), lower, strict=True)
    widths = Counter(above for above, under in pairs if above and under.strip())
    groups = sum(1 for width in widths.values() if width > 1)
    if groups > 1 and merges and _repeats(lower):
        return True
    # Otherwise the lower row may be data, unless it has words above numbers.
    if not any(
        name.strip() and is_value(cell) for row in below for name, cell in zip(lower, row, strict=True)
    ):
        return False
    if not merges:
        return groups > 1 and _repeats(lower)
    # A name with nothing under it tells a lone group from a title.
    has_stub = any(above.strip() and not under.strip() for above, under in zip(upper, lower, strict=True))
    return groups > 1 or (groups == 1 and has_stub and filled(upper) > 1)


def _repeats(row: Row) -> bool:
    return len({cell.strip().casefold() for cell in row} - {""}) < filled(row)


def _cut(span: range, to: range) -> range:
    return range(span.start - to.start, min(span.stop, to.stop) - to.start)
