from dataclasses import replace
from datetime import timedelta

import pytest

from dls_core.trace import publishes
from dls_core.trace.file_states import file_states
from dls_core.trace.publishes import Metrics, PublishFilters
from dls_core.trace.statuses import Status
from dls_core.trace.window import Window
from tests.support.events import EARLIER, NOW, event, journey, publish
from tests.support.lakes import new_lake

DAY = Window(NOW - timedelta(days=1), NOW)
LONG_AGO = NOW - timedelta(days=10)


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake", lambda: NOW)


def failure(key, error, **more):
    return replace(publish(key, "FAILED"), error=error, **more)


def test_metrics_count_the_newest_status_however_it_is_spelled(lake):
    statuses = {"a": " Success ", "b": "COMPLETED", "c": "Error", "d": "skip", "e": "loading", "f": None}
    lake.publish_events.append(
        [publish(key, "started") for key in "abcd"] + [publish("old", "fail", LONG_AGO)]
    )
    assert publishes.publish_metrics(lake, DAY).in_progress == 4
    child = replace(publish("a", "published"), publish_id="child")
    lake.publish_events.append([*(publish(key, status) for key, status in statuses.items()), child])
    assert publishes.publish_metrics(lake, DAY) == Metrics(7, 3, 1, 2, 1, 9, 6)


@pytest.mark.parametrize(
    "text",
    [
        "Row {n} of orders_{n}.csv: can't cast '{name} x' to int",
        "Timeout after {n}.5s (request {n:08x}-abcd-beef) writing s3://lake/{name}/part",
        "Column {name} does not exist",
        "No write access to {name}: ask its owner",
        "Traceback (most recent call last):\n  File \"{name}.py\", line {n}\nKeyError: '{name}'\n",
    ],
)
def test_one_cause_is_one_group_when_the_writer_gave_no_type(lake, text):
    names = ["amount", "price", "città", "total"] * 25
    lake.publish_events.append(
        [
            failure(f"f{n}", text.format(n=n * 977, name=name), target_table=name, error_type=" " * (n % 2))
            for n, name in enumerate(names)
        ]
    )
    assert [group.files for group in publishes.failure_groups(lake, DAY)] == [100]


def test_other_causes_stay_apart_and_the_largest_is_first(lake):
    texts = ["Connection refused", "Connection reset", "Table locked", "Table is missing", None]
    typed = [failure(key, f"Any {key}", error_type="Typed") for key in "xy"]
    lake.publish_events.append([*(failure(f"f{n}", text) for n, text in enumerate(texts)), *typed])
    causes = [group.cause for group in publishes.failure_groups(lake, DAY)]
    assert causes[0] == "Typed"
    assert set(causes[1:]) == {*texts[:-1], "No error was recorded"}
    assert sorted(publishes.operation_files(lake, DAY, PublishFilters(cause="Typed"))) == ["x", "y"]


@pytest.mark.parametrize(
    ("filters", "keys"),
    [
        (PublishFilters(), ["k2", "k1"]),
        (PublishFilters(search=" LINES"), ["k2"]),
        (PublishFilters(search="k1"), ["k1"]),
        (PublishFilters(search="%' or 1=1"), []),
        (PublishFilters(statuses=(Status.PUBLISHED,)), ["k1"]),
        (PublishFilters(levels=("$.lines",), sourcefiles=("shop/orders",)), ["k2"]),
        (PublishFilters(systems=("erp",)), []),
    ],
)
def test_the_log_is_filtered_and_paged(lake, filters, keys):
    later = publish("k2", "failed", EARLIER + timedelta(hours=1))
    lake.publish_events.append(
        [publish("k1", "success"), replace(later, target_table="lines", source_level="$.lines")]
    )
    assert publishes.count_operations(lake, DAY, filters) == len(keys)
    assert publishes.operation_rows(lake, DAY, filters)["file_key"].to_pylist() == keys
    assert publishes.operation_rows(lake, DAY, filters, 1, 1)["file_key"].to_pylist() == keys[1:]


def test_retention_runs_from_trusted_or_else_from_the_first_attempt(lake):
    def expired():
        return {
            file["file_key"]: file["expired"] for file in file_states(lake, ["ours", "theirs"]).to_pylist()
        }

    assert expired() == {"ours": False, "theirs": False}
    lake.file_events.append(journey("ours", "trusted", LONG_AGO))
    lake.publish_events.append(
        [publish(key, "failed", at) for key in ("ours", "theirs") for at in (LONG_AGO, EARLIER)]
    )
    assert expired() == {"ours": True, "theirs": True}
    lake.file_events.append([event("ours", "trusted", LONG_AGO, event_at=EARLIER)])
    assert expired() == {"ours": False, "theirs": True}
    assert file_states(lake, ["ours"])["expires_at"][0].as_py() == EARLIER + timedelta(days=3)
