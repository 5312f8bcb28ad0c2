"""The action log, and the receipt of the action that is selected in it."""

import pyarrow as pa
import streamlit as st

from dls_core.actions.retrigger import KINDS, SKIP, published_since
from dls_core.lake.rows import Phase
from dls_core.lake.settings import ZoneNames
from dls_core.trace.action_history import ActionHistory, PastAction, file_keys_of
from dls_core.ui.paged_table import Rows, paged_table
from dls_core.ui.states import nothing_yet
from dls_core.ui.text import as_markdown, wall_clock
from dls_core.ui.tracing.retrigger_dialog import TAKING_OUT
from dls_core.ui.tracing.withdrawals import draw_outcome
from dls_core.ui.visit import Visit
from dls_core.wording import counted

_COLUMNS = {"started_at": "When", "actor": "Who", "action": "Action", "subject": "On", "outcome": "Outcome"}
_COUNTS = {"applied": "queued", "failed": "failed", "excluded": "left out", "changed": "changed"}


def draw_action_log(visit: Visit) -> None:
    history = ActionHistory(visit.lake)
    if not history:
        nothing_yet(
            "No action yet.", "Re-triggers and changes to source files or settings will be listed here."
        )
        return
    rows = Rows(len(history), lambda offset, limit: _table(history.page(offset, limit), visit.zones))
    selected = paged_table(
        "actions", rows, _COLUMNS, zone=visit.tz, noun="action", select="single-row", key_column="action_id"
    )
    if action := next(map(history.find, selected), None):
        _draw_receipt(visit, action)
    else:
        st.caption("Select an action to see its receipt.")


def _table(actions: list[PastAction], zones: ZoneNames) -> pa.Table:
    return pa.Table.from_pylist(
        [
            {
                "action_id": action.action_id,
                "started_at": action.started_at,
                "actor": action.actor,
                "action": _label(action, zones),
                "subject": action.subject,
                "outcome": _outcome(action),
            }
            for action in actions
        ]
    )


def _label(action: PastAction, zones: ZoneNames) -> str:
    if action.action in KINDS:
        return KINDS[action.action].label(zones)
    return action.action.replace("sourcefile", "source file").replace("_", " ").capitalize()


def _outcome(action: PastAction) -> str:
    if action.phase is Phase.STARTED:
        return "⏳ Still running, or cut off"
    counts = [f"{action.result[name]:,} {word}" for name, word in _COUNTS.items() if action.result.get(name)]
    if action.phase is Phase.FAILED or action.result.get("failed"):
        return " · ".join(["🔴 Failed", *counts, *filter(None, [str(action.result.get("error", ""))])])
    return " · ".join(["✅ Done", *counts])


def _draw_receipt(visit: Visit, action: PastAction) -> None:
    with st.container(border=True):
        st.markdown(f"**Receipt: {as_markdown(_label(action, visit.zones))}**")
        st.text(f"{action.subject}, by {action.actor} at {wall_clock(action.started_at, visit.tz)}")
        st.text(_outcome(action))
        keys = file_keys_of(visit.lake, action.action_id)
        if not keys:
            return
        kind = KINDS.get(action.action, SKIP)
        if kind in TAKING_OUT:
            draw_outcome(visit, kind, keys, action.started_at)
        elif kind is not SKIP and action.phase is not Phase.STARTED:
            published = published_since(visit.lake, action.action_id)
            reached = f"{published:,} of {counted(len(keys), 'file')} reached {visit.zones.published} since"
            st.progress(published / len(keys), as_markdown(reached))
        rows = Rows.of(pa.table({"file_key": keys}))
        columns = {"file_key": "File key"}
        paged_table("receipt", rows, columns, zone=visit.tz, noun="file", filters=action.action_id)
