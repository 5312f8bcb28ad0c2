"""Deciding who gets an alert. The sender does it, since whoever reported it may not know the channels."""

from datetime import timedelta

from dls_core.alerts.channels import Channels
from dls_core.alerts.outbox import outbox
from dls_core.lake.lake import Lake
from dls_core.lake.rows import Alert, AlertAttempt

# So that setting up the first channel does not bring out the past week.
_WAITS_FOR_A_DEFAULT = timedelta(days=1)


def route(lake: Lake, channels: Channels) -> None:
    if _routes(lake, channels):
        with lake.store.lock("alert-routing"):
            lake.alert_attempts.append(_routes(lake, channels))


def _routes(lake: Lake, channels: Channels) -> list[AlertAttempt]:
    now = lake.clock()
    return [
        AlertAttempt(entry.alert.alert_id, channel, to_creator, 0, False, None, None, now)
        for entry in outbox(lake)
        if not entry.sendings
        and (entry.alert.subscribers or now - entry.alert.raised_at <= _WAITS_FOR_A_DEFAULT)
        for channel, to_creator in _recipients(entry.alert, channels)
    ]


def _recipients(alert: Alert, channels: Channels) -> list[tuple[str, bool]]:
    if alert.subscribers:
        return [(name, False) for name in alert.subscribers]
    fallbacks = [(channels.default, False), (channels.mail_channel_for(alert.creator), True)]
    return [(name, to_creator) for name, to_creator in fallbacks if name]
