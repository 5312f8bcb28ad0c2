"""The channel classes, by the value of a channel's `type`."""

from dls_core.alerts.senders.channel import Channel
from dls_core.alerts.senders.dingtalk import DingTalk
from dls_core.alerts.senders.feishu import Feishu
from dls_core.alerts.senders.mail import Mail
from dls_core.alerts.senders.phone import Sms, Voice
from dls_core.alerts.senders.slack import Slack
from dls_core.alerts.senders.teams import Teams
from dls_core.alerts.senders.webhook import Webhook
from dls_core.alerts.senders.wecom import WeCom

CHANNEL_TYPES: dict[str, type[Channel]] = {
    "slack": Slack,
    "email": Mail,
    "sms": Sms,
    "voice": Voice,
    "teams": Teams,
    "dingtalk": DingTalk,
    "feishu": Feishu,
    "wecom": WeCom,
    "webhook": Webhook,
}
