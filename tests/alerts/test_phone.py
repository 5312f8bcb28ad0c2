"""Apprise's Twilio sender, with its two endpoints turned to a local server."""

import logging
from urllib.parse import parse_qsl

import apprise
import pytest
from lxml import etree

from dls_core.alerts.outbox import outbox
from dls_core.alerts.reporting import report
from dls_core.alerts.sending import send_pending
from tests.support.alerts import alert_state, set_channel, stored_text
from tests.support.webhook import Answer

URL = f"twilio://AC{'a' * 32}:{'b' * 32}@15005550006/15005550009"


@pytest.fixture
def send(lake, webhook, monkeypatch):
    twilio = type(apprise.Apprise.instantiate(URL))
    monkeypatch.setattr(twilio, "notify_sms_url", f"{webhook.url}/Messages")
    monkeypatch.setattr(twilio, "notify_call_url", f"{webhook.url}/Calls")

    def sent(kind, url=URL, **more):
        set_channel(monkeypatch, "hook", type=kind, url=url)
        report(lake, [alert_state(**more)])
        send_pending(lake)
        return outbox(lake)[-1]

    return sent


def test_a_text_fits_one_message_with_its_link(webhook, send):
    assert send("sms", detail="long " * 100).error is None
    [posted] = webhook.requests
    form = dict(parse_qsl(posted.body.decode()))
    assert (posted.path.endswith("/Messages"), form["To"], len(form["Body"])) == (True, "+15005550009", 160)
    assert form["Body"].startswith("[Critical] orders is off") and form["Body"].endswith("quality?table=t")


def test_a_call_only_says_the_words(webhook, send):
    send("voice", title="</Say><Dial>1</Dial>")
    [posted] = webhook.requests
    script = etree.fromstring(dict(parse_qsl(posted.body.decode()))["Twiml"])
    assert (posted.path.endswith("/Calls"), [verb.tag for verb in script]) == (True, ["Say"])
    assert "</Say><Dial>1</Dial>" in script[0].text


@pytest.mark.parametrize("status", [400, 307])
def test_a_refusal_names_no_number(lake, webhook, send, caplog, status):
    caplog.set_level(logging.DEBUG)
    webhook.answer = lambda _: Answer(status, {"message": "15005550009"}, [("Location", webhook.url)])
    assert "The provider refused it" in send("sms").error
    assert len(webhook.requests) == 1
    assert "1500555" not in stored_text(lake) + caplog.text


@pytest.mark.parametrize(
    ("url", "said"), [("twilio://short", "cannot use"), (f"{URL}/15005550008", "several")]
)
def test_a_wrong_url_sends_nothing(webhook, send, url, said):
    assert said in send("sms", url).error
    assert webhook.requests == []
