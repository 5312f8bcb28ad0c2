"""A file's first rows, with how it was read."""

from collections.abc import Sequence

import pyarrow as pa
import streamlit as st

from dls_core.formats.findings import described
from dls_core.formats.preview import Preview
from dls_core.profiling.statistics.native_field import native_text
from dls_core.ui.text import as_markdown
from dls_core.wording import counted

_MOST_LEVELS = 8
_ROW_HEIGHT = 28
_LINK = "dls:timeline"


def draw_preview(preview: Preview, *, warns: bool = True) -> None:
    for doubt in preview.doubts if warns else ():
        st.warning(f"**It would be held.** {as_markdown(doubt.message)}", icon=":material/pan_tool:")
    for level in preview.levels[:_MOST_LEVELS]:
        name = f"{level.path}: " if len(preview.levels) > 1 else ""
        first = f", of which the first {len(level.rows):,}" if 0 < len(level.rows) < level.records else ""
        st.caption(as_markdown(f"{name}{counted(level.records, 'row')}{first}"))
        draw_values(level.rows, f"The first rows of {level.path}")
    if (more := len(preview.levels) - _MOST_LEVELS) > 0:
        st.caption(f"And {counted(more, 'more level')}.")
    left_out = [f"left out: {part.place} ({part.reason})" for part in preview.left_out]
    st.caption(as_markdown(" · ".join([*described(preview.decisions), *left_out])))


def draw_values(
    rows: pa.Table, description: str, rows_in_view: int = 5, timelines: Sequence[str | None] | None = None
) -> None:
    """Draws rows as text, since a browser would round long numbers and shift timestamps to its own zone.

    `timelines` holds the URL of each row's file.
    """
    texts = pa.table({name: native_text(rows[name]) for name in rows.column_names})
    if timelines:
        texts = texts.add_column(0, _LINK, pa.array(timelines, pa.string()))
    link = st.column_config.LinkColumn("File", display_text="Timeline", pinned=True)
    height = _ROW_HEIGHT * min(len(rows), rows_in_view) + 38
    st.dataframe(
        texts,
        hide_index=True,
        placeholder="",
        row_height=_ROW_HEIGHT,
        height=height,
        column_config={_LINK: link},
        alt=description,
    )
