"""A table that sends the browser one page of rows, shows the total count and can export every row."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import Any, Literal, TypeVar

import pyarrow as pa
import streamlit as st

from dls_core.ui.table_export import export_button
from dls_core.ui.text import wall_clock
from dls_core.ui.widgets import page_offset, pager
from dls_core.wording import counted

Item = TypeVar("Item")

_LARGEST_EXACT_IN_A_BROWSER = 2**53
# In pixels. A text that is wider still opens with a double click.
_LETTER_WIDTH, _CELL_PADDING, _WIDEST = 6.2, 24, 460
# The grid wraps text only in rows that are higher than 4 rem.
_WRAPPING_ROW_HEIGHT = 62
_TINT = "background-color: rgba(217, 83, 79, 0.14)"


@dataclass(frozen=True)
class Rows:
    total: int
    # Takes an offset and a limit. The export calls it from another thread, so it must not use Streamlit.
    fetch: Callable[[int, int], pa.Table]
    # Yields all the rows in batches, for a table that may be too large to fetch at once.
    parts: Callable[[], Iterable[pa.Table]] | None = None

    @classmethod
    def of(cls, table: pa.Table) -> "Rows":
        return cls(table.num_rows, table.slice)

    @classmethod
    def listing(cls, items: Sequence[Item], row: Callable[[Item], Mapping[str, object]]) -> "Rows":
        """Returns a row for each item. Like `fetch`, `row` must not use Streamlit."""
        return cls(
            len(items),
            lambda offset, limit: pa.Table.from_pylist([*map(row, items[offset : offset + limit])]),
        )

    def whole(self) -> Iterable[pa.Table]:
        return self.parts() if self.parts else [self.fetch(0, self.total)]


@dataclass
class _Selection:
    keys: set[str] = field(default_factory=set)
    shown: list[str] = field(default_factory=list)
    # Where in the listing each key was last seen.
    positions: dict[str, int] = field(default_factory=dict)
    # A counter in the grid's key. The grid identifies rows by position, so it is replaced when they change.
    grid: int = 0


def paged_table(
    key: str,
    rows: Rows,
    columns: Mapping[str, str],
    *,
    zone: tzinfo,
    noun: str = "row",
    select: Literal["single-row", "multi-row"] | None = None,
    key_column: str = "file_key",
    filters: object = None,
    page_size: int = 50,
    widths: Mapping[str, int] | None = None,
    wrap: bool = False,
    highlight: str | None = None,
    keep_selection: bool = False,
    preselected: Collection[str] = (),
    exported: Mapping[str, str] | None = None,
) -> frozenset[str]:
    """Draws one page of `rows`, and returns the `key_column` values that are selected on any page.

    `columns` gives the heading of each column to show and export. When `filters` changes, the table goes back
    to its first page. Without `keep_selection`, the selection is then reset to `preselected`, and a row that
    leaves the listing is deselected. `highlight` names a boolean column that marks the rows to tint red.
    `wrap` gives each row three lines, for long error messages. `exported` replaces `columns` in the export.
    """
    if st.session_state.get(f"{key}_filters") != filters:
        st.session_state[f"{key}_filters"] = filters
        st.session_state[f"{key}_listing"] = st.session_state.get(f"{key}_listing", 0) + 1
        if not keep_selection:
            clear_selection(key)
            _selection(key).keys = set(preselected)
    is_paged = rows.total > page_size
    page_key = f"{key}_page_{st.session_state.get(f'{key}_listing', 0)}"
    offset = page_offset(rows.total, page_size, page_key)
    page = rows.fetch(offset, page_size)
    selection = _selection(key)
    if selection.keys and not keep_selection:
        _keep_listed(selection, rows, key_column, (offset, page), page_size)

    shown = pa.table({name: _displayed(page[name], zone) for name in columns})
    marked = page[highlight].to_pylist() if highlight else []
    keywords = _selecting(key, select, page[key_column].to_pylist()) if select else {}
    if is_paged:
        keywords = _unsortable(key, keywords)

    with st.container(gap="xsmall", key=f"{key}_table"):
        st.dataframe(
            _tinted(shown, marked) if any(marked) else shown,
            hide_index=True,
            placeholder="",
            row_height=_WRAPPING_ROW_HEIGHT if wrap else None,
            column_config={
                name: _column(heading, shown[name], (widths or {}).get(name), groups_digits=bool(highlight))
                for name, heading in columns.items()
            },
            alt=f"Table of {noun}s",
            **keywords,
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            span = f"{offset + 1:,}–{offset + page.num_rows:,} of " if is_paged else ""
            chosen = f" · {len(selection.keys):,} selected" if selection.keys else ""
            st.caption(f"{span}{counted(rows.total, noun)}{chosen}", width="stretch")
            if selection.keys:
                st.button(
                    "Clear selection", f"{key}_clear", on_click=clear_selection, args=(key,), type="tertiary"
                )
            pager(rows.total, page_size, page_key)
            export_button(key, rows.total, rows.whole, exported or columns, zone)
    return frozenset(selection.keys)


def clear_selection(key: str) -> None:
    st.session_state[f"{key}_selection"] = _Selection(grid=_selection(key).grid + 1)


def _selection(key: str) -> _Selection:
    return st.session_state.setdefault(f"{key}_selection", _Selection())


def _keep_listed(
    selection: _Selection, rows: Rows, key_column: str, shown: tuple[int, pa.Table], page_size: int
) -> None:
    def places() -> Iterator[tuple[int, pa.Table]]:
        """Yields (offset, rows) batches to search for the selected keys, the likeliest first."""
        yield shown
        if shown[1].num_rows == rows.total:
            return
        near = {selection.positions[key] // page_size for key in wanted & selection.positions.keys()}
        for start in (max(number - 1, 0) * page_size for number in near):
            if start < rows.total:
                yield start, rows.fetch(start, 3 * page_size)
        start = 0
        for part in rows.whole():
            yield start, part
            start += part.num_rows

    wanted, found = set(selection.keys), dict[str, int]()
    for start, part in places():
        listed = part[key_column].to_pylist() if part.num_rows else []
        found |= {key: position for position, key in enumerate(listed, start) if key in wanted}
        wanted -= found.keys()
        if not wanted:
            break
    selection.keys, selection.positions = set(found), found


def _selecting(key: str, mode: str, shown: list[str]) -> dict[str, Any]:
    selection = _selection(key)
    if shown != selection.shown:
        selection.shown, selection.grid = shown, selection.grid + 1
    grid_key = f"{key}_grid_{selection.grid}"

    def remember() -> None:
        elsewhere = selection.keys - set(shown) if mode == "multi-row" else set()
        selection.keys = elsewhere | {shown[row] for row in st.session_state[grid_key]["selection"]["rows"]}

    positions = [position for position, row_key in enumerate(shown) if row_key in selection.keys]
    return {
        "key": grid_key,
        "on_select": remember,
        "selection_mode": mode,
        "selection_default": {"selection": {"rows": positions}},
    }


def _unsortable(key: str, selecting: dict[str, Any]) -> dict[str, Any]:
    """Returns grid options that turn off sorting, which would sort only the visible page.

    Selectable columns disable the click on a heading, and the style sheet hides the column menu's entry.
    """
    st.html(Path(__file__).with_suffix(".css"))
    modes = [*filter(None, [selecting.get("selection_mode")]), "single-column"]
    return {"key": f"{key}_grid", "on_select": "rerun", **selecting, "selection_mode": modes}


def _column(heading: str, values: pa.ChunkedArray, width: int | None, *, groups_digits: bool) -> Any:
    if groups_digits and pa.types.is_integer(values.type):
        return st.column_config.NumberColumn(heading, width=width, format="%,d")
    return st.column_config.Column(heading, width=width or _width(heading, values))


def _width(heading: str, column: pa.ChunkedArray) -> int | None:
    """Returns a text column's width in pixels. The grid's automatic width cuts off the longest values."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return None
    letters = max(len(text or "") for text in (heading, *column.to_pylist()))
    return min(round(letters * _LETTER_WIDTH) + _CELL_PADDING, _WIDEST)


def _tinted(shown: pa.Table, marked: list[bool]) -> Any:
    """Returns the rows under a pandas Styler, which takes ten times as long to draw as plain rows."""
    styles = [_TINT if mark else "" for mark in marked]
    frame = shown.to_pandas(integer_object_nulls=True)
    return frame.style.apply(lambda _: styles).format(na_rep="", thousands=",")


def _displayed(column: pa.ChunkedArray, zone: tzinfo) -> pa.ChunkedArray:
    if pa.types.is_timestamp(column.type) and column.type.tz:
        return pa.array(
            [instant and wall_clock(instant, zone) for instant in column.to_pylist()], pa.string()
        )
    too_big = pa.types.is_integer(column.type) and any(
        abs(number or 0) > _LARGEST_EXACT_IN_A_BROWSER for number in column.to_pylist()
    )
    return column.cast(pa.string()) if too_big or pa.types.is_decimal(column.type) else column
