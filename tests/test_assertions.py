import runpy

import pytest
import yaml

from dls_core.assertions import assert_logic, assert_query_value
from dls_core.errors import DlsError
from tests.support.docs import write_named_examples
from tests.support.feeds import drop, register, work


def deliver(lake, day, rows):
    drop(lake, f"shop/orders_{day}_{rows}", "id,day\n" + "".join(f"{n},2026-03-{day}\n" for n in range(rows)))
    work(lake)


@pytest.mark.slow
def test_the_manuals_assertion_fails_once_alerts_once_and_recovers(lake, tmp_path, webhook):
    write_named_examples("assertions.md", tmp_path)
    check = runpy.run_path(tmp_path / "checks.py")["check_orders"]
    register(lake)
    deliver(lake, 10, 10)
    check(lake.store.url())

    deliver(lake, 11, 2)
    for _ in range(2):
        with pytest.raises(AssertionError, match=r"2.*6.*See the orders feed"):
            check(lake)
    assert len(webhook.alerts) == 1

    deliver(lake, 11, 8)
    check(lake)
    assert len(webhook.alerts) == 2
    assert [row.verdict for row in sorted(lake.quality_results.rows(), key=lambda row: row.run_id)] == [
        "pass", "red", "red", "pass",
    ]  # fmt: skip


def test_the_tolerance_includes_its_edge(lake):
    assert_query_value(lake, "select 110", expected_result=100, tolerance_percent=10)
    with pytest.raises(AssertionError):
        assert_query_value(lake, "select 89.99", expected_result=100, tolerance_percent=10)


@pytest.mark.parametrize("query", ["select 1, 2", "select 1 union select 2", "select count(*) from nowhere"])
def test_a_query_that_gives_no_single_number_is_an_error_and_no_verdict(lake, query):
    with pytest.raises(DlsError):
        assert_query_value(lake, query, expected_result=1)


def test_the_manuals_logic_test_passes_and_a_wrong_query_shows_the_rows(dls, tmp_path):
    write_named_examples("assertions.md", tmp_path)
    assert dls("quality", "test", tmp_path).exit_code == 0

    (tmp_path / "totals.sql").write_text("select min(customer) as customer, sum(amount) as total from orders")
    outcome = dls("quality", "test", tmp_path / "totals.yaml", "--json")
    assert (outcome.exit_code, outcome.json[0]["missing"], outcome.json[0]["unexpected"]) == (
        1, [{"customer": "007", "total": "15"}], [{"customer": "007", "total": "114"}],
    )  # fmt: skip
    with pytest.raises(AssertionError, match=r"\+ got .*114"):
        assert_logic(tmp_path)


ROWS = [{"n": 2, "on": "2026-03-14", "ok": True}, {"n": 1, "on": "2026-03-15"}]


@pytest.mark.parametrize(
    ("changes", "passes"),
    [
        ({"expect": ROWS[::-1]}, True),
        ({"expect": [*ROWS, ROWS[0]]}, False),
        ({"expect": ROWS, "sql": "from t order by n", "ordered": True}, False),
        ({"sql": "select n / 10 + 0.1 as x from t", "expect": [{"x": 0.3}, {"x": "0.20"}]}, True),
        ({"sql": "select count(*) as c from t", "expect": [{"d": 2}]}, False),
        ({"given": {"t": []}, "types": {"t": {"n": "int"}}, "expect": []}, True),
        ({"sql": "select * from read_csv('t.csv')", "expect": []}, False),
    ],
)
def test_rows_are_compared_by_value(dls, tmp_path, changes, passes):
    test = {"name": "t", "sql": "select * from t", "given": {"t": ROWS}} | changes
    (tmp_path / "t.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    assert dls("quality", "test", tmp_path).exit_code == (0 if passes else 1)


def test_a_mistake_in_a_logic_test_is_named_with_its_line(dls, tmp_path):
    (tmp_path / "t.yaml").write_text(
        "tests:\n  - name: a\n    sql: select 1\n    given: {}\n    expekt: []\n"
    )
    outcome = dls("quality", "test", tmp_path / "t.yaml")
    assert outcome.exit_code == 2 and "line 5" in outcome.err


def test_uses_of_one_query_alert_apart_and_a_new_day_is_the_same_use(lake):
    query = "select {{ n }} where '{{ day }}' <> ''"
    for day in ("2026-03-14", "2026-03-15"):
        with pytest.raises(AssertionError):
            assert_query_value(lake, query, {"n": 2, "day": day}, expected_result=1)
        assert_query_value(lake, query, {"n": 1, "day": day}, expected_result=1)
    assert [alert.change for alert in lake.alerts.rows()] == ["started"]


@pytest.mark.parametrize(
    "condition", ["", "having count(*) > 0", "where n > (select count(*) from (values (1)))"]
)
def test_a_value_of_the_table_reaches_the_caller_and_no_alert(lake, webhook, condition):
    query = f"select max(n * 5) from (values (19753)) as t(n) {condition}"
    with pytest.raises(AssertionError, match=r"gave 98765.*expected 5"):
        assert_query_value(lake, query, expected_result=5)
    assert len(webhook.alerts) == 1 and "98765" not in str(webhook.alerts)
