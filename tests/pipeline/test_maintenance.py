from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from dls_core.errors import Unavailable
from dls_core.lake.heartbeats import Heartbeat, read_heartbeats, write_heartbeat
from dls_core.pipeline.tasks import maintenance
from tests.support.feeds import drop, published_rows, register, work
from tests.support.worker import reached


def test_small_files_are_compacted_and_no_row_changes(lake, monkeypatch):
    monkeypatch.setattr(maintenance, "_SMALL_FILES_ALLOWED", 2)
    register(lake, target={"partition_by": "city"})
    for number in range(3):
        drop(lake, f"shop/orders_{number}", f"id,city\n{number},Åre\n{number},\n")
        work(lake)
    with lake.published("shop_orders").latest() as target, lake.file_events.latest() as trace:
        assert (len(target.file_uris()), len(trace.file_uris())) == (2, 1)
    assert sorted(row["id"] for row in published_rows(lake)) == ["0", "0", "1", "1", "2", "2"]
    assert len(reached(lake, "published")) == 3


def test_a_table_that_something_else_writes_is_not_compacted(lake, monkeypatch):
    monkeypatch.setattr(maintenance, "_SMALL_FILES_ALLOWED", 1)
    for number in range(3):
        write_deltalake(lake.published("theirs").url, pa.table({"n": [number]}), mode="append")
    assert len(published_rows(lake, "theirs")) == 3
    work(lake)
    with lake.published("theirs").latest() as table:
        assert table.version() == 2


def test_a_long_dead_workers_heartbeat_is_removed(lake):
    for name, age in {"gone": timedelta(hours=1), "late": timedelta(minutes=5)}.items():
        then = lake.clock() - age
        write_heartbeat(lake.store, Heartbeat(worker_id=name, host="h", started_at=then, beat_at=then))
    work(lake)
    assert [one.worker_id for one in read_heartbeats(lake.store)] == ["late"]


@pytest.mark.slow
@pytest.mark.parametrize("value", [True, datetime(2026, 3, 14, 10, tzinfo=UTC), Decimal("1.50"), "a b/c"])
def test_partitions_of_any_type_are_compacted(lake, monkeypatch, value):
    monkeypatch.setattr(maintenance, "_SMALL_FILES_ALLOWED", 1)
    register(lake, file_type="parquet", target={"partition_by": "part"})
    for number in range(2):
        buffer = pa.BufferOutputStream()
        pq.write_table(pa.table({"id": [number], "part": [value]}), buffer)
        drop(lake, f"shop/orders_{number}", buffer.getvalue().to_pybytes())
        work(lake)
    with lake.published("shop_orders").latest() as table:
        assert len(table.file_uris()) == 1
    assert len(published_rows(lake)) == 2


def test_a_table_that_cannot_be_compacted_does_not_keep_the_others_from_it(lake, monkeypatch):
    for name in ("broken", "orders"):
        register(lake, name=name)
    for number in range(2):
        for name in ("broken", "orders"):
            drop(lake, f"shop/{name}_{number}", f"id\n{number}\n")
        work(lake)
    next(Path(lake.published("shop_broken").url).glob("*.parquet")).write_text("damaged")
    monkeypatch.setattr(maintenance, "_SMALL_FILES_ALLOWED", 1)
    with pytest.raises(Unavailable, match="shop_broken"):
        maintenance.Maintenance(lake).compact()
    with lake.published("shop_orders").latest() as table:
        assert len(table.file_uris()) == 1


def test_compaction_keeps_empty_text_apart_from_null_in_a_partition(lake, monkeypatch):
    # An earlier release wrote such partitions.
    monkeypatch.setattr("dls_core.publishing.targets.delta.check_partition_values", lambda *_: None)
    monkeypatch.setattr(maintenance, "_SMALL_FILES_ALLOWED", 1)
    register(lake, file_type="json", target={"partition_by": "part"})
    for number in range(2):
        drop(lake, f"shop/orders_{number}", '[{"id": 1, "part": ""}, {"id": 2, "part": null}]')
        work(lake)
    assert {(row["id"], row["part"]) for row in published_rows(lake)} == {("1", ""), ("2", None)}
