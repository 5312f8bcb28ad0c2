"""A table's runs, and the one that the URL names with `run` or `file_key`."""

import pyarrow as pa
import streamlit as st

from dls_core.quality.history import run_by_id, runs_of, runs_of_file
from dls_core.quality.runs import Run, Verdict
from dls_core.ui.errors import errors_shown
from dls_core.ui.paged_table import Rows, paged_table
from dls_core.ui.quality_words import KINDS, verdict_cell
from dls_core.ui.run_results import draw_run, outcome_of
from dls_core.ui.states import not_checked, nothing_yet
from dls_core.ui.url_state import choice_in_url, set_in_url
from dls_core.ui.visit import Visit

_COLUMNS = {
    "at": "For",
    "verdict": "Verdict",
    "outcome": "Outcome",
    "monitor": "Monitor",
    "kind": "Started by",
    "range": "File or range",
    "failing": "Not passed",
}


def draw_history(visit: Visit, table: str, connection: str | None, monitors: list[str]) -> None:
    lake, actor = visit.lake, visit.actor
    details, listing = st.container(gap="medium"), st.container(gap="xsmall")
    with listing, st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("All runs", anchor=False, width="stretch")
        monitor = _choose_monitor(monitors)
    newest = runs_of(lake, actor, table, connection, monitor=monitor, limit=1)
    if not newest.total:
        with listing:
            nothing_yet("No run yet", "Runs appear here with each delivery, schedule or test run.")
    with details, errors_shown():
        for run in _chosen(visit, newest.runs):
            draw_run(visit, run)

    def fetch(offset: int, limit: int) -> pa.Table:
        page = runs_of(lake, actor, table, connection, monitor=monitor, offset=offset, limit=limit)
        return pa.Table.from_pylist([*map(_row, page.runs)])

    if newest.total:
        with listing:
            named = st.query_params.get("run")
            selected = paged_table(
                "runs",
                Rows(newest.total, fetch),
                _COLUMNS,
                zone=visit.tz,
                noun="run",
                select="single-row",
                key_column="run_id",
                filters=(table, connection, monitor, named, st.query_params.get("file_key")),
                preselected=[named] if named else [],
                page_size=10,
            )
        if (picked := next(iter(selected), None)) != named:
            set_in_url("run", [picked] if picked else [])
            set_in_url("file_key", [])
            st.rerun()


def _choose_monitor(monitors: list[str]) -> str | None:
    if len(monitors) < 2:
        return None
    return st.selectbox(
        "Monitor",
        placeholder="All monitors",
        index=None,
        label_visibility="collapsed",
        width=280,
        **choice_in_url("monitor", monitors),
    )


def _chosen(visit: Visit, newest: list[Run]) -> list[Run]:
    if run_id := st.query_params.get("run"):
        return [run_by_id(visit.lake, visit.actor, run_id)]
    if file_key := st.query_params.get("file_key"):
        runs = runs_of_file(visit.lake, visit.actor, file_key)
        if not runs:
            not_checked("No monitor has judged this file.")
        return sorted(runs, key=lambda run: not run.blocked)
    return newest


def _row(run: Run) -> dict[str, object]:
    return {
        "run_id": run.run_id,
        "at": run.at,
        "verdict": verdict_cell(run.verdict if run.results else None),
        "outcome": outcome_of(run),
        "monitor": run.monitor.name,
        "kind": KINDS[run.kind],
        "range": run.file_name or run.range,
        "failing": ", ".join(one.rule.name for one in run.results if one.verdict is not Verdict.PASS),
    }
