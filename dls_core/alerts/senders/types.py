"""The table of channel types, by the word that a channel's `type` gives."""

from dls_core.alerts.senders.channel import Channel
from dls_core.alerts.senders.webhook import Webhook

CHANNEL_TYPES: dict[str, type[Channel]] = {
    "webhook": Webhook,
}
