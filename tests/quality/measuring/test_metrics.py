import random
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from tests.support.measuring import rule, sql

STOCKHOLM = ZoneInfo("Europe/Stockholm")
NAN = float("nan")


def statistics(column):
    return [rule(metric, column) for metric in ("min", "max", "sum", "avg")]


def test_counts_agree_with_python_on_random_rows(store):
    draw = random.Random(5)
    a = [draw.choice([None, *range(40)]) for _ in range(400)]
    b = [draw.choice([None, "", "x", "X", "y"]) for _ in range(400)]
    table = store({"a": a, "b": b})
    for columns, keys in [("a", [(x,) for x in a]), ("ab", list(zip(a, b, strict=True)))]:
        seen = Counter(key for key in keys if None not in key)
        surplus = sum(count - 1 for count in seen.values())
        metrics = ("distinct_count", "distinct_percent", "duplicate_count", "duplicate_percent")
        assert table.values(*(rule(metric, *columns) for metric in metrics)) == [
            len(seen),
            len(seen) / 4,
            surplus,
            surplus / 4,
        ]
    nulls = b.count(None)
    assert table.values(rule("row_count"), rule("null_count", "b"), rule("null_percent", "b")) == [
        400,
        nulls,
        nulls / 4,
    ]
    assert table.measure(rule("group_count", "b"))[0].groups == Counter(b)


def test_parts_of_a_key_do_not_run_together(store):
    table = store({"a": ["ab", "a", "a"], "b": ["c", "bc", "bc"]})
    assert table.values(rule("duplicate_count", "a", "b")) == [1]


def test_big_integers_and_decimals_are_exact(store):
    big = [2**63 - 1, 2**63 - 2, 2**53 + 1, 2**62, None]
    money = [Decimal("12345678901234567890123456.01"), Decimal("0.1"), Decimal("0.2"), Decimal(1), None]
    table = store({"big": big, "money": pa.array(money, pa.decimal128(38, 2))})
    for name, values in {"big": big[:4], "money": money[:4]}.items():
        exact = [Fraction(value) for value in values]
        measured = [Fraction(value) for value in table.values(*statistics(name))]
        assert measured == [min(exact), max(exact), sum(exact), sum(exact) / 4]


def test_rules_can_be_measured_on_a_table_without_rows(store):
    table = store({"x": pa.array([], pa.string())})
    assert table.values(rule("row_count"), rule("max", "x"), rule("distinct_count", "x")) == [0, None, 0]
    assert table.problem_rows(rule("null_count", "x")) == {"x": []}


def test_a_float_is_the_number_it_prints_as(store):
    table = store({"x": pa.array([0.1, 0.05], pa.float32())})
    assert table.values(rule("max", "x"), rule("invalid_count", "x", between=(0.05, 0.1))) == [0.1, 0]


def test_nan_is_an_error_and_never_in_range(store):
    table = store({"x": [1.0, NAN, 3.0, None]})
    assert all("NaN" in table.error(each) for each in statistics("x"))
    ranges = [rule("invalid_count", "x", between=ends) for ends in [(0, 5), (0, None), (None, 5)]]
    assert table.values(*ranges, rule("null_count", "x")) == [1, 1, 1, 1]
    assert len(table.problem_rows(ranges[1])["x"]) == 1


def test_an_empty_range_has_counts_but_no_averages(store):
    table = store({"part": ["a"], "x": [1], "day": [date(2026, 1, 1)]})
    rules = [
        rule("row_count"),
        rule("duplicate_count", "x"),
        rule("null_percent", "x"),
        rule("freshness", "day"),
    ]
    assert table.values(*rules, *statistics("x"), range="part=b") == [0, 0, None, None, None, None, 0, None]
    assert table.measure(rule("group_count", "x"), range="part=b")[0].groups == {}


def test_columns_are_found_in_any_case_and_with_odd_names(store):
    names = ["Amount", "a.b", 'say "hi"', "it's", "select", "År", "m0", "value"]
    table = store({name: [1, 2] for name in names})
    assert table.values(*(rule("sum", name.upper()) for name in names)) == [3] * len(names)
    assert table.count('AMOUNT=2/a.b=2/"say ""hi"""=2/it\'s=2/år=2') == 1
    assert "Did you mean Amount?" in table.error(rule("sum", "amont"))


def test_numbers_in_text_are_compared_as_numbers(store):
    table = store(
        {"x": ["9", "10", " -0.10 ", "9007199254740993", "", None], "y": ["1e3", "0.5", *[None] * 4]}
    )
    total = Decimal("9007199254741011.9")
    assert table.values(*statistics("x")) == [Decimal("-0.1"), 9007199254740993, total, total / 4]
    assert table.values(*statistics("y")) == [0.5, 1000, 1000.5, 500.25]


def test_text_that_is_no_number_or_time_is_an_error_that_does_not_quote_it(store):
    odd = ["1,5", "1_000", "0x1F", "NaN", "epoch", "2026-02-30", "14/03/2026"]
    table = store({f"c{n}": [text] for n, text in enumerate(odd)})
    found = table.measure(
        *(rule(metric, f"c{n}") for metric in ("sum", "freshness") for n in range(len(odd)))
    )
    for measurement, text in zip(found, odd * 2, strict=True):
        assert "In 1 row" in measurement.error
        assert text not in measurement.error


def test_freshness_is_hours_before_the_run(store):
    columns = {
        "instant": [datetime(2026, 3, 15, 9, 30, tzinfo=UTC), None],
        "wall": [datetime(2026, 3, 15, 9, 30), None],
        "day": [date(2026, 3, 14), date(2026, 3, 1)],
        "number": [20260314, 20260301],
        "text": ["2026-03-15T11:00+05:00", "2026-03-15 08:00"],
        "text_day": ["20260314", "2026-03-13"],
    }
    table = store(columns)
    assert table.values(*(rule("freshness", name) for name in columns), tz=STOCKHOLM) == [
        2.5,
        3.5,
        37,
        37,
        5,
        37,
    ]
    after_the_short_night = datetime(2026, 3, 30, tzinfo=STOCKHOLM)
    assert table.values(rule("freshness", "day"), at=after_the_short_night, tz=STOCKHOLM) == [16 * 24 - 1]


def test_validity_leaves_nulls_alone(store):
    table = store({"status": ["new", "paid", "NEW", "it's", "NEW", "renew", None, "new\n"]})
    listed = {"values": ("new", "paid", "it's")}
    assert table.values(
        *(
            rule(m, "status", **listed)
            for m in ("invalid_count", "invalid_percent", "invalid_distinct_count")
        ),
        rule("invalid_count", "status", regex="new|paid"),
    ) == [4, 50, 3, 5]


def test_validity_reads_values_as_the_columns_type(store):
    table = store(
        {
            "n": [1, 2, 2**53 + 1],
            "text": ["1.50", "10", "abc"],
            "flag": [True, False, None],
            "country": ["NO", "SE", "DK"],
            "day": [date(2026, 3, 1), date(2026, 3, 14), date(2026, 3, 16)],
            "at": [datetime(2026, 3, 14, 23, 59, tzinfo=UTC), datetime(2026, 3, 15, tzinfo=UTC), None],
            "text_day": ["2026-03-14T10:00:00Z", "20260301", "soon"],
        }
    )
    expected = [
        (rule("invalid_count", "n", values=("1", 2, 2**53)), 1),
        (rule("invalid_count", "n", between=(1.5, 2**53)), 2),
        (rule("invalid_count", "n", regex=r"\d"), 1),
        (rule("invalid_count", "text", values=(1.5, 10)), 1),
        (rule("invalid_count", "text", between=(2, 10)), 2),
        (rule("invalid_count", "flag", values=("true",)), 1),
        (rule("invalid_count", "country", values=(False, "SE")), 1),
        (rule("invalid_count", "country", between=("E", "SE")), 1),
        (rule("invalid_count", "day", between=("2026-03-14", "$[yyyymmdd]")), 2),
        (rule("invalid_count", "day", values=("2026-03-01", 20260314)), 1),
        (rule("invalid_count", "at", between=(None, "2026-03-14")), 1),
        (rule("invalid_count", "text_day", between=("2026-03-02", "2026-03-14")), 2),
    ]
    assert table.values(*(each for each, _ in expected)) == [count for _, count in expected]


FORMATS = {
    "email": (["a@b.se", "å.b+c@d.example.com"], ["a@b", "a b@c.se", "a@@b.se", "a..b@c.se"]),
    "url": (
        ["https://example.com", "http://example.com:80/a?b#c"],
        ["example.com", "https://", "http://a b"],
    ),
    "uuid": (["123e4567-E89B-12d3-a456-426614174000"], ["123e4567e89b12d3a456426614174000"]),
    "ipv4": (["192.0.2.255"], ["192.0.2.256", "192.0.2", "192.0.2.01"]),
    "ipv6": (
        ["::", "2001:db8::1", "1:2:3:4:5:6:7:8", "::ffff:192.0.2.1", "1::"],
        ["1::2::3", "1:2:3:4:5:6:7", ":"],
    ),
    "phone": (["+46 70-174 06 05", "(202) 555-0100"], ["12345", "call me"]),
    "integer": (["-7", "007"], ["1.0", "1e3", ""]),
    "decimal": (["1.5", "-2"], ["1,5", "NaN"]),
    "date": (["2024-02-29"], ["2026-02-29", "2026-3-1", "epoch"]),
    "timestamp": (["2026-03-14T10:00:00.5+01:00", "2026-03-14 10:00"], ["2026-03-14", "2026-03-14T24:30:00"]),
}


def test_named_formats(store):
    rows = [{"format": name, "x": text} for name, (good, bad) in FORMATS.items() for text in good + bad]
    table = store(pa.Table.from_pylist(rows))
    for name, (_, bad) in FORMATS.items():
        found = table.problem_rows(rule("invalid_count", "x", format=name), range=f"format={name}")
        assert sorted(found["x"]) == sorted(bad)


def test_a_regex_means_the_same_everywhere(store):
    texts = ["ab", "AB", "a\nb", "a\rb", "a.b", "åb", "٣", "7", "a&[", "a b", "ab\n", "a\\b"]
    valid = {
        "a.b": ["a\rb", "a.b", "a b", "a\\b"],
        "(?s)a.b": ["a\nb", "a\rb", "a.b", "a b", "a\\b"],
        "(?i)ab": ["ab", "AB"],
        "^ab$": ["ab"],
        r"\w+": ["ab", "AB", "7"],
        r"\d": ["7"],
        "[[:alpha:]]+": ["ab", "AB"],
        "[a&&[]+": ["a&["],
        r"\Qa.b\E|a\\b": ["a.b", "a\\b"],
        r"(?P<first>a)\b\x20b": ["a b"],
    }
    # Each text has a count of its own binary digit, so a total says which ones matched.
    table = store({"x": [text for n, text in enumerate(texts) for _ in range(2**n)]})
    assert table.values(*(rule("invalid_count", "x", regex=regex) for regex in valid)) == [
        sum(2**n for n, text in enumerate(texts) if text not in good) for good in valid.values()
    ]


def test_text_is_ordered_by_code_point_and_far_numbers_are_out_of_range(store):
    table = store(
        {"word": ["B", "b", "Å"], "n": ["1e999", "1e-999", "5"], "day": ["2100-02-29", "2000-02-29", None]}
    )
    assert table.values(
        rule("invalid_count", "word", between=("A", "Z")),
        rule("invalid_count", "n", between=(0, 10)),
        rule("invalid_count", "day", between=("1999-01-01", None)),
    ) == [2, 1, 1]


def test_too_many_groups_is_an_error(store, monkeypatch):
    monkeypatch.setenv("DLS_QUALITY__MAX_GROUPS", "2")
    table = store({"few": [1, 1, 2], "many": [1, 2, 3]})
    few, many = table.measure(rule("group_count", "few"), rule("group_count", "many"))
    assert few.groups == {"1": 2, "2": 1}
    assert "more than 2 values" in many.error


def test_broken_rules_do_not_stop_the_others(store):
    huge = pa.array([Decimal(10**38 - 1)] * 3, pa.decimal128(38, 0))
    table = store({"huge": huge, "flag": [True, False, None], "text": ["a", "b", "c"]})
    broken = [
        rule("sum", "huge"),
        rule("sum", "flag"),
        rule("null_count", "gone"),
        rule("invalid_count", "text", regex="(?=a)"),
        sql("select nothing from ${tableName}"),
    ]
    first, total, *failed, last = table.measure(rule("row_count"), *broken, rule("null_count", "flag"))
    if table.dialect == "postgres":
        assert total.value == 3 * (10**38 - 1)
    else:
        assert "too large" in total.error
    assert (first.value, last.value) == (3, 1)
    for measurement, cause in zip(failed, ["numbers", "gone", "regex", "nothing"], strict=True):
        assert cause in measurement.error


def test_problem_rows_are_whole_rows_of_the_range(store):
    table = store(
        {"id": [1, 2, 3, 4, 5, 6], "a": [7, 7, 7, None, None, 7], "b": list("xxyxxx"), "p": [1] * 5 + [2]}
    )
    assert sorted(table.problem_rows(rule("duplicate_count", "a", "b"), "p=1")["id"]) == [1, 2]
    assert sorted(table.problem_rows(rule("duplicate_percent", "a"))["id"]) == [1, 2, 3, 6]
    assert sorted(table.problem_rows(rule("null_count", "a"))["id"]) == [4, 5]
    assert table.problem_rows(rule("invalid_count", "b", values=("x",))) == {
        "id": [3],
        "a": [7],
        "b": ["y"],
        "p": [1],
    }
    assert len(table.problem_rows(rule("duplicate_count", "b"), limit=2)["id"]) == 2
    own = sql("select 1", problem_rows_sql="select id from ${tableName} order by id desc; -- newest first")
    assert table.problem_rows(own, limit=2) == {"id": [6, 5]}


@pytest.mark.slow
@pytest.mark.parametrize("value", ["$[yyyymmdd-1]", "'$[yyyy-mm-dd-1]'"])
def test_a_day_is_found_in_every_type(store, value):
    late, next_day = datetime(2026, 3, 14, 23, 59), datetime(2026, 3, 15)
    columns = {
        "day": [date(2026, 3, 14), date(2026, 3, 15)],
        "number": [20260314, 20260315],
        "compact": ["20260314", "20260315"],
        "iso": ["2026-03-14", "2026-03-15"],
        "text_time": ["2026-03-14T23:59:00", "2026-03-15T00:00:00"],
        "wall": [late, next_day],
        "instant": [moment.replace(tzinfo=STOCKHOLM).astimezone(UTC) for moment in (late, next_day)],
    }
    table = store({"id": [1, 2], **columns})
    for name in columns:
        assert table.values(rule("sum", "id"), range=f"{name}={value}", tz=STOCKHOLM) == [1], name


def test_a_day_of_instants_follows_the_clock_change(store):
    start = datetime(2026, 10, 23, tzinfo=UTC).timestamp()
    table = store({"at": [datetime.fromtimestamp(start + hour * 3600, UTC) for hour in range(96)]})
    counts = [
        table.count(f"at={value}", tz=STOCKHOLM) for value in ("20261024", "20261025", "2026102502", "202610")
    ]
    assert counts == [24, 25, 2, 96]


def test_a_range_value_that_fits_no_type_is_an_error_except_for_sql(store):
    table = store({"n": [5], "hour": ["5"]})
    counted, own = table.measure(rule("row_count"), sql("select 1"), range="n=five")
    assert "does not fit the column n" in counted.error
    assert own.value == 1
    assert table.count("n=$[hh24-7/24]/hour=$[hh24-7/24]") == 1
    assert table.count("hour=05") == 0
    assert table.count("n=99999999999999999999999") == 0
