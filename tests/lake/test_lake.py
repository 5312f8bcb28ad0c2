import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from dls_core.errors import Conflict, PermanentError, Unavailable
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.lake import create_lake, open_lake
from tests.support.feeds import configure, published_rows, register

TIME, TEXT = "timestamp", "string"
PUBLIC_TABLES = {
    "file_events": {
        **dict.fromkeys(["file_key", "system", "sourcefile", "file_name", "file_type"], TEXT),
        **{"size_bytes": "long", "detected_at": TIME, "day": "date", "step": TEXT},
        **{"url": TEXT, "error": TEXT, "event_at": TIME},
    },
    "publish_events": {
        **dict.fromkeys(["publish_id", "file_key", "system", "sourcefile", "source_level"], TEXT),
        **dict.fromkeys(["target_table", "target_method", "normalization", "status"], TEXT),
        **{"rows_inserted": "long", "error_type": TEXT, "error": TEXT},
        **{"started_at": TIME, "day": "date", "event_at": TIME},
    },
}


@pytest.mark.parametrize("name", PUBLIC_TABLES)
def test_the_public_tables_have_their_documented_columns(lake, name):
    table = DeltaTable(lake.store.url(f"meta/{name}"))
    fields = json.loads(table.schema().to_json())["fields"]
    assert {field["name"]: field["type"] for field in fields} == PUBLIC_TABLES[name]
    assert table.metadata().partition_columns == ["day"]


def test_a_missing_lake_gets_one_message_and_is_not_created(dls, tmp_path):
    outcome = dls("worker", "--once", "--lake", tmp_path / "nowhere")
    assert outcome.exit_code == 2
    assert outcome.err.count("\n") == 1 and "dls init" in outcome.err
    assert not (tmp_path / "nowhere").exists()


def test_init_again_keeps_what_is_there(lake):
    register(lake)
    assert [one.key for one in create_lake(lake.store.url()).sourcefiles()] == ["shop/orders"]


@pytest.mark.parametrize("opening", [open_lake, create_lake])
def test_a_newer_format_is_refused(lake, opening):
    lake.store.write("meta/lake.json", b'{"format_version": 99}')
    with pytest.raises(PermanentError, match="format version 99"):
        opening(lake.store.url())


def test_a_lake_that_vanishes_is_unavailable_and_not_empty(lake):
    register(lake)
    lake.sourcefiles()
    shutil.rmtree(lake.store.url())
    with pytest.raises(Unavailable):
        lake.sourcefiles()


def test_the_catalog_keeps_every_version_and_refuses_a_stale_one(lake):
    first = register(lake, expected_per_day=1)
    register(lake, expected_per_day=1)
    register(open_lake(lake.store.url()), expected_per_day=2)
    assert lake.sourcefiles()[0].expected_per_day == 2
    assert [entry.version for entry in lake.catalog.history(Kind.SOURCEFILE, first.key)] == [1, 2]

    changes = [Change(Kind.SOURCEFILE, "a/b", first), Change(Kind.SOURCEFILE, first.key, first, based_on=1)]
    with pytest.raises(Conflict):
        lake.catalog.write(changes, "test")
    assert list(lake.catalog.entries(Kind.SOURCEFILE)) == [first.key]


def test_writers_at_once_lose_no_version(lake):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: register(open_lake(lake.store.url()), expected_per_day=n), range(8)))
    assert [entry.version for entry in lake.catalog.history(Kind.SOURCEFILE, "shop/orders")] == [*range(1, 9)]


def test_the_variable_overrides_the_stored_retention(lake, monkeypatch):
    configure(lake, keep_data_in_trusted_for_days=5)
    monkeypatch.setenv("KEEPDATAINTRUSTEDFORDAYS", "9")
    assert lake.settings().keep_data_in_trusted_for_days == 9
    assert lake.stored_settings().keep_data_in_trusted_for_days == 5


def test_a_table_that_is_deleted_and_written_anew_is_read_anew(lake):
    for values in ([1], [2, 3]):
        lake.store.delete("published/theirs")
        write_deltalake(lake.published("theirs").url, pa.table({"n": values}))
        assert [row["n"] for row in published_rows(lake, "theirs")] == values
