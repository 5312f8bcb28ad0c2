"""Text messages and voice calls, through any provider that Apprise knows."""

import logging
from typing import Any

from pydantic import SecretStr

from dls_core.alerts.faults import NotDelivered
from dls_core.alerts.notice import Notice, cut
from dls_core.alerts.senders.channel import Channel

_MOST_BYTES = 480


class Sms(Channel):
    title = "SMS"
    seconds_apart = 1

    url: SecretStr

    def send(self, notice: Notice) -> None:
        service = _service(self.url.get_secret_value(), self.timeout_seconds)
        _notify(service, notice.inert().text(min(service.body_maxlen, _MOST_BYTES)))


class Voice(Channel):
    title = "Voice call"
    seconds_apart = 1

    url: SecretStr

    def send(self, notice: Notice) -> None:
        url = self.url.get_secret_value()
        if url.lower().startswith("twilio:"):  # which would otherwise send a text
            url += f"{'&' if '?' in url else '?'}method=call"
        service = _service(url, self.timeout_seconds)
        # Our own words come first, since Apprise takes a body that opens with "<" for a call script.
        words = f"This is DLS Console. {notice.headline}. {notice.detail}"
        _notify(service, cut(words, min(service.body_maxlen, _MOST_BYTES)))


def _service(url: str, timeout_seconds: float) -> Any:
    import apprise  # Slow to load, and most runs send nothing.

    # Its log names phone numbers, and nothing else here uses it.
    logging.getLogger("apprise").disabled = True
    service = apprise.Apprise.instantiate(url)
    if service is None:
        raise NotDelivered("Apprise cannot use the channel's url. Check its form, account and numbers.")
    if len(service) > 1:  # one dead number would have the others rung again at every retry
        raise NotDelivered("The channel's url has several numbers. Give each a channel of its own.")
    service.redirects = False
    service.socket_connect_timeout = service.socket_read_timeout = timeout_seconds
    return service


def _notify(service: Any, text: str) -> None:
    if not service.notify(body=text, body_format="text"):
        raise NotDelivered("The provider refused it or could not be reached. Check the account and number.")
