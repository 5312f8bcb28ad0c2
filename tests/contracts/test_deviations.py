import pytest

from dls_core.contracts.deviations import accepting, compare, grouped, long_absent
from dls_core.contracts.diff import diff
from dls_core.contracts.generation import generate
from tests.support.contracts import contract_of, fields_of

OPTIONAL = {"dataType": "Integer", "required": False}


def brief(deviations):
    return [f"{one.kind} {one.level} {one.field}" for one in deviations]


def test_the_three_kinds_are_grouped_over_deliveries(profiled):
    files = ["id;new\nx;1\n", "ID;old\n1;1\n", "Id;NEW\ny;2\n"]
    groups = grouped(contract_of(id="int", old="bigint"), map(profiled, files))
    assert [tuple(group.as_json().values()) for group in groups] == [
        ("type_mismatch", "$", "id", "Integer", "Varchar", 2),
        ("missing_in_contract", "$", "new", None, "Integer", 2),
        ("missing_in_delta", "$", "old", "Integer", None, 2),
    ]
    assert groups[0].deliveries == (0, 2)


@pytest.mark.parametrize(
    ("field", "value", "deviates"),
    [
        ("Decimal", "1", False),
        ("Timestamp", "2026-03-14", False),
        ("Boolean", "", False),
        ("Unknown", "x", False),
        ({"dataType": "Varchar", "accepts": ["Integer"]}, "1", False),
        ({"dataType": "Date", "format": "%d/%m/%Y"}, "01/02/2026", False),
        ({"dataType": "Decimal", "format": ","}, "1,234", False),
        ({"dataType": "Date", "format": "%d/%m/%Y"}, "1,234", True),
        ("Date", "01/02/2026", True),
        ("Varchar", "1", True),
        ("Integer", "1.5", True),
        ("Date", "2026-03-14 10:00", True),
    ],
)
def test_only_real_differences_count(profiled, field, value, deviates):
    contract, file = contract_of(id="Integer", v=field), f"id;v\n1;{value}\n"
    for profile in (profiled(file), profiled(file, contract)):
        assert brief(compare(contract, profile)) == ["type_mismatch $ v"] * deviates


@pytest.mark.parametrize("nothing", [None, {}, [], [None]])
def test_nothing_where_a_level_was_is_neither_new_nor_missing(profiled, nothing):
    contract = generate([profiled([{"id": 1, "c": {"zip": 1, "geo": {"x": 1}}, "lines": [{"sku": 1}]}])])
    assert compare(contract, profiled([{"id": 1, "c": nothing, "lines": nothing}])) == []


def test_a_level_that_is_gone_is_missing_and_a_new_nested_field_has_its_path(profiled):
    contract = generate([profiled([{"c": {"zip": 1}, "lines": [{"sku": 1}]}])])
    found = compare(contract, profiled([{"lines": [{"sku": 1, "tax": {"rate": 1}}]}]))
    assert brief(found) == ["missing_in_contract $.lines[].tax rate", "missing_in_delta $.c zip"]


def test_files_without_records(profiled):
    contract = contract_of(id="Integer", name="Varchar")
    assert compare(contract, profiled("id;name\n")) == compare(contract, profiled([])) == []
    assert brief(compare(contract, profiled("id;nom\n"))) == [
        "missing_in_contract $ nom",
        "missing_in_delta $ name",
    ]


def test_an_optional_field_is_missing_when_the_whole_week_lacks_it(profiled):
    hidden = {"dataType": "Integer", "excludeFromProfiling": True}
    contract = contract_of(id="Integer", rare=OPTIONAL, gone=OPTIONAL, ssn=hidden)
    week = [profiled("id;rare\n1;1\n"), profiled([{"id": 2}])]
    assert grouped(contract, week) == long_absent(contract, []) == []
    absent = [group.deviation for group in long_absent(contract, week)]
    assert brief(absent) == ["missing_in_delta $ gone"]
    accepted = accepting(contract, absent)
    assert long_absent(accepted, week) == []
    assert [(one.field, one.attribute) for one in diff(contract, accepted)] == [("gone", "mayBeAbsent")]
    assert profiled("id;gone\n1;7\n", accepted).levels[0].fields[1].max == "7"


def test_only_the_chosen_deviations_are_accepted(profiled):
    contract, profile = contract_of(id="Integer", old="Integer"), profiled("id;day\n1.5;14/03/2026\n")
    accepted = accepting(contract, compare(contract, profile)[:2])
    assert brief(compare(accepted, profile)) == ["missing_in_delta $ old"]
    day = fields_of(accepted)["$ day"]
    assert (day.data_type, day.format, day.required) == ("Date", "%d/%m/%Y", False)


def test_accepting_a_wider_type_imposes_no_format_on_deliveries_that_passed(profiled):
    contract, files = contract_of(a="Date"), ["a\n14/03/2026 10:00\n", "a\n1/2/2026\n3/14/2026\n"]
    accepted = accepting(contract, compare(contract, profiled(files[0])))
    assert fields_of(accepted)["$ a"].data_type == "Timestamp"
    assert grouped(accepted, [profiled(file, accepted) for file in files]) == []


def test_a_csv_column_stands_for_either_of_two_fields_that_differ_in_case(profiled):
    contract = contract_of(a="Integer", A="Varchar")
    assert compare(contract, profiled("A\n1\n")) == []
    assert brief(compare(contract, profiled([{"A": 1}]))) == ["type_mismatch $ A", "missing_in_delta $ a"]
