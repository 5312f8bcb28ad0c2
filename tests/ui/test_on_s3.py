"""The pages, the commands and the health route on a lake in a bucket."""

import pytest

from dls_core.api.routes import _health
from dls_core.lake.heartbeats import Heartbeat, write_heartbeat
from dls_core.ui.navigation import PAGES
from tests.support.feeds import drop, published_rows
from tests.support.pages import shown_text

CATALOG = """
sourcefiles:
  - {system: shop, name: orders, pattern: shop/orders_*.csv, file_type: csv, expected_per_day: 1}
monitors:
  - name: orders
    table: shop_orders
    rules:
      - {name: rows, metric: row_count, expect: "> 0"}
      - {name: own, metric: sql, sql: "select max(id::int) from ${tableName}", expect: "> 0"}
"""


def test_every_page_and_the_main_commands(s3_lake, dls, open_page, tmp_path):
    def run(*words):
        outcome = dls(*words, "--json", lake=s3_lake)
        assert outcome.exit_code == 0, outcome
        return outcome.json

    (tmp_path / "catalog.yaml").write_text(CATALOG)
    run("apply", tmp_path / "catalog.yaml")
    drop(s3_lake, "shop/orders_1.csv", "id\n1\n7\n")
    run("worker", "--once")
    assert [step["count"] for step in run("funnel")[1:]] == [1, 1, 1, 1]
    assert [one["last_seen_on"] for one in run("files")] == ["published"]
    assert [one["received"] for one in run("checklist")] == [1]
    assert run("publishes")["metrics"]["rows_inserted"] == 2
    assert [one["value"] for one in run("quality", "run", "orders")["results"]] == [2, 7]
    assert [run(action, "--yes")["applied"] for action in ("load-raw", "load-trusted")] == [1, 1]
    assert run("worker", "--once") == {"files": 2}
    assert (len(published_rows(s3_lake)), run("verify")) == (2, [])
    assert "shop_orders" in dls("export", lake=s3_lake).out

    for page in PAGES:
        app = open_page(s3_lake, page.path)
        faults = [one.value for one in (*app.exception, *app.error) if "No worker" not in one.value]
        assert app.title and not faults, page.path


@pytest.mark.parametrize(("service", "path"), [("s3", "trace"), ("sqs", "health")])
def test_what_is_down_shows_as_down_until_it_is_back(aws, s3_lake, open_page, service, path):
    assert "(503)" not in shown_text(open_page(s3_lake, path))
    aws.front.down.add(service)
    assert "(503)" in shown_text(open_page(s3_lake, path))
    assert _health(lambda: s3_lake).status_code == 503
    aws.front.reset()
    assert "(503)" not in shown_text(open_page(s3_lake, path))
    now = s3_lake.clock()
    write_heartbeat(s3_lake.store, Heartbeat(worker_id="w", host="h", started_at=now, beat_at=now))
    assert _health(lambda: s3_lake).status_code == 200
