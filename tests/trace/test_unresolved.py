from datetime import timedelta

import pytest

from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_actions.recover import RECOVER
from dls_core.actions.file_actions.skip import SKIP
from dls_core.actions.retrigger import plan_files, plan_keys
from dls_core.actions.retrigger_sending import apply_plan
from dls_core.health.status import check_health
from dls_core.lake.lake import open_lake
from dls_core.lake.tables.rows import WITHDRAWN
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.funnel import Verdict, funnel
from dls_core.trace.publishes import publish_metrics
from dls_core.trace.unresolved import superseded_files, unmatched_files, unresolved_files
from dls_core.trace.window import Window
from tests.support.events import EARLIER, NOW, event, journey, publish
from tests.support.feeds import ADMIN, drop, register, work
from tests.support.lakes import new_lake


def last_hour(lake):
    return funnel(lake, Window(lake.clock() - timedelta(hours=1), lake.clock() + timedelta(minutes=1)))


def test_a_broken_file_is_superseded_when_its_path_is_published(tmp_path):
    lake = new_lake(tmp_path / "live")
    register(lake)
    drop(lake, "shop/orders_1.csv", "")
    work(lake)
    assert (check_health(lake).files.summary, last_hour(lake).superseded) == ("1 stuck", 0)
    drop(lake, "shop/orders_1.csv", "id\n1\n")
    work(lake)
    found = last_hour(lake)
    assert (check_health(lake).files.summary, found.superseded, found.skipped) == ("None stuck", 1, 0)
    assert {box.verdict for box in found.boxes[1:]} == {Verdict.HEALTHY}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "feed", "days_later", "is_superseded"),
    [
        ("orders", "orders", {}, 2, True),
        ("orders", "orders", {}, -2, False),
        ("orders", "orders", {"target": {"on_resend": "append"}}, 2, False),
        *(
            ("orders", "orders", {"pattern": "orders.csv", "target": target}, 2, is_superseded)
            for target, is_superseded in (
                ({}, False),
                ({"method": "merge", "keys": ["id"]}, False),
                ({"method": "replace_day"}, False),
                ({"method": "overwrite"}, True),
                ({"on_resend": "replace"}, True),
            )
        ),
        ("orders_2026-03-01", "orders_2026-03-01_v2", {"expected_per_day": 1}, 2, True),
        ("orders_20260301060000", "orders_20260301090000", {"expected_per_day": 1}, 2, True),
        ("orders_01032026", "orders_01032026 (1)", {"target": {"method": "replace_day"}}, 2, True),
        ("orders_2026-03-01_05", "orders_2026-03-01_06", {"expected_per_day": 24}, 2, False),
        ("orders_2026-03-01", "orders_2026-03-02", {"expected_per_day": 1}, 2, False),
        ("orders_1", "orders_2", {"expected_per_day": 1}, 2, False),
    ],
)
def test_only_a_later_file_for_the_same_data_supersedes(lake, old, new, feed, days_later, is_superseded):
    register(lake, **feed)
    old_names, new_names = (
        {"file_name": f"{name}.csv", "url": f"/landing/{name}.csv"} for name in (old, new)
    )
    lake.file_events.append(
        [event("old", "landing", **old_names), event("old", "raw", after=1, error="No", file_name=None)]
    )
    assert unresolved_files(lake).total == 1
    lake.file_events.append(journey("new", detected_at=EARLIER + timedelta(days=days_later), **new_names))
    assert (superseded_files(lake) == {"old"}, unresolved_files(lake).total == 0) == (is_superseded,) * 2


@pytest.mark.slow
def test_recover_leaves_a_superseded_file_out_and_other_actions_name_it(tmp_path):
    lake = new_lake(tmp_path / "live")
    register(lake, expected_per_day=1)
    for name, content in (("03-01", ""), ("03-02", ""), ("03-01_v2", "id\n1\n")):
        drop(lake, f"shop/orders_2026-{name}.csv", content)
        work(lake)
    keys = [*superseded_files(lake), *(file.file_key for file in unresolved_files(lake).files)]
    recover, load, skip = (plan_keys(lake, kind, keys) for kind in (RECOVER, LOAD_TRUSTED, SKIP))
    assert [file.file_name for file in recover.triggers] == ["orders_2026-03-02.csv"]
    assert "superseded" in recover.left_out[0].reason
    assert (len(load.triggers), [file.file_name for file in load.superseded]) == (
        2,
        ["orders_2026-03-01.csv"],
    )
    assert (len(skip.triggers), skip.superseded) == (2, ())


def test_an_unmatched_file_that_was_deleted_and_skipped_is_gone_from_the_list(tmp_path):
    lake = new_lake(tmp_path / "live")
    stray = drop(lake, "stray.csv", "id\n1\n")
    work(lake)
    stray.unlink()
    apply_plan(lake, ADMIN, plan_files(lake, SKIP, unmatched_files(lake).files))
    work(lake)
    assert unmatched_files(lake).total == unresolved_files(lake).total == 0
    assert not {box.verdict for box in last_hour(lake).boxes} & {Verdict.LOSS, Verdict.EMPTY}


def test_superseded_publishes_are_counted_without_caching_whole_files(lake):
    day, later = Window(NOW - timedelta(days=1), NOW), EARLIER + timedelta(minutes=1)
    lake.now += timedelta(days=3)
    lake.file_events.append(
        journey("old", "trusted", url="/landing/a.csv")
        + journey("new", detected_at=later, url="/landing/a.csv")
    )
    lake.publish_events.append([publish("old", "failed"), publish("new", "published", later)])
    metrics = publish_metrics(lake, day)
    assert (metrics.failed, metrics.superseded) == (0, 1)
    with trace_cache(lake).operations(NOW.date()) as db:
        assert db.execute("from files").fetchall() == []

    lake.file_events.append([event("new", WITHDRAWN, later, 60, url=None)])
    for reader in (lake, open_lake(lake.store.url(), lake.clock)):
        assert publish_metrics(reader, day).failed == 1
        assert {file.file_key for file in unresolved_files(reader).files} == {"old", "new"}
