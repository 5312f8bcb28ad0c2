from datetime import timedelta

import pytest

from dls_core.actions.file_actions.kinds import KINDS
from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_actions.recover import RECOVER
from dls_core.actions.file_actions.restart import RESTART
from dls_core.actions.file_actions.skip import SKIP
from dls_core.actions.retrigger import plan_keys
from dls_core.actions.retrigger_sending import apply_plan
from dls_core.lake.clock import utc_now
from dls_core.lake.queue.messages import decode_messages
from tests.support.events import journey, publish
from tests.support.feeds import ADMIN, configure, drop, published_rows, register, work

KEYS = ["done", "fresh", "expired", "archived", "landed", "skipped", "foreign"]


@pytest.fixture
def mixed(lake):
    configure(lake, zone_names={"trusted": "Silver"})
    recent, old = utc_now() - timedelta(hours=1), utc_now() - timedelta(days=5)
    ends = {
        "done": "published",
        "fresh": "trusted",
        "archived": "raw",
        "landed": "landing",
        "skipped": "trusted",
    }
    events = [event for key, end in ends.items() for event in journey(key, end, recent)]
    lake.file_events.append(events + journey("expired", "trusted", old))
    statuses = {
        "done": "success",
        "fresh": "failed",
        "expired": "failed",
        "skipped": "skip",
        "foreign": "error",
    }
    lake.publish_events.append([publish(key, status, recent) for key, status in statuses.items()])
    return lake


def taken(plan):
    return {trigger.file_key for trigger in plan.triggers}


def test_recover_sends_each_file_from_the_latest_zone_that_holds_it(mixed):
    apply_plan(mixed, ADMIN, plan_keys(mixed, RECOVER, KEYS))
    sent = [decode_messages(message.body)[0] for message in mixed.queue.receive(100)]
    assert {message.url: message.request.command for message in sent} == {
        "/lake/trusted/fresh.csv": "restart",
        "/lake/raw/expired.csv": "load_trusted",
        "/lake/raw/archived.csv": "load_trusted",
        "/lake/landing/landed.csv": "load_raw",
    }


def test_restart_says_why_it_leaves_a_file_out(mixed):
    plan = plan_keys(mixed, RESTART, KEYS)
    reasons = {file.file_key: file.reason for file in plan.left_out}
    assert taken(plan) == {"done", "fresh", "skipped"}
    assert reasons["expired"] == "Its time in Silver is over. Use Load Silver."
    assert reasons["archived"] == reasons["landed"] == "It never reached Silver. Use Recover."
    assert "another pipeline" in reasons["foreign"]


def test_skip_takes_only_unpublished_files(mixed):
    assert taken(plan_keys(mixed, SKIP, KEYS)) == {"fresh", "expired", "archived", "landed"}


def test_load_trusted_names_the_files_that_stay_skipped(mixed):
    assert [file.file_key for file in plan_keys(mixed, LOAD_TRUSTED, KEYS).staying_skipped] == ["skipped"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_no_files_and_unknown_files_make_an_empty_plan(lake, kind):
    assert plan_keys(lake, kind, []).selected == 0
    assert len(plan_keys(lake, kind, ["unknown", "unknown"]).left_out) == 1


@pytest.mark.slow
def test_the_commands_skip_recover_and_restart(lake, dls):
    def run(*words):
        counts = dls(*words, "--json", lake=lake).json
        work(lake)
        return counts["applied"], counts["excluded"]

    register(lake, target={"method": "merge", "keys": ["wrong"]})
    for number in range(3):
        drop(lake, f"shop/orders_{number}.csv", f"id\n{number}\n")
    work(lake)
    report = dls("publishes", "--json", lake=lake).json
    assert report["failures"] == [{"error_type": "MissingColumn", "count": 3}]
    assert list(report["operations"][0]) == lake.publish_events.schema.names
    assert "MissingColumn" in dls("publishes", lake=lake).out
    register(lake)

    assert run("skip") == (0, 0)
    assert run("skip", "--search", "orders_0", "--yes") == (1, 0)
    assert "Stays skipped" in dls("load-trusted", lake=lake).err
    assert run("recover", "--yes") == (2, 1)
    assert len(published_rows(lake)) == 2
    assert run("restart", "--yes") == (3, 0)
    metrics = dls("publishes", "--json", lake=lake).json["metrics"]
    assert (metrics["published"], metrics["rows_inserted"], len(published_rows(lake))) == (3, 3, 3)
