from datetime import timedelta

import pyarrow as pa
from deltalake import write_deltalake

from dls_core.lake.heartbeats import Heartbeat, read_heartbeats, write_heartbeat
from dls_core.pipeline import upkeep
from tests.support.feeds import drop, published_rows, register, work
from tests.support.worker import reached


def test_small_files_are_compacted_and_no_row_changes(lake, monkeypatch):
    monkeypatch.setattr(upkeep, "_SMALL_FILES_ALLOWED", 2)
    register(lake, target={"partition_by": "city"})
    for number in range(3):
        drop(lake, f"shop/orders_{number}", f"id,city\n{number},Åre\n{number},\n")
        work(lake)
    with lake.published("shop_orders").latest() as target, lake.file_events.latest() as trace:
        assert (len(target.file_uris()), len(trace.file_uris())) == (2, 1)
    assert sorted(row["id"] for row in published_rows(lake)) == ["0", "0", "1", "1", "2", "2"]
    assert len(reached(lake, "published")) == 3


def test_a_table_that_something_else_writes_is_not_compacted(lake, monkeypatch):
    monkeypatch.setattr(upkeep, "_SMALL_FILES_ALLOWED", 1)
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
