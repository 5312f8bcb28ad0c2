from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from dls_core.errors import InvalidInput
from dls_core.quality.monitors.ranges import RangeKind, resolve_range
from dls_core.quality.monitors.time_expressions import expand

STOCKHOLM = ZoneInfo("Europe/Stockholm")
AT = datetime(2026, 3, 31, 0, 10, tzinfo=STOCKHOLM).astimezone(UTC)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$[yyyymmdd] $[yyyymmdd]000000", "20260331 20260331000000"),
        ("$[yyyymmdd-1] $[yyyy-mm-dd-7] $[yyyymmdd-7*2]", "20260330 2026-03-24 20260317"),
        ("$[yyyymmddhh24miss] $[yyyymmddhh24miss-1/24]", "20260331001000 20260330231000"),
        ("$[hh24miss-1/24] $[hh24miss-30/24/60]", "231000 234000"),
        ("$[add_months(yyyymmdd,-1)] $[add_months(yyyy-mm-dd, -25)]", "20260228 2024-02-29"),
        ("$[add_months(yyyymmdd,12*1)] $[add_months(yyyymm,10)]", "20270331 202701"),
        ("$[yyyymmdd+1] $[yyyymmdd-90] $[mm-31]", "20260401 20251231 02"),
        ("$[YYYY/MM/DD HH24:MI:SS - 1 - 1/24]", "2026/03/29 23:10:00"),
        ("x ->> '$[0]'", "x ->> '$[0]'"),
    ],
)
def test_expressions(text, expected):
    assert expand(text, AT, STOCKHOLM) == expected


@pytest.mark.parametrize(
    ("at", "offset", "expected"),
    [
        ("2026-03-30T00:10+02:00", "-1", "0329 0010"),
        ("2026-03-29T03:10+02:00", "-1/24", "0329 0110"),
        ("2026-10-25T23:30+01:00", "-1", "1024 2330"),
        ("2026-10-25T02:10+01:00", "-1/24", "1025 0210"),
        ("2026-10-25T02:10+02:00", "-1/24", "1025 0110"),
    ],
)
def test_days_follow_the_calendar_and_hours_the_time_that_passed(at, offset, expected):
    assert expand(f"$[mmdd hh24mi{offset}]", datetime.fromisoformat(at), STOCKHOLM) == expected


@pytest.mark.parametrize(
    "text",
    ["$[yymmdd]", "$[yyyymmdd-]", "$[yyyymmdd-1", "$[hh]", "$[dd-1/0]", "$[dd-999999999]", "$[bizdate]"],
)
def test_a_wrong_expression_is_named(text):
    with pytest.raises(InvalidInput, match=r"\$\["):
        expand(text, AT, STOCKHOLM)


@pytest.mark.parametrize(
    ("text", "conditions"),
    [
        ("dt=$[yyyymmdd-1]/hour=$[hh24-1/24]", [("dt", "20260330"), ("hour", "23")]),
        (" dt = $[yyyy/mm/dd] / shop = 'a/b=c' /", [("dt", "2026/03/31"), ("shop", "a/b=c")]),
        ("\"a/b\"=\"x\"/c='it''s'", [("a/b", "x"), ("c", "it's")]),
    ],
)
def test_conditions(text, conditions):
    assert [(each.column, each.value) for each in resolve_range(text, AT, STOCKHOLM).conditions] == conditions


def test_a_range_shows_itself_resolved():
    shown = [
        str(resolve_range(text, AT, STOCKHOLM)) for text in (None, "Delivery", "dt=$[yyyymmdd]/h=$[hh24]")
    ]
    assert shown == ["table", "delivery", "dt=20260331/h=00"]
    assert resolve_range("table", AT, STOCKHOLM).kind is RangeKind.TABLE


@pytest.mark.parametrize("text", ["dt", "dt=", "=1", "dt>=1", "dt!=1", "a=1 and b=2", "a=1/a=2", "a= /b=1"])
def test_what_is_no_range_is_refused(text):
    with pytest.raises(InvalidInput, match="The range"):
        resolve_range(text, AT, STOCKHOLM)
