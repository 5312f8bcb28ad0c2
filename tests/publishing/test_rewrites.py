"""A change to a Delta target rewrites only the data files that hold the rows it removes."""

import json
from pathlib import Path
from random import Random

import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable
from pyarrow import parquet

from dls_core.pipeline.tasks import maintenance
from dls_core.publishing.targets import delta_layout, delta_predicates
from dls_core.publishing.targets.delta import DeltaTarget
from tests.support.feeds import drop, register, work
from tests.support.lakes import new_lake
from tests.support.tables import rebuild
from tests.support.targets import TABLE, put, shape_with, stored_rows

ROWS = 400_000


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake")


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    monkeypatch.setattr(delta_layout, "_MERGED_FILE_ROWS", ROWS // 40)


def data_files(lake, table=TABLE):
    return {Path(uri) for uri in DeltaTable(lake.published(table).url).file_uris()}


def holding(files, column, values):
    wanted = [(column, "in", values)]
    return {one for one in files if parquet.read_table(one, columns=[column], filters=wanted)}


def rows_in(files):
    return sum(parquet.read_metadata(one).num_rows for one in files)


def removing(ids):
    return pa.table({"_file_key": [one.partition(":")[0] for one in ids], "_row_id": ids})


@pytest.mark.parametrize("numbers", [[7], [7, 150_000], range(100_000, 103_000)])
def test_replacing_rows_rewrites_the_files_that_hold_them(lake, tmp_path, numbers):
    target, ids = DeltaTarget(lake, TABLE, tmp_path, merges=True), [f"first:{one}" for one in numbers]
    put(target, {"id": range(ROWS)})
    before = data_files(lake)

    put(target, {"id": [-1]}, file_key="second", removed_rows=removing(ids))

    assert before - data_files(lake) == holding(before, "_row_id", ids)
    assert rows_in(data_files(lake) - before) < ROWS / 5
    expected = sorted({-1, *range(ROWS)} - {*numbers})
    assert pl.read_delta(target.url(TABLE))["id"].sort().to_list() == expected


@pytest.mark.parametrize("most_values", [1, 3, 30, 1000])
def test_blocks_of_any_size_remove_the_same_rows(lake, tmp_path, monkeypatch, most_values):
    monkeypatch.setattr(delta_predicates, "_MOST_VALUES", most_values)
    target, dice, expected = DeltaTarget(lake, TABLE, tmp_path, ["odd"], merges=True), Random(1), set()
    for key in ("a", "é'", "c", "d"):
        gone = dice.sample(sorted(expected), len(expected) // 4)
        put(target, {"odd": [0, 1] * 150}, file_key=key, removed_rows=removing(gone) if gone else None)
        expected = expected - {*gone} | {f"{key}:{row}" for row in range(300)}

    assert stored_rows(target, "_row_id") == sorted((one,) for one in expected)


@pytest.mark.parametrize("maps_columns", [False, True])
def test_rows_beside_a_replaced_one_stay_when_the_columns_change_or_are_mapped(lake, tmp_path, maps_columns):
    target = DeltaTarget(lake, TABLE, tmp_path, merges=True)
    put(target, {"id": [1, 2]})
    data = {"id": [3]} if maps_columns else {"id": [3], "note": ["new"]}
    if maps_columns:
        DeltaTable(target.url(TABLE)).alter.set_table_properties({"delta.columnMapping.mode": "name"})

    put(target, data, file_key="second", removed_rows=removing(["first:0"]))

    assert target.shapes() == {"rows": shape_with(data)}
    assert stored_rows(target, "id") == [(2,), (3,)]


def test_a_large_file_of_an_earlier_release_is_split_by_the_first_merge_into_it(lake, tmp_path):
    put(DeltaTarget(lake, TABLE, tmp_path), {"id": range(ROWS)})
    assert len(data_files(lake)) == 1
    target = DeltaTarget(lake, TABLE, tmp_path, merges=True)

    put(target, {"id": [7]}, file_key="second", removed_rows=removing(["first:7"]))

    assert max(rows_in([one]) for one in data_files(lake)) <= ROWS / 10


def test_removing_a_delivery_spares_files_whose_range_of_keys_merely_includes_it(lake, tmp_path):
    target = DeltaTarget(lake, TABLE, tmp_path)
    for key in "az":
        put(target, {"id": [key]}, file_key=key)
    DeltaTable(target.url(TABLE)).optimize.compact()
    compacted = data_files(lake)
    put(target, {"id": ["old"]}, file_key="m")

    put(target, {"id": ["new"]}, file_key="n", removed_files=frozenset("m"))

    assert compacted < data_files(lake)
    assert stored_rows(target, "id") == [("a",), ("new",), ("z",)]


ODD_TEXTS = ["", " ", "it's", "''", "a\\", "\\'", "a\nb", "\0", "%", "é" * 99, "z" * 99, "\U0010ffff" * 40]


@pytest.mark.parametrize("partitioned", [False, True])
@pytest.mark.parametrize("keys", [ODD_TEXTS, [-(2**63), -1, 0, 2**63 - 1], [float("nan"), -0.0, 1.5]])
def test_a_read_of_some_keys_misses_none(lake, tmp_path, keys, partitioned):
    name = 'the "Key".x'
    keys = [key for key in keys if key and len(str(key)) < 30] if partitioned else keys
    target = DeltaTarget(lake, TABLE, tmp_path, [name] * partitioned)
    for number, key in enumerate(keys):
        put(target, {name: [key]}, file_key=f"f{number}")
    shape = target.shapes()["rows"]

    for number, key in enumerate(keys):
        for wanted in ([key], [key, keys[0]]):
            found = pa.concat_tables(target.read(shape, [name, "_file_key"], like=pa.table({name: wanted})))
            assert f"f{number}" in found["_file_key"].to_pylist()


def test_a_read_of_some_keys_opens_only_the_files_that_can_hold_them(lake, tmp_path):
    target = DeltaTarget(lake, TABLE, tmp_path, merges=True)
    put(target, {"id": range(ROWS)})
    for path in data_files(lake) - holding(data_files(lake), "id", [5, 6]):
        path.unlink()

    (found,) = target.read(target.shapes()["rows"], ["id"], like=pa.table({"id": [5, 6]}))

    assert sorted(found["id"].to_pylist()) == [5, 6]


@pytest.mark.slow
def test_a_merge_stays_small_in_every_table_after_compaction_and_after_a_rebuild(lake, monkeypatch):
    rows, tables = 50_000, (TABLE, f"{TABLE}__lines", f"{TABLE}__deletions")
    monkeypatch.setattr(maintenance, "_SMALL_FILES_ALLOWED", 1)
    change_feed = {"method": "merge", "keys": ["id"], "sequence_by": "seq", "delete_when": {"op": ["D"]}}
    register(lake, file_type="json", profile=False, target=change_feed)

    def deliver(seq, ids):
        changes = ({"id": id, "seq": seq, "op": "UD"[id % 2], "lines": [{"n": id}]} for id in ids)
        drop(lake, f"shop/orders_{seq}.json", "\n".join(map(json.dumps, changes)))
        work(lake)

    deliver(1, range(2 * rows))
    for seq in range(2, 6):
        if seq == 5:
            history = DeltaTable(lake.published(TABLE).url).history()
            assert "OPTIMIZE" in [one["operation"] for one in history]
            rebuild(lake)
        before = {table: data_files(lake, table) for table in tables}
        deliver(seq, [seq * 5000, seq * 5000 + 1])
        for table in tables:
            assert 0 < rows_in(data_files(lake, table) - before[table]) <= rows / 2
            assert rows_in(data_files(lake, table)) == rows
        for new in (seq + 10, seq + 20):
            deliver(new, [-2 * new, -2 * new + 1])
        rows += 2
