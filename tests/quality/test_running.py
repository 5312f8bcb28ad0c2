from datetime import UTC, date, datetime, timedelta
from itertools import islice
from threading import Thread
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from dls_core.actions import quality as actions
from dls_core.actions.catalog import stored_version
from dls_core.config.validation_errors import ValidationErrors
from dls_core.errors import Conflict, InvalidInput, NotAllowed
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.lake import open_lake
from dls_core.quality import library
from dls_core.quality.measuring.measurement import PendingDelivery, PendingTable
from dls_core.quality.monitors.cron import slots_after
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Rule
from dls_core.quality.runs import history
from dls_core.quality.runs.run import RunKind, worst
from dls_core.quality.runs.running import evaluate, record
from tests.support.alerts import Clock
from tests.support.contracts import contract_of
from tests.support.feeds import OPERATOR, STEWARD, drop, published_rows, register, work
from tests.support.lakes import new_lake

HAS_ROWS = {"name": "has_rows", "metric": "row_count", "expect": "> 0", "strength": "strong"}
STEADY = {"name": "steady", "metric": "row_count", "baseline": "previous", "red": 10, "strength": "strong"}


def day(number, hour=0):
    return datetime(2026, 3, number, hour, tzinfo=UTC)


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake", Clock(day(20)))


def fill(lake, rows_by_day, mode="append"):
    days = [date(2026, 3, number) for number, rows in rows_by_day.items() for _ in range(rows)]
    write_deltalake(lake.published("t").url, pa.table({"dt": days, "n": range(len(days))}), mode=mode)


def watch(lake, *rules, table="t", **more):
    for rule in rules:
        based_on = stored_version(lake, Kind.RULE, library.rule_key(table, rule["name"]))
        actions.save_rule(lake, STEWARD, table, Rule(**rule), based_on)
    names = [rule["name"] for rule in rules]
    monitor = Monitor(**{"name": "m", "table": table, "range": "dt=$[yyyymmdd]", "rules": names} | more)
    actions.save_monitor(lake, STEWARD, monitor, stored_version(lake, Kind.MONITOR, "m"))
    return monitor


def run(lake, number):
    return actions.run_now(lake, STEWARD, "m", day(number))


def alerts(lake):
    return [alert.change for alert in sorted(lake.alerts.rows(), key=lambda alert: alert.sequence)]


def deliver(lake, monitor, key, rows, at):
    new = pa.table({"n": pa.array(range(rows), pa.int64())})
    pending = PendingDelivery(
        key, key, {"t": PendingTable(new.schema, lambda: iter(()), lambda: iter([new]))}
    )
    return record(lake, [evaluate(lake, monitor, RunKind.PUBLISH, at, pending=pending)])[0]


def test_a_missing_baseline_never_blocks_and_alerts_once(lake):
    fill(lake, {1: 5, 2: 5})
    watch(lake, STEADY | {"baseline": "day_7"}, block_on=["strong_red", "strong_error"])
    assert [(one.verdict, one.blocked) for one in (run(lake, 1), run(lake, 2))] == [
        ("no_baseline", False)
    ] * 2
    assert alerts(lake) == ["started"]


def test_a_rerun_replaces_its_sample_and_a_test_run_adds_none(lake):
    fill(lake, {1: 10, 2: 50, 3: 20})
    monitor = watch(lake, STEADY)
    run(lake, 1)
    fill(lake, {1: 10})
    assert run(lake, 1).verdict == "no_baseline"
    tested = actions.run_test(lake, STEWARD, monitor, day(2))
    assert (tested.verdict, tested.blocked, alerts(lake)) == ("red", False, ["started"])
    assert run(lake, 3).verdict == "pass"
    points = history.chart_points(lake, STEWARD, monitor, Rule(**STEADY))
    assert [(point.value, point.red_outside.high) for point in points] == [(20, None), (20, 22)]


def test_history_outlasts_new_thresholds_but_not_a_new_metric(lake):
    fill(lake, {1: 10, 2: 12})
    watch(lake, STEADY)
    first = run(lake, 1)
    watch(lake, STEADY | {"red": 20})
    assert run(lake, 2).verdict == "pass"
    watch(lake, STEADY | {"metric": "distinct_count", "columns": "n"})
    assert run(lake, 2).verdict == "no_baseline"
    assert history.run_by_id(lake, STEWARD, first.run_id) == first


def test_previous_reaches_back_any_distance(lake):
    monitor = watch(lake, STEADY, trigger="publish", range=None)
    deliver(lake, monitor, "old", 10, day(1) - timedelta(days=400))
    assert deliver(lake, monitor, "new", 10, day(1)).verdict == "pass"


def test_a_held_back_delivery_is_no_baseline_and_a_file_is_not_its_own(lake):
    monitor = watch(lake, STEADY, trigger="publish", range=None)
    deliver(lake, monitor, "a", 10, day(1))
    assert deliver(lake, monitor, "a", 10, day(1)).verdict == "no_baseline"
    assert deliver(lake, monitor, "bad", 99, day(1)).held_back
    assert deliver(lake, monitor, "b", 11, day(1)).verdict == "pass"
    assert [one.verdict for one in history.runs_of_file(lake, OPERATOR, "bad")] == ["red"]


def test_a_good_file_beside_or_after_the_bad_one_is_no_recovery(lake):
    monitor = watch(lake, HAS_ROWS, trigger="publish", range=None)
    deliver(lake, monitor, "bad", 0, day(19))
    deliver(lake, monitor, "beside", 1, day(19))
    assert alerts(lake) == ["started"]
    deliver(lake, monitor, "later", 1, day(21))
    assert alerts(lake) == ["started"]
    deliver(lake, monitor, "bad", 1, day(19))
    assert alerts(lake) == ["started", "recovered"]


def test_only_a_rerun_of_the_newest_day_is_a_recovery(lake):
    fill(lake, {1: 1})
    watch(lake, HAS_ROWS)
    assert run(lake, 2).blocked
    run(lake, 1)
    assert (alerts(lake), worst(history.latest_verdicts(lake)["t", None].verdicts.values())) == (
        ["started"],
        "red",
    )
    fill(lake, {2: 1})
    run(lake, 2)
    assert (alerts(lake), worst(history.latest_verdicts(lake)["t", None].verdicts.values())) == (
        ["started", "recovered"],
        "pass",
    )
    page = history.runs_of(lake, OPERATOR, "t", offset=1, limit=2)
    assert ([one.at for one in page.runs], page.total) == ([day(1), day(2)], 3)


@pytest.mark.parametrize(
    ("strength", "block_on", "blocked"),
    [
        ("strong", ["strong_red"], False),
        ("strong", ["strong_orange"], True),
        ("weak", ["strong_orange"], False),
    ],
)
def test_the_policy_decides(lake, strength, block_on, blocked):
    fill(lake, {1: 1})
    watch(
        lake, HAS_ROWS | {"expect": "> 5", "red": "= 0", "strength": strength}, block_on=block_on, alert_on=[]
    )
    assert (run(lake, 1).blocked, alerts(lake)) == (blocked, [])


def test_a_missing_table_is_an_error_and_a_disabled_rule_does_not_run(lake):
    watch(lake, HAS_ROWS, STEADY | {"enabled": False})
    assert [(one.rule.name, one.verdict) for one in run(lake, 1).results] == [("has_rows", "error")]


def test_a_backfill_gives_a_baseline_and_no_alert(lake):
    fill(lake, {number: number for number in range(1, 9)})
    watch(lake, STEADY | {"baseline": "avg_7d", "red": 100}, trigger="0 2 * * *")
    runs = actions.run_backfill(lake, STEWARD, "m", date(2026, 3, 1), date(2026, 3, 8))
    assert [one.at for one in runs] == [day(number, 2) for number in range(1, 9)]
    assert "100% above the 7-day average (4)" in runs[-1].results[0].message
    assert (run(lake, 8).verdict, alerts(lake)) == ("pass", [])


def test_a_whole_table_has_no_past_to_backfill(lake):
    watch(lake, STEADY, range=None)
    with pytest.raises(InvalidInput, match="every day would get today's sample"):
        actions.run_backfill(lake, STEWARD, "m", date(2026, 3, 1), date(2026, 3, 8))


@pytest.mark.slow
def test_each_slot_since_the_monitor_was_made_runs_once_among_workers(lake):
    fill(lake, {20: 1})
    watch(lake, HAS_ROWS, trigger="0 2 * * *")
    lake.clock.now = day(22)
    watch(lake, HAS_ROWS, trigger="0 2 * * *", subscribers=["team"])
    lake.clock.now = day(23, 2)
    workers = [Thread(target=work, args=[open_lake(lake.store.url(), lake.clock)]) for _ in range(3)]
    for step in (Thread.start, Thread.join):
        for worker in workers:
            step(worker)
    work(lake)
    assert [one.at for one in history.runs_of(lake, STEWARD, "t").runs] == [
        day(n, 2) for n in (23, 22, 21, 20)
    ]


@pytest.mark.slow
def test_a_new_worker_repeats_no_slot_however_long_ago_it_ran(lake):
    fill(lake, {20: 1})
    watch(lake, HAS_ROWS, trigger=f"0 2 21 {day(21).month} *")
    for days_later in (0, 10, 100):
        lake.clock.now = day(21, 3) + timedelta(days_later)
        work(open_lake(lake.store.url(), lake.clock))
        assert [one.at for one in history.runs_of(lake, STEWARD, "t").runs] == [day(21, 2)]


@pytest.mark.parametrize(
    ("cron", "since", "expected"),
    [
        ("30 2 * * *", "2026-03-28T12:00Z", ["29 01:00", "30 00:30"]),
        ("30 2 * * *", "2026-10-24T12:00Z", ["25 00:30", "26 01:30"]),
        ("30 2 * * *", "2026-10-25T01:10Z", ["26 01:30"]),
        ("*/30 * * * *", "2026-03-29T00:00Z", ["29 00:30", "29 01:00", "29 01:30"]),
        ("0 * * * *", "2026-10-24T22:30Z", ["24 23:00", "25 00:00", "25 02:00"]),
    ],
)
def test_slots_across_clock_changes(cron, since, expected):
    slots = slots_after(cron, datetime.fromisoformat(since), ZoneInfo("Europe/Stockholm"))
    assert [f"{slot:%d %H:%M}" for slot in islice(slots, len(expected))] == expected


def test_saving_is_authorised_checked_and_versioned(lake):
    fill(lake, {1: 1})
    with pytest.raises(NotAllowed):
        actions.save_rule(lake, OPERATOR, "t", Rule(**HAS_ROWS), 0)
    with pytest.raises(ValidationErrors, match="nope"):
        actions.save_rule(lake, STEWARD, "t", Rule(name="x", metric="min", columns="nope", expect="> 0"), 0)
    watch(lake, HAS_ROWS)
    actions.save_rule(lake, STEWARD, "t", Rule(**HAS_ROWS | {"expect": "> 1"}), 1)
    with pytest.raises(Conflict):
        actions.save_rule(lake, STEWARD, "t", Rule(**HAS_ROWS), 1)
    actions.save_rule(lake, STEWARD, "t", Rule(**STEADY), 0)
    actions.remove_rule(lake, STEWARD, "t", "has_rows")
    assert [monitor.rules for monitor in library.all_monitors(lake)] == [()]
    assert list(library.rules_of(lake, "t").values()) == [Rule(**STEADY)]


def mark_email(lake, hidden):
    email = {"dataType": "Varchar", "excludeFromProfiling": hidden}
    contract = contract_of(**{"id": "Integer", "E-mail Address": email})
    lake.catalog.write([Change(Kind.CONTRACT, "shop/orders", contract)], "test")


@pytest.fixture
def orders(lake):
    register(lake)
    mark_email(lake, hidden=False)
    lake.clock.now = datetime.now(UTC) + timedelta(minutes=1)
    drop(lake, "shop/orders_1.csv", "id,E-mail Address\n1,secret\n1,secret\n")
    work(lake)
    email = next(name for name in published_rows(lake)[0] if "mail" in name)
    failing = {"expect": "= 0", "keep_rows": True}
    by_sql = failing | {"metric": "sql", "sql": "select 1"}
    watch(
        lake,
        failing | {"name": "unique", "metric": "duplicate_count", "columns": "id"},
        by_sql | {"name": "renamed", "problem_rows_sql": f'select "{email}" as id from shop_orders'},
        by_sql | {"name": "wrapped", "problem_rows_sql": "select id, to_json(o) as j from ${tableName} o"},
        {"name": "groups", "metric": "group_count", "columns": email, "expect": "> 5"},
        table="shop_orders",
        range=None,
    )
    return lake


def shown(lake, stored):
    rows = [history.problem_rows(lake, STEWARD, stored, one.rule.name) for one in stored.results]
    return [str(one and one.to_pylist()) for one in rows[:3]] + [
        str(history.run_by_id(lake, STEWARD, stored.run_id))
    ]


def test_values_are_for_stewards_and_expire(orders):
    stored = run(orders, 1)
    assert all("secret" in text for text in shown(orders, stored))
    assert "secret" not in f"{history.run_by_id(orders, OPERATOR, stored.run_id)} {orders.alerts.rows()}"
    with pytest.raises(NotAllowed):
        history.problem_rows(orders, OPERATOR, stored, "unique")
    orders.clock.now += timedelta(days=15)
    work(orders)
    assert history.problem_rows(orders, STEWARD, stored, "unique") is None
    assert not list(orders.store.objects("meta/_problem_rows"))


@pytest.mark.slow
def test_an_excluded_column_is_neither_stored_nor_shown(orders):
    older = run(orders, 1)
    mark_email(orders, hidden=True)
    newer = run(orders, 2)
    assert not any("secret" in text for text in shown(orders, older))
    mark_email(orders, hidden=False)
    assert not any("secret" in text for text in shown(orders, newer))
    assert history.problem_rows(orders, STEWARD, newer, "unique")["id"].to_pylist() == [1, 1]
    assert newer.results[3].verdict == "red"


def test_a_monitor_in_another_letter_case_still_guards(lake):
    monitor = watch(lake, HAS_ROWS, table="T", trigger="publish", range=None)
    assert deliver(lake, monitor, "empty", 0, day(1)).held_back


def test_removing_a_monitor_ends_its_problem(lake):
    watch(lake, HAS_ROWS)
    run(lake, 1)
    actions.remove_monitor(lake, STEWARD, "m")
    assert alerts(lake) == ["started", "recovered"]


def test_a_backfill_adds_no_zeros_from_before_the_table_began(lake):
    fill(lake, {5: 10, 6: 10, 8: 10})
    watch(lake, STEADY | {"baseline": "avg_7d"})
    runs = actions.run_backfill(lake, STEWARD, "m", date(2026, 3, 1), date(2026, 3, 7))
    assert [(one.at.day, one.results[0].measurement.value) for one in runs] == [(5, 10), (6, 10), (7, 0)]
    assert run(lake, 8).verdict == "no_baseline"
    with pytest.raises(InvalidInput, match="no past to learn from"):
        actions.run_backfill(lake, STEWARD, "m", date(2026, 3, 1), date(2026, 3, 4))


def test_a_history_with_gaps_says_how_long_there_is_to_wait(lake):
    fill(lake, {1: 1, 7: 1})
    watch(lake, STEADY | {"baseline": "avg_7d"})
    run(lake, 1)
    assert "needs 1 more day of history (it has 6 of 7)" in run(lake, 7).results[0].message
    assert run(lake, 8).verdict == "red"


def test_a_run_by_hand_is_no_recovery_from_a_blocked_delivery(lake):
    fill(lake, {1: 1})
    monitor = watch(lake, HAS_ROWS | {"expect": "= 1"}, trigger="publish", range="table")
    assert deliver(lake, monitor, "bad", 2, day(19)).held_back
    assert (run(lake, 20).verdict, alerts(lake)) == ("pass", ["started"])
    deliver(lake, monitor, "later", 1, day(21))
    assert alerts(lake) == ["started"]
    deliver(lake, monitor, "bad", 1, day(19))
    assert alerts(lake) == ["started", "recovered"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", ["14/03/2026", "3/14/26 08:00", "14.3.2026", "2026/03/14", "14-Mar-2026", "20260314080000"]
)
def test_a_day_in_another_spelling_is_an_error_and_no_empty_range(lake, text):
    write_deltalake(lake.published("t").url, pa.table({"dt": [text]}))
    watch(lake, HAS_ROWS)
    (result,) = run(lake, 14).results
    assert (result.verdict, "dt is text, and spells its dates" in result.message) == ("error", True)
    assert text not in result.message
    assert run(lake, 4).results[0].measurement.value == 0


def test_a_range_in_the_spelling_of_its_column_finds_the_rows(lake):
    write_deltalake(lake.published("t").url, pa.table({"dt": ["04/03/2026", "04/03/2026", "03/04/2026"]}))
    watch(lake, HAS_ROWS, range="dt=$[dd/mm/yyyy-1]")
    assert run(lake, 5).results[0].measurement.value == 2


def test_a_sql_result_is_a_value_until_it_is_marked_as_a_figure(lake):
    write_deltalake(lake.published("t").url, pa.table({"salary": [987654]}))
    sql = "select max(salary) from (select salary, count(*) n from t group by 1)"
    rule = {"name": "top", "metric": "sql", "sql": sql, "expect": "< 5"}

    def is_seen(actor, stored):
        return "987654" in str(history.run_by_id(lake, actor, stored.run_id)).replace(",", "")

    watch(lake, rule, range=None)
    unmarked = run(lake, 1)
    assert (is_seen(STEWARD, unmarked), is_seen(OPERATOR, unmarked)) == (True, False)
    assert "987654" not in str(lake.alerts.rows()).replace(",", "")
    watch(lake, rule | {"figure": True}, range=None)
    marked = run(lake, 2)
    assert "987,654" in marked.results[0].message
    assert (is_seen(OPERATOR, unmarked), is_seen(OPERATOR, marked)) == (True, True)
    watch(lake, rule, range=None)
    assert not is_seen(OPERATOR, marked)


def test_a_backfill_stores_no_sample_for_later_today(lake):
    fill(lake, {19: 1, 20: 1})
    watch(lake, STEADY, trigger="0 6 * * *")
    runs = actions.run_backfill(lake, STEWARD, "m", date(2026, 3, 19), date(2026, 3, 20))
    assert [one.at for one in runs] == [day(19, 6)]
