"""The dialog that adds or edits a source file."""

from dataclasses import dataclass

import streamlit as st

from dls_core.actions.catalog import save_sourcefile
from dls_core.actions.mistakes import Mistakes, validated
from dls_core.lake.read_options import FileType
from dls_core.lake.sourcefiles import SourceFile
from dls_core.ui.errors import errors_shown, show_mistakes
from dls_core.ui.notices import rerun_with_notice
from dls_core.ui.sources.sourcefile_fields import LABELS, draw_fields
from dls_core.ui.visit import Visit

_OPEN = "sourcefile_draft"
_BLANK = SourceFile.model_construct(
    system="", name="", pattern="", file_type=FileType.CSV, expected_per_day=1
)


@dataclass(frozen=True)
class _Draft:
    sourcefile: SourceFile
    based_on: int


def open_form(sourcefile: SourceFile = _BLANK, based_on: int = 0) -> None:
    """`based_on` is the stored version to edit, or 0 to add a source file."""
    st.session_state[_OPEN] = _Draft(sourcefile, based_on)


def draw_open_form(visit: Visit) -> None:
    if draft := st.session_state.get(_OPEN):
        title = "Edit source file" if draft.based_on else "Add source file"
        st.dialog(title, width="large", on_dismiss=_close)(_form)(visit, draft)


def _close() -> None:
    st.session_state.pop(_OPEN, None)


def _form(visit: Visit, draft: _Draft) -> None:
    with st.form("sourcefile", border=False, enter_to_submit=False):
        values = draw_fields(draft.sourcefile, visit.zones.landing, name_is_fixed=bool(draft.based_on))
        saving = st.form_submit_button("Save", type="primary", key="save_sourcefile")
    if saving:
        with errors_shown():
            try:
                sourcefile = validated(SourceFile, values)
                save_sourcefile(visit.lake, visit.actor, sourcefile, draft.based_on)
            except Mistakes as wrong:
                show_mistakes(wrong, LABELS)
            else:
                _close()
                rerun_with_notice(f"{sourcefile.key} is saved.")
