"""DLS Console. Start it with `dls serve` or `streamlit run app.py`."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from dls_core.api.routes import api_routes
from dls_core.ui.errors import show_error
from dls_core.ui.loopback import LoopbackOnly, exit_unless_on_loopback
from dls_core.ui.shell import draw_console
from dls_core.ui.visit import shared_lake


def main() -> None:
    draw_console(Path(__file__).parent / "pages")


exit_unless_on_loopback()
# Given a script instead of a callable, Streamlit would let a deep link run a file in pages/ past the shell.
app = st.App(
    main, routes=api_routes(shared_lake), middleware=[Middleware(LoopbackOnly)], on_script_error=show_error
)
