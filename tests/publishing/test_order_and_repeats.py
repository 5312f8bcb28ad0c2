"""The right delivery wins, and the same data counts once."""

import os
from datetime import UTC, date, datetime, timedelta

import pytest

from dls_core.actions.file_actions.publish_anyway import PUBLISH_ANYWAY
from dls_core.formats.reading import read_file
from dls_core.lake.catalog.business_dates import named_date
from dls_core.publishing.staging.rows_digest import rows_digest
from dls_core.verifying.verify import verify
from tests.support.feeds import drop, published_rows, register, work
from tests.support.holds import again, choose, deliver, table
from tests.support.tables import act
from tests.support.worker import errors, operations

OVERWRITE, MERGE = {"method": "overwrite"}, {"method": "merge", "keys": ["id"]}
REPLACE_DAY = {"method": "replace_day"}


@pytest.fixture(autouse=True)
def verified(request):
    lake = request.getfixturevalue("lake") if "lake" in request.fixturenames else None
    yield
    assert not lake or verify(lake).findings == []


@pytest.mark.parametrize(
    ("path", "format", "day"),
    [
        ("a/x_20260314.csv", None, date(2026, 3, 14)),
        ("2026/03/14/x_2026-03-14T0600.csv", None, date(2026, 3, 14)),
        ("x_20260314060000.csv", None, date(2026, 3, 14)),
        ("x_20260301_20260314.csv", None, None),
        ("x_120260314.csv", None, None),
        ("x_20261314.csv", None, None),
        ("x_14032026.csv", None, None),
        ("x_14032026.csv", "%d%m%Y", date(2026, 3, 14)),
        ("Sales March 2026.xlsx", "%B %Y", date(2026, 3, 1)),
        ("x_20260314.csv", "none", None),
    ],
)
def test_the_date_in_a_name(path, format, day):
    assert named_date(path, format) == day


@pytest.mark.parametrize("target", [OVERWRITE, MERGE])
def test_a_correction_for_last_week_does_not_replace_today(lake, target):
    register(lake, target=target)
    deliver(lake, "id,v\n1,new\n", "orders_20250330.csv")
    assert deliver(lake, "id,v\n1,old\n", "orders_20250323.csv").published_at
    assert table(lake, "v", "_file_name", "_business_date") == [
        ("new", "orders_20250330.csv", date(2025, 3, 30))
    ]
    assert "newer deliver" in operations(lake)[-1].error.lower()


@pytest.mark.slow
def test_replace_day_keeps_each_days_newest_delivery(lake):
    register(lake, target=REPLACE_DAY, date_in_name="%d%m%Y")
    for name, value in (("01032025", "a"), ("02032025", "b"), ("01032025_fixed", "c")):
        deliver(lake, f"id,v\n1,{value}\n", f"orders_{name}")
    deliver(lake, "id,v\n", "orders_02032025_empty")
    assert table(lake, "v", "_business_date") == [("b", date(2025, 3, 2)), ("c", date(2025, 3, 1))]


@pytest.mark.slow
@pytest.mark.parametrize("target", [{}, OVERWRITE, MERGE, REPLACE_DAY])
def test_touching_an_old_file_changes_nothing(lake, target):
    register(lake, target=target)
    first = deliver(lake, "id,v\n1,old\n")
    deliver(lake, "id,v\n1,new\n")
    before = table(lake, "v", "_row_id")
    os.utime(first.landing_url)
    work(lake)
    assert table(lake, "v", "_row_id") == before
    assert operations(lake)[-1].error.startswith("Duplicate")


def test_a_modification_time_counts_as_no_later_than_the_detection(lake):
    register(lake, target=OVERWRITE)
    drop(lake, "shop/orders_a", "id\n1\n", lake.clock() + timedelta(days=365))
    work(lake)
    drop(lake, "shop/orders_b", "id\n2\n", lake.clock())
    work(lake)
    assert table(lake, "id") == [("2",)]


def test_a_name_that_is_dated_far_ahead_is_held(lake):
    register(lake, target=OVERWRITE)
    soon, far = (f"orders_{lake.clock() + timedelta(days=days):%Y%m%d}" for days in (20, 40))
    assert deliver(lake, "id\n1\n", soon).published_at
    assert "more than a month ahead" in deliver(lake, "id\n2\n", far).error
    assert table(lake, "id") == [("1",)]


@pytest.mark.slow
@pytest.mark.parametrize("contents", [["1", "22", "3", "44", "5", "66"], ["1", "2", "1"]])
def test_with_one_modification_time_the_later_detection_wins(lake, contents):
    register(lake, target=OVERWRITE)
    for value in contents:
        drop(lake, "shop/orders_a", f"id\n{value}\n", datetime(2025, 3, 1, tzinfo=UTC))
        work(lake)
        assert table(lake, "id") == [(value,)]


@pytest.mark.slow
@pytest.mark.parametrize("copy", ["id,v\n1,a\n", "V;ID\r\na;1\r\n".encode("utf-16")])
def test_the_same_rows_under_another_name_are_held(lake, copy):
    register(lake)
    deliver(lake, "id,v\n1,a\n", "orders_1.csv")
    file = deliver(lake, copy, "orders_1 (copy).csv")
    assert file.is_held and "shop/orders_1.csv" in file.error
    act(lake, PUBLISH_ANYWAY, file)
    assert again(lake, file).published_at
    assert choose(lake, deliver(lake, copy), "Never").published_at
    assert len(published_rows(lake)) == 3


def test_the_same_rows_in_one_batch_are_held_unless_the_names_have_different_dates(lake):
    register(lake)
    for name in ("20250301", "20250302", "20250302_copy"):
        drop(lake, f"shop/orders_{name}", "id\n1\n")
    work(lake)
    assert (len(published_rows(lake)), list(errors(lake))) == (2, ["orders_20250302_copy"])


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["shop/orders_a", "shop/orders_*"])
def test_a_file_whose_writer_paused_at_a_line_end_counts_once(lake, pattern):
    register(lake, pattern=pattern)
    deliver(lake, "id,v\n1,a\n2,b\n", "orders_a")
    deliver(lake, "id,v\n1,a\n2,b\n3,c", "orders_a")
    assert (table(lake, "id"), errors(lake)) == ([("1",), ("2",), ("3",)], {})


@pytest.mark.slow
def test_a_merged_row_returns_when_a_cut_off_key_is_completed(lake):
    register(lake, target=MERGE)
    deliver(lake, "name,id\nAnna,12\n")
    deliver(lake, "name,id\nBob,12", "orders_b")
    deliver(lake, "name,id\nBob,123", "orders_b")
    assert table(lake, "name", "id") == [("Anna", "12"), ("Bob", "123")]


def test_on_resend_append_keeps_a_file_that_the_next_begins_with(lake):
    register(lake, target={"on_resend": "append"})
    deliver(lake, "sku,qty\nA,1", "orders_a")
    deliver(lake, "sku,qty\nA,12\nB,3", "orders_a")
    assert table(lake, "qty") == [("1",), ("12",), ("3",)]


@pytest.mark.slow
def test_source_files_that_share_an_overwrite_table_replace_their_own_rows(lake):
    for name in ("orders", "returns"):
        register(lake, name=name, target=OVERWRITE | {"table": "shop_orders"})
    for name, value in (("orders_1", "a"), ("returns_1", "b"), ("orders_2", "c")):
        deliver(lake, f"id\n{value}\n", name)
    assert table(lake, "id") == [("b",), ("c",)]


def test_the_digest_of_rows_stays_as_claims_have_stored_it(tmp_path):
    (path := tmp_path / "a.json").write_text(
        '{"Id": 1, "name": "Åsa", "lines": [{"n": 1.50}, {}]}\n{"Id": 2}\n'
    )
    stored = "8e7a444509e1c69fecc831a9c0cef5cbd4d583ecb6a608f6a87011118c577e2c"
    assert rows_digest(read_file(path, tmp_path)) == stored
