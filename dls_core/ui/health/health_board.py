"""The System Health board: each component's state, faults and their fixes, workers and dead letters."""

import re
from contextlib import suppress
from dataclasses import fields
from functools import partial

import pyarrow as pa
import streamlit as st

from dls_core.actions.retrigger_sending import redrive
from dls_core.auth.roles import Actor, Permission
from dls_core.errors import DlsError
from dls_core.health.external_tables import check_external_tables
from dls_core.health.status import Health, PartHealth, State, current_workers, dead_letter_subjects
from dls_core.lake.lake import Lake
from dls_core.ui.open_dialog import close_with_notice, open_dialog
from dls_core.ui.paged_table import Rows, paged_table
from dls_core.ui.states import Tone, nothing_yet, verdict_badge
from dls_core.ui.text import as_markdown, as_message
from dls_core.ui.visit import Visit
from dls_core.wording import counted, duration

# The cards are narrow, and a count must not end one line while its word starts the next.
_AFTER_A_COUNT = re.compile(r"(?<=\d) ")
_VERDICTS = {
    State.UP: ("OK", Tone.GOOD),
    State.DEGRADED: ("Needs a look", Tone.WARNING),
    State.DOWN: ("Down", Tone.BAD),
    State.NOT_CHECKED: ("Not checked", Tone.NEUTRAL),
}
_WORKER_COLUMNS = {
    "state": "State",
    "worker_id": "Worker",
    "host": "Host",
    "silent_for": "Last heartbeat",
    "started_at": "Started",
    "files_handled": "Files handled",
    "last_upkeep_at": "Last maintenance",
    "fault": "Fault",
}


def draw_health_board(lake: Lake, health: Health) -> None:
    parts: dict[str, PartHealth] = {
        part.name.replace("_", " ").capitalize(): getattr(health, part.name) for part in fields(health)
    }
    _draw_parts(parts, {})
    with suppress(DlsError):  # the store's part says why the catalog cannot be read
        if tables := {f"External {name}": part for name, part in check_external_tables(lake).items()}:
            _draw_parts(tables, {f"External {one.name}": one.table for one in lake.external().tables})
            parts = tables | parts
    faults = {finding.fault: finding for finding in parts.values() if finding.fault}
    for finding in faults.values():
        draw_fault(finding)


def _draw_parts(parts: dict[str, PartHealth], addresses: dict[str, str]) -> None:
    for column, (name, finding) in zip(st.columns(len(parts), border=True), parts.items(), strict=True):
        with column, st.container(gap="xsmall", key=f"health_{name}"):
            st.caption(f"{name}: {as_markdown(addresses[name])}" if name in addresses else name)
            st.markdown(f"**{_AFTER_A_COUNT.sub('&nbsp;', as_markdown(finding.summary))}**")
            verdict_badge(*_VERDICTS[finding.state])


def draw_fault(finding: PartHealth) -> None:
    show = st.error if finding.state is State.DOWN else st.warning
    message = f"**{as_markdown(finding.fault)}**  \n{as_message(finding.remedy)}"
    show(message, icon=_VERDICTS[finding.state][1].icon)


def draw_workers(visit: Visit) -> None:
    heartbeats, now = current_workers(visit.lake), visit.lake.clock()
    if not heartbeats:
        nothing_yet("No worker has a heartbeat.", "Start one with `dls worker`.")
        return
    rows = [
        heartbeat.model_dump()
        | {
            "state": "🔴 Silent"
            if heartbeat.overdue(now)
            else "🟠 Waiting"
            if heartbeat.fault
            else "✅ Watching only"
            if heartbeat.watch_only
            else "✅ Running",
            "silent_for": f"{duration(now - heartbeat.beat_at)} ago",
        }
        for heartbeat in heartbeats
    ]
    paged_table("workers", Rows.of(pa.Table.from_pylist(rows)), _WORKER_COLUMNS, zone=visit.tz, noun="worker")


def draw_dead_letters(visit: Visit) -> None:
    lake = visit.lake
    dead = lake.queue.depth().dead
    if not (dead and visit.is_offered("redrive")):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.header("Dead letters", anchor=False)
        if visit.actor.may(Permission.MOVE_FILES) and st.button("Redrive", icon=":material/replay:"):
            open_dialog("Redrive dead letters", partial(_confirm_redrive, lake, visit.actor, dead), "small")
    paged_table(
        "dead_letters", _dead_letters(lake, dead), {"object": "Object"}, zone=visit.tz, noun="message"
    )


def _dead_letters(lake: Lake, total: int) -> Rows:
    def fetch(offset: int, limit: int) -> pa.Table:
        return pa.table(
            {"object": pa.array(dead_letter_subjects(lake, offset + limit)[offset:], pa.string())}
        )

    return Rows(total, fetch)


def _confirm_redrive(lake: Lake, actor: Actor, dead: int) -> None:
    st.write(
        f"This puts **{counted(dead, 'message')}** back on the queue. "
        "One that still stops the worker is set aside again."
    )
    if st.button(f"Redrive {counted(dead, 'message')}", type="primary", key="confirm_redrive"):
        close_with_notice(f"{counted(redrive(lake, actor), 'message')} queued.")
