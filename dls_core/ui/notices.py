"""A short confirmation that outlasts the rerun which shows a change."""

from typing import NoReturn

import streamlit as st

from dls_core.ui.text import as_markdown


def rerun_with_notice(text: str) -> NoReturn:
    st.session_state["notice"] = text
    st.rerun()


def draw_notice() -> None:
    if text := st.session_state.pop("notice", None):
        st.toast(as_markdown(text), icon=":material/check_circle:")
