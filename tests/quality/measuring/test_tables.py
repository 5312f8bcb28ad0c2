import json
import shutil
import struct
import subprocess
import sys
import zlib
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from dls_core.errors import NotAllowed, NotFound, Unavailable, UnreadableFile
from dls_core.lake.tables.rows import PublishEvent
from dls_core.quality.measuring.measurement import PendingDelivery, PendingTable
from dls_core.quality.measuring.tables import TableName, connection_faults, list_tables, open_path, open_table
from dls_core.quality.monitors.ranges import resolve_range
from tests.support.measuring import AT, Measurer, rule, sql

DAYS = pa.table({"dt": [date(2026, 3, 14)] * 2 + [date(2026, 3, 15)], "n": [1, 2, 4]})


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "root").mkdir()
    (tmp_path / "secrets.toml").write_text(
        f'[connections.exports]\ntype = "files"\nroot = "{tmp_path}/root"\n'
    )
    monkeypatch.setenv("DLS_SECRETS", str(tmp_path / "secrets.toml"))
    return tmp_path / "root"


@pytest.mark.parametrize("day", [pa.date32(), pa.string()])
def test_only_the_ranges_partitions_are_read(lake, day):
    folder = Path(lake.published("t").url)
    write_deltalake(folder, DAYS.cast(pa.schema({"dt": day, "n": pa.int64()})), partition_by=["dt"])
    (wanted,) = (folder / "dt=2026-03-14").iterdir()
    shutil.rmtree(folder / "dt=2026-03-15")
    with open_table(lake, "t") as table:
        measured = Measurer(table).values(rule("sum", "n"), rule("table_size"), range="dt=$[yyyymmdd-1]")
        assert measured == [3, wanted.stat().st_size]
        with pytest.raises(Unavailable):
            Measurer(table).measure(rule("sum", "n"))


def test_only_the_needed_columns_are_read(tmp_path):
    write_deltalake(tmp_path / "t", DAYS)
    (file,) = (tmp_path / "t").glob("*.parquet")
    unneeded = pq.read_metadata(file).row_group(0).column(0)
    with file.open("r+b") as damaged:
        damaged.seek(unneeded.dictionary_page_offset or unneeded.data_page_offset)
        damaged.write(b"\xff" * unneeded.total_compressed_size)
    for path in (file, file.parent):
        with open_path(path) as table:
            assert Measurer(table).values(rule("sum", "n"), sql("select sum(n) from ${tableName}")) == [7, 7]
    with open_path(file) as table:
        assert Measurer(table).error(rule("distinct_count", "dt"))


def test_partitions_of_every_type_are_found(tmp_path):
    parts = {
        "at": [datetime(2026, 3, 14, 10, tzinfo=UTC), datetime(2026, 3, 15, tzinfo=UTC), None],
        "hour": pa.array([5, 6, None], pa.int8()),
        "paid": [True, False, None],
        "shop": ["Å 50%/it's", "b", None],
    }
    write_deltalake(tmp_path / "t", pa.table({"n": [1, 2, 4], **parts}), partition_by=list(parts))
    (wanted,) = (tmp_path / "t").glob("*/hour=5/*/*/*.parquet")
    with open_path(tmp_path / "t") as table:
        for each in ("at=20260314", "hour=05", "paid=TRUE", "shop=Å 50%/it's"):
            measured = Measurer(table).values(rule("sum", "n"), rule("table_size"), range=each)
            assert measured == [1, wanted.stat().st_size]
        assert Measurer(table).count("hour=300") == 0


def test_a_parquet_folder_is_one_table_with_partitions(tmp_path):
    folder = tmp_path / "sales [2026]"
    pq.write_to_dataset(DAYS, folder, partition_cols=["dt"])
    (wanted,) = (folder / "dt=2026-03-14").iterdir()
    with open_path(folder) as table:
        rules = rule("sum", "n"), rule("table_size"), sql("select sum(n) from ${tableName}")
        assert Measurer(table).values(*rules, range="dt=20260314") == [3, wanted.stat().st_size, 7]


def test_built_in_rules_share_one_scan_and_the_delivery_is_only_its_new_rows(lake):
    scans = []

    def rows(name, part):
        scans.append(name)
        yield part

    table = PendingTable(DAYS.schema, lambda: rows("kept", DAYS[:2]), lambda: rows("new", DAYS[2:]))
    write_deltalake(lake.published("other").url, DAYS)
    with open_table(lake, "T", pending=PendingDelivery("k", "k.csv", {"t": table})) as opened:
        rules = rule("sum", "n"), rule("distinct_count", "dt"), rule("null_percent", "n"), rule("row_count")
        assert Measurer(opened).values(*rules, range="delivery") == [4, 1, 0, 1]
        assert scans == ["new"]
        assert Measurer(opened).values(*rules) == [7, 2, 0, 3]
        assert Measurer(opened).values(sql("select count(*) from t join other using (n)")) == [3]
        parts = (None, "n=1", "n=9")
        whole, part, none = (Measurer(opened).values(rule("table_size"), range=each)[0] for each in parts)
        assert whole > part > none


def test_a_table_stays_at_the_version_it_was_opened_at(lake):
    write_deltalake(lake.published("t").url, DAYS)
    with open_table(lake, "t") as table:
        write_deltalake(lake.published("t").url, DAYS, mode="append")
        assert Measurer(table).count(None) == 3


def test_the_delivery_of_a_stored_table_is_the_named_or_the_newest_one(lake):

    write_deltalake(lake.published("t").url, pa.table({"_file_key": ["z", "a", "a"]}))
    with open_table(lake, "t") as table:
        assert "No delivery" in Measurer(table).error(rule("row_count"), range="delivery")
        lake.publish_events.append(
            [
                PublishEvent(key, key, *[None] * 3, "t", None, None, status, *[None] * 3, AT, AT.date(), at)
                for key, status, at in [
                    ("z", "published", AT.replace(hour=1)),
                    ("a", "published", AT.replace(hour=2)),
                    ("b", "failed", AT.replace(hour=3)),
                ]
            ]
        )
        assert Measurer(table).count("delivery") == 2
        assert (
            table.measure([rule("row_count")], resolve_range("delivery", AT, UTC, "z"), AT, UTC)[0].value == 1
        )


def test_freshness_without_a_column_is_the_last_write_and_not_the_last_maintenance(tmp_path):
    for _ in range(2):
        write_deltalake(tmp_path / "t", DAYS, mode="append")
    written = next(iter(DeltaTable(tmp_path / "t").history()))["timestamp"] / 1000
    DeltaTable(tmp_path / "t").optimize.compact()
    with open_path(tmp_path / "t") as table:
        at = datetime.fromtimestamp(written + 7200, UTC)
        assert Measurer(table).values(rule("freshness"), at=at) == [pytest.approx(2, abs=1e-8)]


def test_column_mapping_and_deletion_vectors(tmp_path):

    folder = tmp_path / "t"
    (folder / "_delta_log").mkdir(parents=True)
    pq.write_table(pa.table({"col-1": [1, 2, 4, 8]}), folder / "part.parquet")
    # A 64-bit roaring bitmap of one container, which holds the row 1.
    bitmap = struct.pack("<IQI", 1681511377, 1, 0) + struct.pack("<IIHHIH", 12346, 1, 0, 0, 16, 1)
    vector = folder / "deleted.bin"
    vector.write_bytes(
        b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    )
    mapping = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"}
    schema = {
        "type": "struct",
        "fields": [{"name": "Net sum", "type": "long", "nullable": True, "metadata": mapping}],
    }
    features = ["columnMapping", "deletionVectors"]
    protocol = {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": features,
        "writerFeatures": features,
    }
    metadata = {
        "id": "t",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(schema),
        "partitionColumns": [],
        "configuration": {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "1"},
    }
    deleted = {"storageType": "p", "pathOrInlineDv": vector.as_uri(), "offset": 1, "sizeInBytes": len(bitmap)}
    added = {
        "path": "part.parquet",
        "partitionValues": {},
        "size": (folder / "part.parquet").stat().st_size,
        "modificationTime": 0,
        "dataChange": True,
        "stats": '{"numRecords": 4}',
        "deletionVector": {**deleted, "cardinality": 1},
    }
    actions = [{"protocol": protocol}, {"metaData": metadata}, {"add": added}]
    (folder / "_delta_log" / f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
    with open_path(folder) as table:
        measurer = Measurer(table)
        assert measurer.values(rule("row_count"), rule("sum", "net sum"), rule("table_size")) == [
            3,
            13,
            added["size"],
        ]
        assert [measurer.count(f"Net sum={n}") for n in (2, 4)] == [0, 1]


def test_tables_are_listed_from_the_lake_and_its_connections(lake, root):
    write_deltalake(lake.published("theirs").url, DAYS)
    lake.store.make_folder("published/empty")
    write_deltalake(root / "sales" / "orders", DAYS, partition_by=["dt"])
    pq.write_to_dataset(DAYS, root / "days", partition_cols=["dt"])
    pq.write_table(DAYS, root / "sales" / "one.parquet")
    names = ["days", "sales/one.parquet", "sales/orders"]
    assert list_tables(lake) == [TableName("theirs"), *(TableName(name, "exports") for name in names)]
    for name in names:
        with open_table(lake, name, "Exports") as table:
            assert Measurer(table).values(rule("sum", "n"), sql("select sum(n) from ${tableName}")) == [7, 7]
    shutil.rmtree(root)
    assert list_tables(lake) == [TableName("theirs")]
    assert "is not there" in connection_faults()["exports"]


def test_a_connection_reaches_nothing_outside_its_root(lake, root, tmp_path):
    outside = tmp_path / "outside.parquet"
    pq.write_table(DAYS, outside)
    (root / "linked").mkdir()
    (root / "linked" / "a.parquet").symlink_to(outside)
    write_deltalake(root / "cloned", DAYS)
    (own,) = (root / "cloned").glob("*.parquet")
    log = root / "cloned" / "_delta_log" / f"{0:020}.json"
    log.write_text(log.read_text().replace(own.name, outside.as_uri()))
    for name in ("../outside.parquet", str(outside), "linked", "linked/a.parquet", "cloned"):
        with pytest.raises(NotAllowed), open_table(lake, name, "exports"):
            pass


def test_what_is_no_table_is_refused(lake, root):
    write_deltalake(root / "all" / "t", DAYS, partition_by=["dt"])
    (root / "a.csv").write_text("n\n1\n")
    for opening, error in [
        (open_table(lake, "../meta/catalog"), NotFound),
        (open_table(lake, "t", "unknown"), NotFound),
        (open_path(root / "gone.parquet"), NotFound),
        (open_path(root / "all"), NotFound),
        (open_path(root / "all" / "t" / "dt=2026-03-14"), NotFound),
        (open_path(root / "a.csv"), UnreadableFile),
    ]:
        with pytest.raises(error), opening:
            pass


def test_a_check_of_a_parquet_file_imports_little(tmp_path):
    pq.write_table(DAYS, tmp_path / "t.parquet")
    script = f"""
import sys
from dls_core.quality.measuring.tables import open_path
from tests.support.measuring import Measurer, rule
with open_path({str(tmp_path / "t.parquet")!r}) as table:
    assert Measurer(table).values(rule("sum", "n")) == [7]
print(*{{"pandas", "polars", "deltalake", "jinja2"}} & set(sys.modules))"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=Path(__file__).parents[3]
    )
    assert (done.stderr, done.stdout.strip()) == ("", "")
