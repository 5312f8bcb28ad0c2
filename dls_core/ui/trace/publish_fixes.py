"""The buttons that fix files in Publisher Trace, and what to do about files that cannot be restarted."""

from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
import streamlit as st

from dls_core.actions.file_actions.base import Kind
from dls_core.actions.file_actions.load_raw import LOAD_RAW
from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_actions.publish_anyway import PUBLISH_ANYWAY, is_held_back
from dls_core.actions.file_actions.restart import RESTART
from dls_core.actions.retrigger import plan_keys, why_not
from dls_core.auth.roles import Permission
from dls_core.quality.runs.run_index import run_index
from dls_core.trace.files import find_file
from dls_core.trace.window import Window
from dls_core.ui.navigation import link_to, without_filters
from dls_core.ui.text import as_markdown
from dls_core.ui.time_window import window_parameters
from dls_core.ui.trace.hold_panel import draw_hold
from dls_core.ui.trace.retrigger_dialog import confirm_retrigger
from dls_core.ui.visit import Visit
from dls_core.ui.widgets import guarded_button
from dls_core.wording import counted

_MOST_KEYS_IN_A_LINK = 100


def fix_button(visit: Visit, key: str, label: str, kind: Kind, states: pa.Table) -> None:
    """Draws an admin's button for an action on rows of `file_states`, disabled if no file is eligible."""
    if not (visit.actor.may(Permission.MOVE_FILES) and visit.is_offered(kind.name)):
        return
    reason = why_not(visit.lake, kind, states)
    look = "primary" if kind is RESTART else "secondary"
    if guarded_button(label, key, reason and as_markdown(reason), icon=kind.icon, type=look):
        confirm_retrigger(visit, plan_keys(visit.lake, kind, states["file_key"].to_pylist()))


def load_buttons(visit: Visit, key: str, files: str, states: pa.Table) -> None:
    """Draws the two loads, which are the only fixes for another pipeline's files."""
    for kind in (LOAD_RAW, LOAD_TRUSTED) if visit.is_external else ():
        fix_button(
            visit, f"{key}_{kind.name}", f"{as_markdown(kind.label(visit.zones))} {files}", kind, states
        )


def draw_blocked(visit: Visit, key: str, states: pa.Table) -> None:
    """Draws Publish anyway if any file is held or blocked, and a link to the run that blocked the newest."""
    if not visit.is_offered(PUBLISH_ANYWAY.name):
        return
    blocked = states.filter(pc.field("blocked"))
    if any(map(is_held_back, states.select(["blocked", "held"]).to_pylist())):
        fix_button(visit, f"{key}_anyway", "Publish anyway", PUBLISH_ANYWAY, states)
    if blocked.num_rows:
        newest = blocked.slice(0, 1).to_pylist()[0]
        label = "See why it was blocked" if blocked.num_rows == 1 else "See why the newest was blocked"
        key = newest["file_key"]
        link_to("quality", label, table=newest["target_table"], file_key=key, **_connection(visit, key))


def draw_newest_hold(visit: Visit, key: str, states: pa.Table) -> bool:
    """Draws the hold panel of the newest held file. Returns False if no file is held."""
    held = states.filter(pc.field("held"))
    file = find_file(visit.lake, held["file_key"][0].as_py()) if held.num_rows else None
    if file:
        draw_hold(visit, file, key)
    return file is not None


def draw_obstacles(visit: Visit, states: pa.Table) -> None:
    """Says why some of the files cannot be restarted, and what to do instead."""
    trusted, load = visit.zones.trusted, LOAD_TRUSTED.label(visit.zones)
    expired = states.filter(pc.field("expired"))
    if expired.num_rows:
        with st.container(horizontal=True, vertical_alignment="center"):
            why = f"{counted(expired.num_rows, 'file')} expired from {trusted} and cannot be restarted."
            st.markdown(f":orange[:material/hourglass_disabled:] {as_markdown(why)}", width="content")
            _link_to_trace(visit, f"Open in DLS Trace for {load}", expired)
    if (foreign := states["detected_at"].null_count) and not visit.is_external:
        st.caption(
            f"Only another pipeline has traced {counted(foreign, 'file')}. Restart or skip them there."
        )


def _connection(visit: Visit, file_key: str) -> dict[str, str]:
    """Returns the link parameter for a blocked file's connection, which only its quality run records."""
    runs = run_index(visit.lake, pc.field("file_key") == file_key).sort_by("ran_at")
    connection = runs["connection"][-1].as_py() if runs.num_rows else None
    return {"connection": connection} if connection else {}


def _link_to_trace(visit: Visit, label: str, files: pa.Table) -> None:
    linked = files.slice(0, _MOST_KEYS_IN_A_LINK)
    if linked.num_rows < files.num_rows:
        label += f" (the newest {linked.num_rows})"
    bounds = pc.min_max(pc.coalesce(linked["detected_at"], linked["started_at"])).as_py()
    first, last = (bounds[end].replace(minute=0, second=0, microsecond=0) for end in ("min", "max"))
    window = window_parameters(Window(first, last + timedelta(hours=1)), visit.tz)
    link_to("trace", label, **{**without_filters(), **window, "file_key": linked["file_key"].to_pylist()})
