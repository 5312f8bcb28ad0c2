"""One dialog at a time, which stays open through reruns until it is dismissed or done."""

from collections.abc import Callable
from typing import Literal, NoReturn

import streamlit as st

from dls_core.ui.errors import errors_shown
from dls_core.ui.notices import rerun_with_notice

_OPEN = "open_dialog"


def open_dialog(
    title: str, draw: Callable[[], None], width: Literal["small", "medium", "large"] = "medium"
) -> None:
    st.session_state[_OPEN] = (title, draw, width)


def draw_open_dialog() -> None:
    if opened := st.session_state.get(_OPEN):
        title, draw, width = opened
        st.dialog(title, width=width, on_dismiss=_close)(_contents)(draw)


def close_with_notice(text: str) -> NoReturn:
    _close()
    rerun_with_notice(text)


def cancel_button() -> None:
    if st.button("Cancel", "dialog_cancel"):
        _close()
        st.rerun()


def _contents(draw: Callable[[], None]) -> None:
    with errors_shown():
        draw()


def _close() -> None:
    st.session_state.pop(_OPEN, None)
