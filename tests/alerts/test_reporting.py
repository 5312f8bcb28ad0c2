import shutil
from concurrent.futures import ThreadPoolExecutor
from random import Random

from dls_core.alerts.outbox import outbox
from dls_core.alerts.problems import Severity
from dls_core.alerts.reporting import problem_states, report, report_in_turn
from dls_core.lake.lake import open_lake
from tests.support.alerts import alert_state

FINE, WARNING, CRITICAL = Severity


def told(lake, *alert_states):
    for one in alert_states:
        report(lake, [one])
    return [entry.alert.change for entry in outbox(lake)]


def test_only_a_start_a_worsening_and_a_recovery_are_told(lake):
    course = map(alert_state, [FINE, WARNING, WARNING, CRITICAL, CRITICAL, WARNING, FINE, FINE, WARNING])
    assert told(lake, *course) == ["started", "worsened", "recovered", "started"]


def test_a_new_cause_is_a_worsening_and_so_is_one_that_returns(lake):
    course = [alert_state(causes=causes) for causes in ("a", "ab", "b", "b", "ab")]
    assert told(lake, *course) == ["started", "worsened", "worsened"]


def test_no_news_writes_nothing_and_reporting_never_sends(lake, webhook):
    report(lake, [alert_state()])
    version = lake.alerts.version()
    report(lake, [alert_state(detail="4 rows"), alert_state(FINE, "other")])
    assert (lake.alerts.version(), webhook.requests) == (version, [])


def test_several_workers_tell_it_once(lake):
    workers = [open_lake(lake.store.url(), lake.clock) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda worker: report(worker, [alert_state()]), workers))
    assert told(lake) == ["started"]


def test_a_lost_table_is_logged_and_not_raised(lake, caplog):
    shutil.rmtree(lake.alerts.folder.url)
    report(lake, [alert_state()])
    assert "An alert could not be queued" in caplog.text


def test_a_problem_that_is_open_starts_for_a_new_subscriber_alone(lake):
    told(lake, alert_state(subscribers=("a",)), *[alert_state(subscribers=("a", "b"))] * 2, alert_state(FINE))
    assert [(entry.alert.change, entry.alert.subscribers) for entry in outbox(lake)] == [
        ("started", ["a"]),
        ("started", ["b"]),
        ("recovered", ["a", "b"]),
    ]


def test_a_new_process_finds_the_same_problems_without_loading_those_that_are_over(lake, monkeypatch):
    dice = Random(1)
    course = [
        alert_state(dice.choice([*Severity]), dice.choice("abcd"), dice.choice("xy")) for _ in range(200)
    ]
    report(lake, [alert_state()])
    assert problem_states(lake).sequence == 1
    report_in_turn(lake, lambda _problems: course)
    other, loaded = open_lake(lake.store.url()), []
    rows = other.alerts.rows
    monkeypatch.setattr(other.alerts, "rows", lambda wanted: loaded.extend(rows(wanted)) or loaded)
    assert problem_states(other) == problem_states(lake)
    assert len(loaded) < 25 < 100 < problem_states(lake).sequence
