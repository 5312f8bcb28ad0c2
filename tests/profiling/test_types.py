import io
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
import xlsxwriter

from dls_core.profiling.data_types import widest
from dls_core.profiling.profile import DataType, FieldHint, TopValue, ValueKind

SPELLINGS = {
    "Integer": {
        **{"12": "12", "-7": "-7", "-0": "0", "20260314": "20260314", " 12 ": "12", "−5": "-5"},
        **{"9" * 23: "9" * 23, "1,234,567": "1234567", "1 234": "1234", "1.234.567": "1234567"},
    },
    "Decimal": {
        **{"1.5": "1.5", "12.0": "12", "1e3": "1000", "-1.5E-3": "-0.0015", ".097": "0.097", "1,50": "1.5"},
        **{"1 234,5": "1234.5", "1\u00a0234,5": "1234.5", "1.234,5": "1234.5", "1,234.5": "1234.5"},
        **{"1'234.5": "1234.5", "0,123": "0.123", "1.234": "1.234", "12,34,567.5": "1234567.5"},
        "0.10000000000000000000000000000000001": "0.10000000000000000000000000000000001",
    },
    "Date": dict.fromkeys(
        [
            *("2026-03-14", "2026/03/14", "14.03.2026", "14/03/2026", "3/14/2026", "14 Mar 2026", "14/03/26"),
            *("14-MAR-26", "March 14th, 2026", "Sat, 14 March 2026", "2026-3-14", "2026年3月14日"),
        ],
        "2026-03-14",
    ),
    "Timestamp": {
        "2026-03-14T10:00:00Z": "2026-03-14T10:00:00Z",
        "2026-03-14 10:00": "2026-03-14T10:00:00",
        "2026-03-14T00:30:00.120+01:00": "2026-03-13T23:30:00.12Z",
        "3/14/2026 12:05 AM": "2026-03-14T00:05:00",
        "Sat, 14 Mar 2026 10:00:00 GMT": "2026-03-14T10:00:00Z",
        "20260314T100000-0530": "2026-03-14T15:30:00Z",
    },
    "Time": {"10:00": "10:00:00", "10:00:30": "10:00:30", "9:05 pm": "21:05:00", "10:00:00.5": "10:00:00.5"},
    "Boolean": {"true": "true", "FALSE": "false"},
    "Varchar": {
        text: text
        for text in (
            *(
                "01321",
                "+46701234567",
                "0x1F",
                "1_000",
                "2026-02-30",
                "2026-02-29",
                "1900-02-29",
                "NA",
                "NaN",
            ),
            *("0000-00-00", "24:00", "10:60", "13:00 PM", "1.2.10", "192.168.100.200", "1,2,3", "12 34", "-"),
            *("epoch", "infinity", "00.5", "12.", "e3", "1e1000", "yes", "١٢", "31/31/2026", "12%"),
        )
    },
}


@pytest.mark.parametrize("data_type", SPELLINGS)
def test_each_spelling_has_its_type_and_canonical_text(field, data_type):
    found = {text: field([text]) for text in SPELLINGS[data_type]}
    expected = {text: (data_type, value, value) for text, value in SPELLINGS[data_type].items()}
    assert {text: (one.type, one.min, one.max) for text, one in found.items()} == expected


def test_spellings_keep_their_type_among_many_shapes(field):
    noise = [f"1{'x' * n}" for n in range(1, 100)]
    for data_type, spellings in SPELLINGS.items():
        for text in spellings:
            assert data_type in {kind.type for kind in field([text, *noise]).kinds}, text


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*map(str, range(30_000)), "1.5"], ("Decimal", "0", "29999")),
        (["9", "10", "-10", "-9"], ("Integer", "-10", "10")),
        (["1" + "0" * 21 + "1", "1" + "0" * 22], ("Integer", "1" + "0" * 22, "1" + "0" * 21 + "1")),
        (["9e1", "1e2", "99.5"], ("Decimal", "90", "100")),
        (["2026-03-14", "2026-03-13 10:00"], ("Timestamp", "2026-03-13T10:00:00", "2026-03-14T00:00:00")),
        (
            ["2026-03-14T10:00+02:00", "2026-03-14T09:00Z"],
            ("Timestamp", "2026-03-14T08:00:00Z", "2026-03-14T09:00:00Z"),
        ),
        (["01/02/2026", "01/13/2026"], ("Date", "2026-01-02", "2026-01-13")),
        (["14/03/99", "14/03/30"], ("Date", "1999-03-14", "2030-03-14")),
        (["1,234", "1.5"], ("Decimal", "1.5", "1234")),
        (["1.234", "1,5"], ("Decimal", "1.5", "1234")),
        (["1.5", "1,5"], ("Varchar", "1,5", "1.5")),
        (["13/01/2026", "01/13/2026"], ("Varchar", "01/13/2026", "13/01/2026")),
        (["1", "2026-03-14"], ("Varchar", "1", "2026-03-14")),
        (["10:00", "2026-03-14"], ("Varchar", "10:00", "2026-03-14")),
        (["true", "1"], ("Varchar", "1", "true")),
        (["", "  "], ("Unknown", None, None)),
        (["  ", "5"], ("Integer", "5", "5")),
    ],
)
def test_every_value_decides(field, values, expected):
    found = field(values)
    assert (found.type, found.min, found.max) == expected


def test_one_stray_value_is_shown(field):
    found = field(["1", "22", "tbd", "22", ""])
    assert found.kinds == (ValueKind(DataType.INTEGER, 3, "1"), ValueKind(DataType.VARCHAR, 1, "tbd"))
    assert (found.count, found.nulls, found.distinct, found.min_length, found.max_length) == (4, 1, 3, 1, 3)
    assert found.top_values[0] == TopValue("22", 2)
    assert field(["1", "tbd"], null_values=["tbd"]).type == "Integer"


@pytest.mark.parametrize(
    "values",
    [
        ["1.5", "1.50", " 1.5", "15e-1"],
        ["0", "-0"],
        ["1000", "1 000"],
        ["true", "TRUE"],
        ["2026-03-14", "14 Mar 2026"],
        ["2026-03-14T10:00+01:00", "2026-03-14T11:00+02:00"],
    ],
)
def test_spellings_of_one_value_count_as_one(field, values):
    found = field(values)
    assert (found.distinct, found.top_values) == (1, (TopValue(found.min, len(values)),))


@pytest.mark.parametrize(
    ("text", "option", "undecided", "readings"),
    [
        ("01/02/2026", "date_format", "Date", {"%d/%m/%Y": "2026-02-01", "%m/%d/%Y": "2026-01-02"}),
        ("26-03-14", "date_format", "Date", {"%y-%m-%d": "2026-03-14", "dd-MM-yy": "2014-03-26"}),
        ("1,234", "decimal", "Decimal", {",": "1.234", ".": "1234"}),
    ],
)
def test_nothing_is_guessed(profile, field, text, option, undecided, readings):
    assert (field([text]).type, field([text]).undecided_type) == ("Varchar", undecided)
    assert f"option {option}" in profile([text]).notes[0]
    for (stated, value), other in zip(readings.items(), reversed(readings), strict=True):
        assert field([text], **{option: stated}).min == value
        assert field([text], hints={("$", "X"): FieldHint(stated)}, **{option: other}).min == value


def test_a_stray_value_does_not_overturn_a_stated_format(profile):
    found = profile(["01/02/2026", "01/13/2026"], date_format="%d/%m/%Y")
    assert found.levels[0].fields[1].type == "Varchar"
    assert "disagree" in found.notes[0]


def test_a_format_makes_dates_only_of_whole_columns(field):
    assert field(["20260314"], date_format="%Y%m%d").min == "2026-03-14"
    assert field(["20260314", "20269999"], date_format="%Y%m%d").type == "Integer"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;y\n1,234;1,5\n", ("Decimal", "1.234")),
        ("x;y\n1.234;1,5\n", ("Integer", "1234")),
        ('x,y\n"1,234","1,234.5"\n', ("Integer", "1234")),
        ('x,y\n"1,234",1.5\n', ("Integer", "1234")),
        ('x,y\n59.123,"1,2"\n', ("Varchar", "59.123")),
    ],
)
def test_other_columns_tell_the_decimal_mark(field, content, expected):
    assert (field(content).type, field(content).min) == expected


def test_a_swedish_export_gives_the_clean_values(profile):
    clean = profile("ort,belopp,dag\nÅre,1234.5,2026-03-14\nUmeå,2.5,2026-03-01\n")
    text = "Rapport mars\r\n\r\nort;belopp;dag\r\nÅre;1 234,5;14.03.2026\r\nUmeå;2,50;01.03.2026\r\n"
    saved = profile(text.encode("cp1252"))
    facts = [
        [(f.name, f.type, f.min, f.max, f.top_values) for f in p.levels[0].fields] for p in (clean, saved)
    ]
    assert facts[0] == facts[1]
    assert (saved.decisions["decimal"], saved.decisions["date_format"]) == (",", "%d.%m.%Y")


def test_a_workbook_number_is_never_taken_for_thousands(field):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        book.add_worksheet().write_column(0, 0, ["x", 1.234])
    assert field(content.getvalue(), name="a.xlsx", decimal=",").min == "1.234"


@pytest.mark.parametrize(
    ("values", "kinds"),
    [
        ('"12"', ["Varchar"]),
        ('"true"', ["Varchar"]),
        ('"2026-03-14"', ["Date"]),
        ("1.234", ["Decimal"]),
        ('12, 12, "12"', ["Integer", "Varchar"]),
        ('"", ""', ["Varchar"]),
        ("null", []),
    ],
)
def test_a_json_string_is_never_a_number(field, values, kinds):
    records = ",".join(f'{{"x": {value}}}' for value in values.split(", "))
    assert [kind.type for kind in field(f"[{records}]", decimal=",").kinds] == kinds


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([2**64 - 1, 3], pa.uint64()), ("Integer", "3", str(2**64 - 1))),
        (pa.array([0.1, float("nan"), -0.0], pa.float32()), ("Decimal", "0", "0.1")),
        (pa.array([Decimal("1.50"), None]), ("Decimal", "1.5", "1.5")),
        (pa.array([Decimal("9" * 50)]), ("Integer", "9" * 50, "9" * 50)),
        (pa.array([date(2026, 3, 14)]), ("Date", "2026-03-14", "2026-03-14")),
        (pa.array([time(10)]), ("Time", "10:00:00", "10:00:00")),
        (pa.array([datetime(1969, 3, 14, tzinfo=UTC)]), ("Timestamp", *["1969-03-14T00:00:00Z"] * 2)),
        (pa.array([True, False]), ("Boolean", "false", "true")),
        (pa.array(["12"]), ("Varchar", "12", "12")),
        (pa.array([b"\xff", b"a"]), ("Varchar", "/w==", "a")),
        (pa.array([None], pa.int32()), ("Unknown", None, None)),
    ],
)
def test_parquet_types_are_kept(field, values, expected):
    found = field(pa.table({"x": values}))
    assert (found.type, found.min, found.max) == expected


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        ("", "Unknown"),
        ("Unknown Time", "Time"),
        ("Integer Decimal", "Decimal"),
        ("Date Timestamp", "Timestamp"),
        ("Integer Date", "Varchar"),
        ("Time Date", "Varchar"),
        ("Boolean Integer", "Varchar"),
    ],
)
def test_the_widest_type_holds_all_values(types, expected):
    assert widest(map(DataType, types.split())) == expected
