"""`store` puts rows where an engine can read them. A new engine joins the suite as one entry of STORES."""

from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from dls_core.lake.sql import quoted
from dls_core.quality.measuring.columns import ColumnKind, columns_of
from dls_core.quality.measuring.measurement import PendingDelivery, PendingTable
from dls_core.quality.measuring.tables import open_path, open_table
from tests.support.measuring import Measurer
from tests.support.spark import SPARK_MARKS


def in_parquet(request, name, rows):
    path = request.getfixturevalue("tmp_path") / f"{name}.parquet"
    pq.write_table(rows, path)
    return open_path(path)


def in_delta(request, name, rows):
    lake = request.getfixturevalue("lake")
    write_deltalake(lake.published(name).url, rows)
    return open_table(lake, name)


def in_delivery(request, name, rows):
    table = PendingTable(rows.schema, lambda: iter([rows[:1]]), lambda: iter([rows[1:]]))
    return open_table(
        request.getfixturevalue("lake"), name, pending=PendingDelivery("k", "k.csv", {name: table})
    )


def in_postgres(request, name, rows):
    def declared(column):
        return POSTGRES_TYPES.get(column.kind, column.type)

    database = request.getfixturevalue("postgres")
    columns = ", ".join(f"{quoted(each.name)} {declared(each)}" for each in columns_of(rows.schema))
    with database.connect() as session:
        session.execute(f"create schema sales; create table sales.{name} ({columns})")
        with session.cursor().copy(f"copy sales.{name} from stdin") as copy:
            for row in rows.to_pylist():
                copy.write_row(list(row.values()))
    return open_table(None, f"sales.{name}", database.connection)


def in_spark(request, name, rows):
    spark, folder = request.getfixturevalue("spark"), request.getfixturevalue("tmp_path") / name
    folder.mkdir()
    pq.write_table(rows, folder / "rows.parquet")
    spark.sql("create schema if not exists sales")
    spark.sql(f"create table sales.{name} using parquet location '{folder}'")
    request.addfinalizer(lambda: spark.sql(f"drop table sales.{name}"))
    environment = request.getfixturevalue("monkeypatch")
    environment.setenv("DLS_CONNECTIONS__WAREHOUSE__TYPE", "spark")
    environment.setenv("DLS_CONNECTIONS__WAREHOUSE__URL", request.getfixturevalue("spark_url"))
    return open_table(None, f"sales.{name}", "warehouse")


POSTGRES_TYPES = {
    # A collation that sorts by language, as most databases have.
    ColumnKind.TEXT: 'text collate "und-x-icu"',
    ColumnKind.INTEGER: "bigint",
    ColumnKind.FLOAT: "real",
    ColumnKind.DOUBLE: "double precision",
    ColumnKind.TIMESTAMP: "timestamptz",
    ColumnKind.LOCAL_TIMESTAMP: "timestamp",
}
STORES = {
    "parquet": in_parquet,
    "delta": in_delta,
    "pending": in_delivery,
    "postgres": in_postgres,
    "spark": in_spark,
}
ON_DUCKDB = ["parquet", "delta", "pending"]
ON_SERVERS = [pytest.param("postgres", marks=pytest.mark.slow), pytest.param("spark", marks=SPARK_MARKS)]


@pytest.fixture(params=ON_DUCKDB + ON_SERVERS)
def store(request):
    """`store({"id": [1, 2]})` gives the table `orders`, on a server in the schema `sales`."""
    yield from _storing(request)


@pytest.fixture(params=ON_DUCKDB)
def duckdb_store(request):
    yield from _storing(request)


@pytest.fixture(params=ON_SERVERS)
def server_store(request):
    yield from _storing(request)


def _storing(request):
    with ExitStack() as opened:
        yield lambda columns: Measurer(
            opened.enter_context(STORES[request.param](request, "orders", pa.table(columns)))
        )
