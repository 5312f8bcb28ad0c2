"""`store` puts rows where an engine can read them. A new engine joins the suite as one entry of STORES."""

from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from dls_core.quality.measurement import PendingDelivery, PendingTable
from dls_core.quality.tables import open_path, open_table
from tests.support.measuring import Measurer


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


STORES = {"parquet": in_parquet, "delta": in_delta, "pending": in_delivery}


@pytest.fixture(params=STORES)
def store(request):
    """`store({"id": [1, 2]})` gives the table `orders`."""
    with ExitStack() as opened:
        yield lambda columns: Measurer(
            opened.enter_context(STORES[request.param](request, "orders", pa.table(columns)))
        )
