import yaml

from dls_core.alerts.reporting import report
from dls_core.alerts.sending import send_pending
from tests.support.alerts import alert_state, stored_text
from tests.support.webhook import SECRET_PATH, Answer


def test_a_test_is_sent_and_logged(dls, lake, webhook):
    assert dls("alerts", "test", "Hook", lake=lake).exit_code == 0
    assert [alert["change"] for alert in webhook.alerts] == ["test"]
    assert {row.action for row in lake.action_log.rows()} == {"send_test_alert"}


def test_a_test_that_fails_says_why(dls, lake, webhook):
    webhook.answer = lambda _: Answer(403)
    refused, unknown = (dls("alerts", "test", name, lake=lake) for name in ("hook", "other"))
    assert (refused.exit_code, unknown.exit_code) == (2, 2)
    assert "HTTP 403" in refused.err and "The deployment names hook" in unknown.err
    assert SECRET_PATH not in refused.err + stored_text(lake)


def test_the_list_shows_each_delivery(dls, lake, webhook):
    report(lake, [alert_state(), alert_state(subject="lost", subscribers=("gone",))])
    send_pending(lake)
    listed = dls("alerts", "list", "--json", lake=lake).json
    assert [(one["to"], one["delivery"]) for one in listed] == [(["gone"], "retrying"), (["hook"], "sent")]
    assert "[Critical] lost is off" in dls("alerts", "list", lake=lake).out


def test_subscriptions_are_applied_exported_and_ended(dls, lake, webhook, tmp_path):
    def apply(channels):
        (tmp_path / "lake.yaml").write_text(f"subscriptions:\n- system: shop\n  channels: {channels}\n")
        return dls("apply", tmp_path / "lake.yaml", lake=lake)

    def exported():
        return yaml.safe_load(dls("export", lake=lake).out)["subscriptions"]

    apply("HOOK")
    assert "line 3" in apply("[hok]").err
    assert apply(webhook.url).exit_code == 2
    assert exported() == [{"system": "shop", "channels": ["hook"]}]
    apply("[]")
    assert exported() == []
