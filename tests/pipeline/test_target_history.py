"""The worker removes what only versions older than `keep_history_days` use."""

import os
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pydantic import ValidationError

from dls_core.errors import Unavailable
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.catalog.sourcefiles import Target
from dls_core.lake.clock import utc_now
from dls_core.lake.lake import open_lake
from dls_core.pipeline.tasks import target_history
from dls_core.publishing.declarations import Declarations
from dls_core.publishing.targets.delta import DeltaTarget
from dls_core.publishing.targets.kinds import target_lock
from tests.support.feeds import drop, published_rows, register, work
from tests.support.tables import rebuild
from tests.support.targets import TABLE, put, stored_rows


def later(lake, **time):
    return open_lake(lake.store.url(), lambda: utc_now() + timedelta(**time))


def vacuum(lake, **time):
    target_history.vacuum_targets(later(lake, **time))


def replace_rows(lake, *days_ago, partition_by=()):
    """Writes a version for each age. Its one row has the version's number."""
    target = DeltaTarget(lake, TABLE, Path(), partition_by)
    for version, days in enumerate(days_ago):
        before = {one.key for one in lake.store.objects("published")}
        put(target, {"n": [version]}, removes_all=True)
        for key in {one.key for one in lake.store.objects("published")} - before if days else ():
            os.utime(lake.store.url(key), ((utc_now() - timedelta(days)).timestamp(),) * 2)


def stored(lake, table=TABLE):
    """The number of data files in a table's folder."""
    return sum("/_delta_log/" not in one.key for one in lake.store.objects(f"published/{table}"))


def row_of(lake, version):
    table = DeltaTable(lake.published(TABLE).url, version, storage_options=lake.store.delta_options())
    return pa.table(table.scan())["n"].to_pylist()


def test_a_file_stays_for_30_days_after_it_was_replaced_however_old_it_is(lake):
    register(lake)
    replace_rows(lake, 100, 90, 10, 5, partition_by=["n"])

    vacuum(lake)
    assert lake.store.folders(f"published/{TABLE}") == ["_delta_log", "n=1", "n=2", "n=3"]
    assert row_of(lake, 1) == [1]
    vacuum(lake, days=21)
    assert (stored(lake), row_of(lake, 2)) == (2, [2])
    vacuum(lake, days=999)
    assert (stored(lake), row_of(lake, 3)) == (1, [3])


def test_partitions_of_any_name_lose_their_old_files_and_no_other(lake):
    register(lake)
    name, values = "Store #", ["a b", "a%20b", "a+b", "å/ä", "a#b", "..", "x.parquet", "_delta_log"]
    target = DeltaTarget(lake, TABLE, Path(), [name])
    for _ in range(2):
        put(target, {name: values}, removes_all=True)

    vacuum(lake, days=31)

    assert stored(lake) == len(values)
    assert stored_rows(target, name) == sorted((one,) for one in values)


def test_a_file_that_was_written_before_the_limit_and_committed_after_it_stays(lake):
    register(lake)
    replace_rows(lake, 50, 31, 1)
    commit = lake.store.url(f"published/{TABLE}/_delta_log/{1:020}.json")
    os.utime(commit, ((utc_now() - timedelta(29)).timestamp(),) * 2)
    vacuum(lake)
    assert [row_of(lake, version) for version in range(3)] == [[0], [1], [2]]


@pytest.mark.parametrize(("days", "first_commit", "files"), [(90, 0, 25), (30, 19, 3), (7, 19, 1)])
def test_the_log_is_kept_as_long_as_the_files_and_at_least_30_days(lake, days, first_commit, files):
    register(lake, target={"keep_history_days": days})
    replace_rows(lake, *[60] * 23, 10, 10)
    vacuum(lake)
    commits = [one.key for one in lake.store.objects(f"published/{TABLE}") if one.key.endswith(".json")]
    assert (len(commits), stored(lake)) == (25 - first_commit, files)
    assert row_of(lake, 25 - files) == [25 - files]


@pytest.mark.parametrize("store", ["lake", pytest.param("s3_lake", marks=pytest.mark.slow)])
def test_at_zero_days_a_running_query_still_gets_an_hour(request, store):
    lake = request.getfixturevalue(store)
    register(lake, target={"keep_history_days": 0})
    replace_rows(lake, 0, 0)
    vacuum(lake, minutes=50)
    assert row_of(lake, 0) == [0]
    vacuum(lake, hours=2)
    assert (stored(lake), row_of(lake, 1)) == (1, [1])


def test_the_longest_setting_of_a_tables_current_source_files_counts(lake):
    for name, days in {"orders": "forever", "returns": 15, "gifts": 1}.items():
        register(lake, name=name, target={"table": TABLE, "keep_history_days": days})
    replace_rows(lake, 100, 20, 10, 5)

    def files_without(*names):
        lake.catalog.write([Change(Kind.SOURCEFILE, f"shop/{name}", None) for name in names], "test")
        vacuum(lake)
        return stored(lake)

    assert [files_without(), files_without("orders"), files_without("returns")] == [4, 3, 1]


def test_the_table_of_a_removed_source_file_keeps_its_setting(lake):
    register(lake, target={"keep_history_days": 7})
    replace_rows(lake, 20, 10, 5)
    lake.catalog.write([Change(Kind.SOURCEFILE, "shop/orders", None)], "test")
    vacuum(lake)
    assert stored(lake) == 2


def test_tables_of_others_are_left_alone(lake):
    register(lake)
    for table in (TABLE, "theirs") * 2:
        write_deltalake(lake.published(table).url, pa.table({"n": [1]}), mode="overwrite")
    vacuum(lake, days=99)
    assert (stored(lake), stored(lake, "theirs")) == (2, 2)


def test_a_target_is_not_listed_again_until_something_can_have_expired(lake, monkeypatch):
    register(lake)
    replace_rows(lake, 50, 10)
    vacuum(lake)
    for name in ("objects", "folders"):
        monkeypatch.setattr(type(lake.store), name, lambda _store, folder: pytest.fail(f"Listed {folder}."))
    vacuum(lake, days=19)
    monkeypatch.undo()
    vacuum(lake, days=21)
    assert stored(lake) == 1


def test_a_target_that_is_being_written_or_has_too_much_to_delete_is_taken_up_again(lake, monkeypatch):
    monkeypatch.setattr(target_history, "_STEPS_ON_DISK", 3)
    monkeypatch.setattr(target_history, "_STEPS_TO_OPEN", 1)
    register(lake)
    replace_rows(lake, *[50] * 5)
    with lake.store.lock(target_lock(TABLE)):
        vacuum(lake)
    left = [stored(lake)]
    for _ in range(2):
        vacuum(lake)
        left.append(stored(lake))
    assert left == [5, 3, 1]


def test_a_damaged_table_or_schedule_stops_no_other_target(lake):
    for name in ("broken", "orders"):
        register(lake, name=name)
    replace_rows(lake, 0, 0)
    for key in (f"published/shop_broken/_delta_log/{0:020}.json", "meta/_vacuum_schedule.json"):
        lake.store.write(key, b"{damaged")
    for _ in range(2):
        with pytest.raises(Unavailable, match="shop_broken"):
            vacuum(lake, days=31)
    assert stored(lake) == 1


@pytest.mark.slow
def test_the_worker_vacuums_every_table_of_a_target_and_it_can_still_be_verified_and_rebuilt(lake, dls):
    change_feed = {"method": "merge", "keys": ["id"], "sequence_by": "seq", "delete_when": {"op": ["D"]}}
    register(lake, file_type="json", target=change_feed)
    for seq in "12":
        changes = '[{"id": 1, "seq": N, "op": "U", "lines": [{"n": N}]}, {"id": 2, "seq": N, "op": "D"}]'
        drop(lake, f"shop/orders_{seq}", changes.replace("N", seq))
        work(lake)
    tables = lake.store.folders("published")
    assert [stored(lake, table) for table in tables] == [2, 2, 2]

    work(later(lake, days=31))

    assert [stored(lake, table) for table in tables] == [1, 1, 1]
    assert dls("verify", lake=lake).exit_code == 0
    rebuild(lake)
    assert [len(published_rows(lake, table)) for table in tables] == [1, 1, 1]


def test_the_setting_is_no_part_of_what_decides_a_rebuild(lake):
    sourcefiles = (register(lake, target={"keep_history_days": days}) for days in (30, 1, "forever"))
    assert len({Declarations.of(lake).target(one.named_target).fingerprint for one in sourcefiles}) == 1


def test_the_setting_is_days_or_forever():
    typed = [0, " 7 ", None, "", "For ever"]
    assert [Target(keep_history_days=one).keep_history_days for one in typed] == [0, 7, 30, 30, "forever"]
    for wrong in (-1, 1.5, True, "never", 10**9):
        with pytest.raises(ValidationError, match="whole number of days"):
            Target(keep_history_days=wrong)
    with pytest.raises(ValidationError, match="only for tables in the lake"):
        Target(keep_history_days=7, connection="warehouse")
