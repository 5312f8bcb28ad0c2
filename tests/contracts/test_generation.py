import pytest

from dls_core.contracts.appending import appended
from dls_core.contracts.diff import diff
from dls_core.contracts.generation import generate
from tests.support.contracts import contract_of, fields_of


@pytest.mark.parametrize(
    ("values", "data_type", "accepts"),
    [
        (["1", "1.5"], "Decimal", ()),
        (["2026-03-14", "2026-03-14 10:00"], "Timestamp", ()),
        (["1", ""], "Integer", ()),
        ([""], "Unknown", ()),
        (["1", "x"], "Varchar", ("Integer",)),
        (["1", "2026-03-14"], "Varchar", ("Integer", "Date")),
        (["10:00", "2026-03-14"], "Varchar", ("Date", "Time")),
        (["true", "1"], "Varchar", ("Integer", "Boolean")),
        (["9" * 38], "Integer", ()),
        (["9" * 39], "Varchar", ("Integer",)),
        (["9" * 30, "0." + "1" * 9], "Varchar", ("Decimal", "Integer")),
        (["2026-03-14T10:00:00.123456Z"], "Timestamp", ()),
        (["2026-03-14T10:00:00.1234567Z"], "Varchar", ("Timestamp",)),
        (["14/03/2026", "01/02/2026"], "Date", ()),
        (["14/03/2026", "14.03.2026", "01/02/2026"], "Date", ()),
        (["1,50", "1.5"], "Decimal", ()),
        (["14/03/2026", "3/14/2026"], "Varchar", ("Date",)),
        (["14/03/2026", "3/14/2026", "01/02/2026"], "Varchar", ("Date",)),
    ],
)
def test_the_widest_type_that_can_be_published_wins(profiled, values, data_type, accepts):
    field = fields_of(generate(profiled(f"id;v\n1;{value}\n") for value in values))["$ v"]
    assert (field.data_type, field.accepts) == (data_type, accepts)


def test_required_means_that_no_delivery_lacked_it(profiled):
    files = [
        [{"id": 1, "c": {"zip": 1, "x": 1}}],
        [{"id": 2, "c": {"zip": 1}, "d": {"y": 1}}],
        [{"id": 3, "c": None}],
    ]
    required = {name: field.required for name, field in fields_of(generate(map(profiled, files))).items()}
    assert required == {"$ id": True, "$.c zip": True, "$.c x": False, "$.d y": False}


def test_csv_names_are_one_field_in_any_case_and_json_names_are_not(profiled):
    assert list(fields_of(generate(map(profiled, ["ID;b\n1;2\n", "id;b\n1;2\n"])))) == ["$ id", "$ b"]
    assert set(fields_of(generate(map(profiled, [[{"ID": 1}], [{"id": 1}]])))) == {"$ id", "$ ID"}


def test_appending_a_few_fields_keeps_descriptions_and_flags():
    ssn = {"dataType": "Integer", "excludeFromProfiling": True, "description": "Kept"}
    current = contract_of(id="Integer", ssn=ssn)
    addition = contract_of(SSN={"dataType": "Varchar", "description": "Lost"}, note="Date")
    changes = diff(current, appended(current, addition, ignore_case=True))
    assert [(one.kind, one.field, one.attribute, one.before, one.after) for one in changes] == [
        ("changed", "ssn", "dataType", "Integer", "Varchar"),
        ("changed", "ssn", "accepts", "", "Integer"),
        ("added", "note", None, "", "Date"),
    ]


def test_a_diff_names_removed_and_added_levels():
    changes = diff(contract_of("$.a", x="Integer"), contract_of("$.b[]"))
    assert [(one.kind, one.level, one.field) for one in changes] == [
        ("added", "$.b[]", None),
        ("removed", "$.a", None),
        ("removed", "$.a", "x"),
    ]
