"""A Feishu or Lark custom bot."""

import hmac
import time
from base64 import b64encode

from pydantic import SecretStr

from dls_core.alerts.notice import Notice
from dls_core.alerts.senders.channel import Channel, WebAddress
from dls_core.alerts.senders.http_post import post, require_code_zero

# The whole request may have 20 KB, and JSON can double the text.
_MOST_BYTES = 9000
_HINTS = {"19021": "Check the channel's secret, and this machine's clock."}


class Feishu(Channel):
    title = "Feishu"
    seconds_apart = 0.7

    url: WebAddress
    secret: SecretStr | None = None

    def send(self, notice: Notice) -> None:
        body = {"msg_type": "text", "content": {"text": notice.inert().text(_MOST_BYTES)}}
        require_code_zero(post(self.url, body | self._signature(), self.timeout_seconds), "code", _HINTS)

    def _signature(self) -> dict[str, str]:
        if self.secret is None:
            return {}
        # The service compares it with its own clock, so the lake's will not do.
        timestamp = str(int(time.time()))
        digest = hmac.digest(f"{timestamp}\n{self.secret.get_secret_value()}".encode(), b"", "sha256")
        return {"timestamp": timestamp, "sign": b64encode(digest).decode()}
