"""Both kinds of target, driven directly."""

from dataclasses import replace
from datetime import date

import pyarrow as pa
import pytest

from dls_core.publishing.failures import ErrorType, PublishError
from dls_core.publishing.targets.base import TableChange, without
from dls_core.publishing.targets.delta import DeltaTarget
from dls_core.publishing.targets.kinds import open_target
from tests.support.feeds import register
from tests.support.lakes import new_lake
from tests.support.targets import TABLE, put, rows_of, shape_with, stored_rows

NAMED = {"_file_name": ["a.csv"], "_business_date": [date(2026, 3, 1)]}


@pytest.fixture
def target(lake, tmp_path):
    return open_target(lake, register(lake).named_target, tmp_path)


@pytest.fixture
def folder_lake(tmp_path):
    return new_lake(tmp_path / "folder")


@pytest.mark.parametrize("earlier", [None, {"id": ["0"]}, {"_file_name": ["x"], "_business_date": ["y"]}])
def test_a_table_gets_the_columns_that_name_the_file(target, earlier):
    if earlier:
        put(target, earlier)
    shape = shape_with({"id": ["1"]}, names_file=True)
    put(target, {"id": ["1"]} | NAMED, shape, removes_all=True)
    put(target, {"id": ["2"]} | NAMED, shape, file_key="second")

    assert target.shapes() == {"rows": shape}
    assert shape.schema.names == ["id", "_file_key", "_row_id", "_file_name", "_business_date"]
    assert stored_rows(target, "id", *NAMED) == [(id, "a.csv", date(2026, 3, 1)) for id in "12"]


def test_delivered_fields_with_those_names_stay_data(target):
    put(target, NAMED)

    assert target.shapes() == {"rows": shape_with(NAMED)}


def test_a_rebuild_streams_from_a_table_in_another_zone(lake, target, tmp_path):
    put(target, {"id": ["old"], "gone": ["x"]})
    shadow = DeltaTarget(lake, TABLE, tmp_path, zone="meta/_rebuilds/one")
    put(shadow, {"id": list(range(200_000))})
    shape = shadow.shapes()["rows"]
    change = TableChange(
        target.shapes()["rows"], shape, lambda: shadow.read(shape), frozenset(), True, rebuilds=True
    )
    target.prepare([change])()

    assert target.shapes() == {"rows": shape}
    assert stored_rows(target, "id") == [(id,) for id in range(200_000)]
    assert lake.store.folders("meta/_rebuilds/one") == [TABLE]


def test_a_rebuild_whose_rows_fail_raises_their_error_and_changes_nothing(target):
    put(target, {"id": ["old"]})
    shape = target.shapes()["rows"]

    def rows():
        yield rows_of(shape, {"id": ["new"] * 70_000})
        raise PublishError(ErrorType.TYPE_CONFLICT, "Does not fit.")

    with pytest.raises(PublishError, match="Does not fit"):
        target.prepare([TableChange(shape, shape, rows, frozenset(), True, rebuilds=True)])()
    assert stored_rows(target, "id") == [("old",)]


@pytest.mark.parametrize("partition_by", [[], ["id"], ["_business_date"]])
def test_a_rebuild_takes_todays_partitions_and_needs_no_old_file(folder_lake, tmp_path, partition_by):
    put(DeltaTarget(folder_lake, TABLE, tmp_path, ["region"]), {"id": ["0"], "region": ["north"]})
    for path in (folder_lake.store.root / "published").rglob("*.parquet"):
        path.unlink()
    target = DeltaTarget(folder_lake, TABLE, tmp_path, partition_by)
    data = {"id": ["1"], "region": pa.array([7])}
    put(target, data | NAMED, replace(shape_with(data), names_file=True), removes_all=True, rebuilds=True)

    assert stored_rows(target, "id", "region", "_business_date") == [("1", 7, date(2026, 3, 1))]
    with folder_lake.published(TABLE).latest() as table:
        assert (table.version(), table.metadata().partition_columns) == (1, partition_by)


def test_a_row_without_an_id_is_not_taken_for_a_removed_one():
    rows = pa.table({"_row_id": ["a", None, "b"]})
    assert without(rows, "_row_id", pa.array(["a"]))["_row_id"].to_pylist() == [None, "b"]
