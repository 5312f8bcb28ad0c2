"""A short confirmation message that is shown after the next rerun."""

from typing import NoReturn

import streamlit as st

from dls_core.ui.text import as_markdown


def rerun_with_notice(text: str, icon: str = ":material/check_circle:") -> NoReturn:
    st.session_state["notice"] = (text, icon)
    st.rerun()


def draw_notice() -> None:
    if notice := st.session_state.pop("notice", None):
        text, icon = notice
        st.toast(as_markdown(text), icon=icon)
