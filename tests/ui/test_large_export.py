import csv
import io
from datetime import UTC, datetime, timedelta
from zipfile import ZipFile

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from dls_core.ui.table_export import MOST_ROWS_UNZIPPED
from tests.support.browser import wait_until_idle
from tests.support.events import event

pytestmark = pytest.mark.slow


def test_a_large_export_is_zipped_and_has_one_header_and_every_row(lake, console, page):
    now, keys = datetime.now(UTC), [f"f{number}" for number in range(MOST_ROWS_UNZIPPED + 1)]
    events = (event(key, "landing", now - timedelta(seconds=age / 10)) for age, key in enumerate(keys))
    rows = pa.Table.from_pylist([*map(vars, events)], lake.file_events.schema)
    write_deltalake(lake.file_events.folder.url, rows, mode="append")
    page.goto(f"{console(lake)}/trace?refresh=off")
    wait_until_idle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV (zipped)").click()
    with ZipFile(download.value.path()) as archive:
        exported = csv.DictReader(io.StringIO(archive.read("files.csv").decode("utf-8-sig")))
    assert [row["File key"] for row in exported] == keys
