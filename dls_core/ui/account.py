"""The sign-in screen and the signed-in user's account details. Neither reads the lake."""

from pathlib import Path

import streamlit as st

from dls_core.auth.identity import Identity
from dls_core.auth.roles import Actor
from dls_core.ui.text import as_markdown

_HERE = Path(__file__).parent


def draw_entrance(identity: Identity | None) -> None:
    """Draws the sign-in screen, or the "no role" screen for a user who is signed in without one."""
    st.html(_HERE / "entrance.css")
    with st.container(key="entrance", border=True, horizontal_alignment="center"):
        st.image(str(_HERE / "logo.svg"), width=200, alt="DLS Console")
        if identity is None:
            _draw_words("Sign in", "Follow every file from its arrival to its table.")
            if st.button(
                "Sign in with your work account", type="primary", icon=":material/login:", width="stretch"
            ):
                st.login()
            st.caption("Your organisation's sign-in page opens next.", text_alignment="center")
        else:
            _draw_words("You have no role here", f"You are signed in as **{as_markdown(identity.name)}**.")
            st.caption(
                "A role comes with a group or a verified e-mail address. "
                "Ask whoever runs this console for one, then sign in again.",
                text_alignment="center",
            )
            if st.button("Sign out", icon=":material/logout:", width="stretch"):
                st.logout()


def draw_account(actor: Actor, *, signed_in: bool) -> None:
    with st.container(key="account", gap="xxsmall"):
        st.markdown(f":small[:material/account_circle: {as_markdown(actor.name)}]")
        with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
            st.badge(actor.role.capitalize(), color="blue")
            if not signed_in:
                st.caption("No sign-in", width="content")
            elif st.button("Sign out", "sign_out", type="tertiary", icon=":material/logout:"):
                st.logout()


def _draw_words(heading: str, line: str) -> None:
    with st.container(gap="xsmall"):
        st.title(heading, anchor=False, text_alignment="center")
        st.markdown(line, text_alignment="center")
