import pyarrow as pa
import pytest
from deltalake import write_deltalake

from dls_core.errors import NotAllowed, NotFound
from dls_core.quality.measuring.tables import TableName, list_tables, open_table
from tests.support.measuring import Measurer, rule, sql


def test_a_files_connection_reads_delta_tables_in_a_bucket(s3_lake, monkeypatch):
    store = s3_lake.store
    for key in ("exports/sales/orders", "outside"):
        write_deltalake(store.url(key), pa.table({"n": [1, 2]}), storage_options=store.delta_options())
    monkeypatch.setenv("DLS_CONNECTIONS__EXPORTS__TYPE", "files")
    monkeypatch.setenv("DLS_CONNECTIONS__EXPORTS__ROOT", store.url("exports"))
    assert list_tables(s3_lake) == [TableName("sales/orders", "exports")]
    with open_table(s3_lake, "sales/orders", "exports") as table:
        assert Measurer(table).values(rule("sum", "n"), sql("select max(n) from ${tableName}")) == [3, 2]
    for name, error in (("../outside", NotAllowed), ("sales", NotFound)):
        with pytest.raises(error), open_table(s3_lake, name, "exports") as table:
            Measurer(table).count(None)
