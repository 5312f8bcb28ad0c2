"""Alerts: the channels, each system's subscriptions, and what was sent."""

import streamlit as st

from dls_core.ui.errors import errors_shown
from dls_core.ui.health.alert_channels import draw_channels, draw_subscriptions
from dls_core.ui.health.alert_list import draw_recent_alerts
from dls_core.ui.visit import current_visit

visit = current_visit()
channels, subscriptions = st.columns(2, border=True)
with channels, errors_shown():
    st.subheader("Channels", anchor=False)
    draw_channels(visit)
with subscriptions, errors_shown():
    st.subheader("Subscriptions", anchor=False)
    draw_subscriptions(visit)

st.header("Alerts of the last week", anchor=False)
with errors_shown():
    draw_recent_alerts(visit)
