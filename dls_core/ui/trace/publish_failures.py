"""The failed publishes, one group for each cause, with its files and their fix."""

import hashlib
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import streamlit as st

from dls_core.actions.file_actions.recover import RECOVER
from dls_core.actions.file_actions.restart import RESTART
from dls_core.actions.file_actions.skip import SKIP
from dls_core.publishing.failures import ErrorType
from dls_core.trace.causes import cause_words
from dls_core.trace.file_states import file_states
from dls_core.trace.publishes import (
    FailureGroup,
    PublishFilters,
    failure_groups,
    operation_files,
    operation_rows,
    without_superseded,
)
from dls_core.trace.window import Window
from dls_core.ui.navigation import link_to, without_filters
from dls_core.ui.owners import draw_ownership_of
from dls_core.ui.paged_table import Rows, paged_table
from dls_core.ui.rebuilds import rebuild_button
from dls_core.ui.text import as_markdown, first_few
from dls_core.ui.trace.publish_fixes import (
    draw_blocked,
    draw_newest_hold,
    draw_obstacles,
    fix_button,
    load_buttons,
)
from dls_core.ui.trace.publish_rows import files_of, known_columns, shown_files, shown_operations
from dls_core.ui.visit import Visit
from dls_core.ui.widgets import pager
from dls_core.wording import counted

_GROUPS_ON_A_PAGE = 8
_SOURCEFILES_NAMED = 3
_SOURCEFILES_LINKED = 100
_FIXED_BY_A_REBUILD = (ErrorType.REBUILD_FAILED, ErrorType.MISSING_DATA_FILE)
_COLUMNS = {
    "started_at": "Started",
    "name": "File name",
    "target_table": "Target table",
    "time_left": "Time left",
    "error": "Error",
    "file_key": "File key",
}


def draw_failures(visit: Visit, window: Window, scope: PublishFilters) -> None:
    groups = failure_groups(visit.lake, window, scope)
    scope = without_superseded(visit.lake, window, scope)
    with st.container(gap="xsmall"):
        listing = st.container(gap="xsmall")
        first = pager(len(groups), _GROUPS_ON_A_PAGE, "failure_page")
    for group in groups[first : first + _GROUPS_ON_A_PAGE]:
        key = f"failures_{hashlib.sha256(group.cause.encode()).hexdigest()[:12]}"
        expander = listing.expander(_label(group), expanded=len(groups) == 1, key=key, on_change="rerun")
        if expander.open:
            with expander:
                _draw_group(visit, window, replace(scope, cause=group.cause), group, key)


def _label(group: FailureGroup) -> str:
    where = first_few(group.sourcefiles, _SOURCEFILES_NAMED)
    words = cause_words(group.cause)
    stored = group.cause if words != group.cause else None
    facts = " · ".join(filter(None, [counted(group.operations, "operation"), where, stored]))
    badge = f":red-badge[:material/error: {counted(group.files, 'file')}]"
    return f"{badge} **{as_markdown(words)}** &nbsp; :gray[{as_markdown(facts)}]"


def _draw_group(visit: Visit, window: Window, filters: PublishFilters, group: FailureGroup, key: str) -> None:
    lake = visit.lake
    with st.spinner("Looking up the files"):
        states = file_states(lake, operation_files(lake, window, filters))
    # A worker can take the files between the listing of the groups and this lookup.
    if not states.num_rows and not operation_rows(lake, window, filters, 1).num_rows:
        st.caption("These files have moved on since they were counted.")
        return

    def fetch(offset: int, limit: int) -> pa.Table:
        rows = shown_operations(visit, operation_rows(lake, window, filters, limit, offset))
        files = shown_files(visit, states.take(pc.index_in(rows["file_key"], states["file_key"]).drop_null()))
        positions = pc.index_in(rows["file_key"], files["file_key"])
        for name in ("name", "time_left"):
            rows = rows.append_column(name, files[name].take(positions))
        return rows

    # Above the table, so that the fix shows without scrolling.
    summary = st.container()
    rows = Rows(group.operations, fetch)
    selected = paged_table(
        key,
        rows,
        known_columns(visit, _COLUMNS),
        zone=visit.tz,
        noun="operation",
        select="multi-row",
        key_column="row_key",
        page_size=5,
        widths={"error": 255, "file_key": 135},
        wrap=True,
    )
    ticked = files_of(selected)
    chosen = file_states(lake, ticked) if selected else states
    example = replace(filters, file_key=ticked[0]) if ticked else filters
    with summary:
        if not draw_newest_hold(visit, key, chosen):
            for error in operation_rows(lake, window, example, 1)["error"].drop_null().to_pylist():
                st.code(error, language=None, wrap_lines=True)
        draw_ownership_of(lake, group.sourcefiles)
        draw_obstacles(visit, chosen)
    files = counted(chosen.num_rows, "selected file" if selected else "file")
    with summary.container(horizontal=True, vertical_alignment="center"):
        for kind in (RESTART, RECOVER, SKIP):
            fix_button(visit, f"{key}_{kind.name}", f"{kind.label(visit.zones)} {files}", kind, chosen)
        load_buttons(visit, key, files, chosen)
        draw_blocked(visit, key, chosen)
        if group.cause in _FIXED_BY_A_REBUILD:
            _draw_rebuild_buttons(visit, group, key)
        for source in group.sourcefiles[:_SOURCEFILES_NAMED]:
            link_to("documentation", f"Contract of {source}", **without_filters() | {"contract": source})
        if group.cause == ErrorType.VALUE_DOES_NOT_FIT:
            _link_to_deviations(visit, group, chosen)


def _draw_rebuild_buttons(visit: Visit, group: FailureGroup, key: str) -> None:
    targets = {
        one.target_key: one.named_target for one in visit.lake.sourcefiles() if one.key in group.sourcefiles
    }
    for name, target in [*targets.items()][:_SOURCEFILES_NAMED]:
        rebuild_button(visit, target, f"{key}_rebuild_{name}", f"Rebuild {name}")


def _link_to_deviations(visit: Visit, group: FailureGroup, states: pa.Table) -> None:
    """Links to Contract Validation for the day on which the group's newest file arrived."""
    if newest := pc.max(states["detected_at"]).as_py():
        day = newest.astimezone(visit.tz).date().isoformat()
        where = {"sourcefile": group.sourcefiles[:_SOURCEFILES_LINKED], "day": day}
        link_to("validation", "Review and accept the deviations", **{**without_filters(), **where})
