"""The page numbers under a long list."""

import streamlit as st

_BUTTON_WIDTH = 36
_ARROWS_WIDTH = 72
_MOST_BUTTONS = 7


def pager(pages: int, key: str) -> int:
    """Draws the page numbers, unless there is only one page, and returns the chosen number."""
    if pages <= 1:
        return 1
    # Streamlit shows one number unless there is room for three, and two unless there is room for five.
    buttons = 3 if pages == 2 else min(max(pages, 5), _MOST_BUTTONS)
    return st.pagination(pages, key=key, width=_ARROWS_WIDTH + _BUTTON_WIDTH * buttons)
