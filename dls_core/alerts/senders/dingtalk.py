"""A DingTalk custom bot."""

import hmac
import time
from base64 import b64encode

from pydantic import SecretStr

from dls_core.alerts.notice import Notice
from dls_core.alerts.senders.channel import Channel, WebAddress
from dls_core.alerts.senders.http_post import post, require_code_zero

_MOST_BYTES = 4000
_HINTS = {"310000": "Check the channel's secret, and the bot's keywords and allowed addresses."}


class DingTalk(Channel):
    title = "DingTalk"
    seconds_apart = 3.1

    url: WebAddress
    secret: SecretStr | None = None
    at_all: bool = False

    def send(self, notice: Notice) -> None:
        text = notice.inert().text(_MOST_BYTES)
        body = {"msgtype": "text", "text": {"content": text}, "at": {"isAtAll": self.at_all}}
        require_code_zero(post(self.url, body, self.timeout_seconds, self._signature()), "errcode", _HINTS)

    def _signature(self) -> dict[str, str]:
        if self.secret is None:
            return {}
        # The service compares it with its own clock, so the lake's will not do.
        secret, timestamp = self.secret.get_secret_value(), str(int(time.time() * 1000))
        digest = hmac.digest(secret.encode(), f"{timestamp}\n{secret}".encode(), "sha256")
        return {"timestamp": timestamp, "sign": b64encode(digest).decode()}
