"""Choosing the part of a table to check, and previewing what a partition expression resolves to."""

from datetime import datetime

import streamlit as st

from dls_core.errors import InvalidInput
from dls_core.quality.monitors.monitor import DELIVERY, WHOLE_TABLE
from dls_core.quality.monitors.ranges import resolve_range
from dls_core.ui.quality.quality_table import QualityTable
from dls_core.ui.text import as_markdown, wall_clock

_PARTITION = "partition"
_KINDS = {DELIVERY: "The delivery", WHOLE_TABLE: "The whole table", _PARTITION: "A partition"}


def draw_range(table: QualityTable, start: str, at: datetime, key: str) -> str:
    """Draws the range picker and returns the range, or "" while the partition expression is empty."""
    is_expression = start not in (DELIVERY, WHOLE_TABLE)
    with st.container(gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            kind = st.segmented_control(
                "Range",
                [kind for kind in _KINDS if kind in (start, WHOLE_TABLE, _PARTITION) or not table.connection],
                default=_PARTITION if is_expression else start,
                format_func=_KINDS.__getitem__,
                required=True,
                help="The delivery is the file being published, or else the newest published file.",
                key=f"{key}_range",
            )
            if kind != _PARTITION:
                return kind
            expression = st.text_input(
                "Partition expression",
                start if is_expression else "",
                placeholder="dt=$[yyyymmdd-1]/hour=$[hh24]",
                key=f"{key}_expression",
            ).strip()
        if expression:
            st.caption(_resolved(table, expression, at))
    return expression


def _resolved(table: QualityTable, expression: str, at: datetime) -> str:
    tz = table.visit.tz
    try:
        return f"At {wall_clock(at, tz)} this is **{as_markdown(resolve_range(expression, at, tz))}**"
    except InvalidInput as error:
        return f":red[{as_markdown(error)}]"
