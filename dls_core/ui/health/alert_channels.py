"""The deployment's channels, each with its test, and the systems that are subscribed to them."""

from collections.abc import Sequence

import streamlit as st

from dls_core.actions.alerts import send_test, subscribe
from dls_core.alerts.channels import Channels, load_channels
from dls_core.alerts.subscriptions import subscriptions
from dls_core.auth.roles import Permission
from dls_core.config.environment import plain_name
from dls_core.health.channel_faults import ChannelFault, channel_faults
from dls_core.ui.errors import errors_shown
from dls_core.ui.states import Tone, rerun_with_notice, verdict_badge
from dls_core.ui.text import as_markdown
from dls_core.ui.visit import Visit

_EXAMPLE = """[channels.default]
type = "slack"
url = "https://hooks.slack.com/services/…"
"""


def draw_channels(visit: Visit) -> None:
    channels = load_channels()
    if not channels.names:
        st.markdown("**No channel yet,** so nobody is told. Name one in `.streamlit/secrets.toml`:")
        st.code(_EXAMPLE, language="toml")
        return
    st.caption("The deployment names them and keeps their addresses.")
    faults = channel_faults(visit.lake, channels)
    for name in sorted({*channels.names, *faults}):
        _draw_channel(visit, channels, name, faults.get(name))
    if channels.default not in channels.names:
        st.warning(
            "**No default channel.** What has no subscriber reaches no channel. "
            "Set `default_channel` under `[alerts]` to one of these names.",
            icon=Tone.WARNING.icon,
        )


def draw_subscriptions(visit: Visit) -> None:
    names = load_channels().names
    subscribed = {system: one.channels for system, one in subscriptions(visit.lake).items()}
    st.caption(
        "All of a system's problems go to its channels, or else to the default. "
        "That includes the monitors on its tables."
    )
    for system, channels in subscribed.items():
        listed = (f"{name}{'' if name in names else ' (no such channel)'}" for name in channels)
        st.markdown(f"**{as_markdown(system)}** :material/arrow_forward: {as_markdown(', '.join(listed))}")
    if not subscribed:
        st.markdown("No system is subscribed yet.")
    systems = sorted({source.system for source in visit.lake.sourcefiles()} | subscribed.keys())
    if not (systems and (names or subscribed) and visit.actor.may(Permission.EDIT_CATALOG)):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        system = st.selectbox("System", systems, key="subscribing", width=150)
        current = [name for name in subscribed.get(system, ()) if name in names]
        chosen = st.multiselect(
            "Channels",
            names,
            current,
            key=f"channels_of_{system}",
            placeholder="The default",
            select_all=False,
        )
        saving = st.button("Save", type="primary", key="subscribe")
    if saving:
        subscribe(visit.lake, visit.actor, system, chosen)
        rerun_with_notice(f"Alerts of {system} go to {', '.join(chosen) or 'the default channel'}.")


def draw_channel_faults(visit: Visit, names: Sequence[str]) -> None:
    """Flags the named channels that could not deliver an alert now. No names means the default channel."""
    channels = load_channels()
    faults = channel_faults(visit.lake, channels)
    for name in map(plain_name, names or [channels.default or ""]):
        if fault := faults.get(name):
            st.caption(f":red-badge[{fault.label}] **{as_markdown(name)}** · {as_markdown(fault.cause)}")


def _draw_channel(visit: Visit, channels: Channels, name: str, fault: ChannelFault | None) -> None:
    channel = channels.usable.get(name)
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = f" · {channel.title}" if channel else ""
        default = " :blue-badge[Default]" if name == channels.default else ""
        st.markdown(f"**{as_markdown(name)}**{kind}{default}", width="stretch")
        if fault:
            verdict_badge(fault.label, Tone.BAD)
        may_test = channel is not None and visit.actor.may(Permission.EDIT_CATALOG)
        testing = may_test and st.button("Send a test", icon=":material/send:", key=f"test_{name}")
    if fault:
        st.caption(as_markdown(fault.cause))
    if testing:
        with errors_shown():
            with st.spinner("Sending"):
                send_test(visit.lake, visit.actor, name)
            st.success(f"The channel {as_markdown(name)} took the test.", icon=Tone.GOOD.icon)
