"""A WeCom group bot."""

from dls_core.alerts.notice import Notice
from dls_core.alerts.senders.channel import Channel, WebAddress
from dls_core.alerts.senders.http_post import post, require_code_zero

_MOST_BYTES = 2048
_HINTS = {"93000": "Check the channel's url.", "45009": "It has had too many messages."}


class WeCom(Channel):
    title = "WeCom"
    seconds_apart = 3.1

    url: WebAddress

    def send(self, notice: Notice) -> None:
        body = {"msgtype": "text", "text": {"content": notice.inert().text(_MOST_BYTES)}}
        require_code_zero(post(self.url, body, self.timeout_seconds), "errcode", _HINTS)
