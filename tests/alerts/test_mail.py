import email
import email.policy

import pytest
from aiosmtpd.controller import Controller

from dls_core.alerts.outbox import outbox
from dls_core.alerts.reporting import report
from dls_core.alerts.sending import send_pending
from tests.support.alerts import alert_state, set_channel, stored_text
from tests.support.servers import free_port


class Mailbox:
    def __init__(self):
        self.envelopes = []
        self.reply = "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        self.envelopes.append(envelope)
        return self.reply


@pytest.fixture
def mailbox(monkeypatch):
    port = free_port()
    server = Controller(Mailbox(), hostname="127.0.0.1", port=port)
    server.start()
    addresses = {"from": "dls@example.com", "to": "ops@example.com; data@example.com"}
    set_channel(
        monkeypatch, "default", type="E-mail", host="127.0.0.1", port=port, security="none", **addresses
    )
    yield server.handler
    server.stop()


def tell(lake, **more):
    report(lake, [alert_state(**more)])
    send_pending(lake)
    return outbox(lake)[-1]


@pytest.mark.parametrize(
    "title", ["Größe\r\nBcc: thief@example.com", "Größe =?utf-8?q?x=0D=0ABcc:_thief@example.com?="]
)
def test_mail_is_plain_text_and_a_title_adds_no_header(lake, mailbox, title):
    tell(lake, title=title, detail="<b>订单</b>\n.\nmore")
    [envelope] = mailbox.envelopes
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.rcpt_tos, message["Bcc"]) == (["ops@example.com", "data@example.com"], None)
    assert message["Subject"].startswith("[Critical] Größe ")
    assert message.get_content_type() == "text/plain"
    lines = message.get_content().splitlines()[1:]
    assert lines == ["<b>订单</b>", ".", "more", "http://localhost:8501/quality?table=t"]


@pytest.mark.parametrize(
    ("more", "own_mail"),
    [
        ({"creator": "author@example.com"}, [["author@example.com"]]),
        ({"creator": "local user"}, []),
        ({"creator": "OPS@example.com"}, []),
        ({"creator": "author@example.com", "subscribers": ("default",)}, []),
    ],
)
def test_the_creator_gets_what_has_no_subscriber(lake, mailbox, more, own_mail):
    tell(lake, **more)
    got = sorted(envelope.rcpt_tos for envelope in mailbox.envelopes)
    assert got == [*own_mail, ["ops@example.com", "data@example.com"]]


def test_a_refusal_is_retried_and_names_no_address(lake, mailbox):
    mailbox.reply = "451 Try ops@example.com later"
    assert tell(lake).error == "default: The mail server refused the message."
    assert "example.com" not in stored_text(lake)


def test_nothing_goes_unencrypted_unless_that_is_asked_for(lake, mailbox, monkeypatch):
    monkeypatch.delenv("DLS_CHANNELS__DEFAULT__SECURITY")
    assert "no STARTTLS" in tell(lake).error
    assert mailbox.envelopes == []
