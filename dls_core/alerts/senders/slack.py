"""A Slack incoming webhook."""

from html import escape

from dls_core.alerts.faults import NotDelivered
from dls_core.alerts.notice import Notice, cut
from dls_core.alerts.senders.channel import Channel, WebAddress
from dls_core.alerts.senders.http_post import post

_LONGEST_SECTION = 3000


class Slack(Channel):
    title = "Slack"
    seconds_apart = 1

    url: WebAddress

    def send(self, notice: Notice) -> None:
        notice = notice.inert()
        words = cut(escape(f"{notice.headline}\n{notice.detail}", quote=False), _LONGEST_SECTION)
        link = f"<{escape(notice.url, quote=False)}|Open in DLS Console>"
        body = {
            # For the notification, and for clients that show no blocks.
            "text": escape(notice.text(_LONGEST_SECTION), quote=False),
            "mrkdwn": False,
            "unfurl_links": False,
            "blocks": [
                {"type": "section", "text": {"type": "plain_text", "text": words, "emoji": False}},
                {"type": "section", "text": {"type": "mrkdwn", "text": link}},
            ],
        }
        if post(self.url, body, self.timeout_seconds).strip() != b"ok":
            raise NotDelivered("The answer is not Slack's ok. Check the channel's url.")
