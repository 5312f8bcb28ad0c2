"""A key stays one key, whatever the other rows of its file look like."""

from datetime import date, datetime

from tests.support.feeds import register
from tests.support.holds import deliver, table
from tests.support.workbooks import workbook

MERGE = {"method": "merge", "keys": ["id"]}


def test_a_date_beside_one_that_gains_a_time(lake):
    register(lake, file_type="excel", target=MERGE)
    deliver(lake, workbook(Days=[["id", "n"], [date(2026, 3, 1), 1]]))
    deliver(lake, workbook(Days=[["id", "n"], [date(2026, 3, 1), 2], [datetime(2026, 3, 2, 10), 3]]))
    assert table(lake, "id", "n") == [("2026-03-01", "2"), ("2026-03-02 10:00:00", "3")]


def test_a_key_beside_one_that_lacks_its_space(lake):
    register(lake, target=MERGE)
    deliver(lake, "name, id\nA, x\nB, y\n")
    deliver(lake, "name, id\nC, x\nD,y\n")
    assert table(lake, "id", "name") == [("x", "C"), ("y", "D")]
