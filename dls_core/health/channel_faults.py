"""Finding the alert channels that are failing, misconfigured or missing."""

from dataclasses import dataclass

from dls_core.alerts.channels import Channels
from dls_core.alerts.outbox import outbox
from dls_core.alerts.subscriptions import subscriptions
from dls_core.config.environment import plain_name
from dls_core.lake.lake import Lake
from dls_core.quality.library import all_monitors


@dataclass(frozen=True)
class ChannelFault:
    label: str
    cause: str


def channel_faults(lake: Lake, channels: Channels) -> dict[str, ChannelFault]:
    """Returns, by name, the channels whose last alert failed, are misconfigured, or are used but missing."""
    tries = (one.last for entry in outbox(lake) for one in entry.sendings)
    # One creator's dead mailbox says nothing about the channel.
    own = sorted(
        (one for one in tries if (one.sent or one.error) and not one.to_creator), key=lambda one: one.event_at
    )
    faults = {
        name: ChannelFault("Down", f"Its last alert did not arrive. {last.error}")
        for name, last in {one.channel: one for one in own}.items()
        if not last.sent and name in channels.usable
    }
    in_use = {
        *(name for one in subscriptions(lake).values() for name in one.channels),
        *(plain_name(name) for monitor in all_monitors(lake) for name in monitor.subscribers),
        *filter(None, [channels.default]),
    }
    gone = ChannelFault("No such channel", "Alerts are addressed to it, but the deployment does not name it.")
    faults |= dict.fromkeys(in_use - set(channels.names), gone)
    return faults | {name: ChannelFault("Set up wrongly", cause) for name, cause in channels.broken.items()}
