"""What Streamlit cannot do from Python."""

from pathlib import Path
from uuid import uuid4

import streamlit as st

_SCROLL_TO = "scroll_to"


def ignore_second_clicks() -> None:
    """On every button of the page and its dialogs."""
    _run(Path(__file__).with_name("double_click.js").read_text())


def scroll_to(key: str) -> None:
    """For a callback. `scroll_if_asked` then brings the container with this key into view."""
    st.session_state[_SCROLL_TO] = key


def scroll_if_asked() -> None:
    """At the end of a page, which has its full height by then."""
    if key := st.session_state.pop(_SCROLL_TO, None):
        # The browser runs a script again only when its text has changed.
        _run(f'document.querySelector(".st-key-{key}")?.scrollIntoView(); // {uuid4()}')


def _run(script: str) -> None:
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
