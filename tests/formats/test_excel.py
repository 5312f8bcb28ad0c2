import gzip
from datetime import date, datetime, time, timedelta

import pytest

from dls_core.actions.contracts import write_contract
from dls_core.errors import UnreadableFile
from tests.support.contracts import contract_json
from tests.support.feeds import STEWARD, drop, published_rows, register, work
from tests.support.levels import values
from tests.support.workbooks import workbook


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([12, 1.5, 0.1234567891234, 1e-12], ["12", "1.5", "0.1234567891234", "0.000000000001"]),
        ([29.020000000000003, 1 / 3, 2**53 - 1], ["29.02", "0.333333333333333", "9007199254740991"]),
        ([1e23, "18446744073709551616"], ["1" + "0" * 23, "18446744073709551616"]),
        (["007", "1.50", "NA", "NULL", True], ["007", "1.50", "NA", "NULL", "true"]),
        ([date(2026, 3, 14), "2026-03-14 00:00:00"], ["2026-03-14", "2026-03-14 00:00:00"]),
        ([datetime(2026, 3, 14), datetime(2026, 3, 14, 10)], ["2026-03-14", "2026-03-14 10:00:00"]),
        ([time(10), time(0), timedelta(hours=36)], ["10:00:00", "00:00:00", "36:00:00"]),
        ([1] * 1500 + ["n/a"], ["1"] * 1500 + ["n/a"]),
    ],
)
def test_cells_become_canonical_text(read, cells, expected):
    assert values(read(workbook(Data=[["a"], *([cell] for cell in cells)]))) == {"$": {"a": expected}}


def test_titles_margins_blank_rows_and_empty_sheets_change_nothing(read):
    rows = [["Sales"], ["Exported", date(2026, 3, 14)], [], [" id ", "city", "n"], [1, "Åre", 2], [], [2]]
    parsed = read(gzip.compress(workbook((2, 1), Sales=rows, Sheet2=[])))
    assert values(parsed) == {"$": {"id": ["1", "2"], "city": ["Åre", None], "n": ["2", None]}}
    assert parsed.decisions == {"compression": "gzip", "sheet": "Sales", "rows_skipped": "5"}


def test_last_rows_can_be_left_out(read):
    content = workbook(Data=[["day"], [date(2026, 3, 14)], [], ["Total"]])
    assert values(read(content, skip_last_rows=1)) == {"$": {"day": ["2026-03-14"]}}


def test_a_total_is_left_out_and_leaves_no_column_behind(read):
    content = workbook(
        Data=[[None, "id", "sum"], [None, 1, 0.1], [None, 2, 0.2], [], ["Total", None, 0.1 + 0.2]]
    )
    assert values(read(content)) == {"$": {"id": ["1", "2"], "sum": ["0.1", "0.2"]}}


def test_each_sheet_is_a_level(read):
    content = workbook(Orders=[["id"], [1]], Returns=[["why"]])
    assert values(read(content)) == {"$.Orders[]": {"id": ["1"]}, "$.Returns[]": {"why": []}}
    assert values(read(content, sheet="orders")) == {"$": {"id": ["1"]}}
    assert values(read(content, sheet="Orders", header=False, skip_rows=1)) == {"$": {"column_1": ["1"]}}
    with pytest.raises(UnreadableFile, match="one of: Orders, Returns"):
        read(content, sheet="Sales")


@pytest.mark.parametrize("content", [workbook(Data=[["a"]])[:-100], b"a,b\n1,2\n"], ids=["cut", "text"])
def test_a_broken_workbook_is_refused(read, content):
    with pytest.raises(UnreadableFile, match="cut off"):
        read(content, "x.xlsx")


def test_a_far_cell_is_refused_before_the_sheet_is_loaded(read):
    with pytest.raises(UnreadableFile, match="DLS_MAX_SHEET_CELLS"):
        read(workbook((1_000_000, 16_000), Data=[["a"]]))


@pytest.mark.parametrize("has_contract", [False, True])
def test_a_date_is_one_merge_key_when_another_row_gains_a_time(lake, has_contract):
    register(lake, file_type="excel", target={"method": "merge", "keys": ["at"]})
    if has_contract:
        contract = contract_json(at="Timestamp", n="Integer")
        write_contract(lake, STEWARD, "shop", "orders", contract, append=False)
    first = [["at", "n"], [date(2026, 3, 1), 1]]
    second = [["at", "n"], [date(2026, 3, 1), 2], [datetime(2026, 3, 2, 10), 3]]
    for name, rows in (("1", first), ("2", second)):
        drop(lake, f"shop/orders_{name}", workbook(Data=rows))
        work(lake)
    assert sorted(int(row["n"]) for row in published_rows(lake)) == [2, 3]
