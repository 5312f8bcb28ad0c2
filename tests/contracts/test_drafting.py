import pytest

from dls_core.contracts.drafting.backtest import backtest
from dls_core.contracts.drafting.draft import Edits, draft_of, edited, unhidden
from dls_core.contracts.generation import generate
from dls_core.contracts.registry.catalog import registry_for
from dls_core.errors import InvalidInput
from dls_core.profiling.profile import DataType
from dls_core.profiling.stored import from_rows
from tests.support.feeds import register
from tests.support.stored_profiles import agree, everything, field, store


def registered(lake):
    return registry_for(lake).get("shop", "orders")


def by_name(contract):
    return {name: one for (_, name), one in contract.keyed_fields()}


def test_a_draft_is_what_the_whole_profiles_would_generate(lake):
    store(lake, "a", 1, {"$": [field("id", 1), field("x", 1, integer_digits=40)], "$.l[]": [field("n", 1)]})
    store(lake, "b", 2, [field("id", "A"), field("y", 1)])
    draft = draft_of(lake, everything(lake), None)
    assert draft.levels == generate(one.profile for one in from_rows(lake.profiles.rows())).levels
    assert (draft.system, draft.sourcefile, draft.version) == ("shop", "orders", 0)


def test_a_draft_keeps_descriptions_flags_formats_and_hidden_fields(lake):
    register(lake)
    agree(
        lake,
        {"name": "email", "dataType": "Varchar", "excludeFromProfiling": True, "description": "Private"},
        {"name": "phone", "dataType": "Varchar", "excludeFromProfiling": True},
        {"name": "day", "dataType": "Date", "format": "%d/%m/%Y", "required": False},
        {"name": "gone", "dataType": "Integer"},
    )
    store(
        lake, "a", 1, [field("EMAIL", "a"), field("day", "01/02/2026", undecided_type=DataType.DATE)], "csv"
    )
    draft = draft_of(lake, everything(lake), registered(lake))
    fields = by_name(draft)
    assert (list(fields), draft.version) == (["email", "day", "phone"], 1)
    assert (draft.levels[0].description, fields["email"].description) == ("An order", "Private")
    assert (fields["day"].data_type, fields["day"].format, fields["day"].required) == (
        "Date",
        "%d/%m/%Y",
        False,
    )
    assert unhidden(registered(lake), draft, "csv") == []
    edits = Edits(
        fields={("$", "email"): {"exclude_from_profiling": False}, ("$", "phone"): {"include": False}}
    )
    assert unhidden(registered(lake), edited(draft, edits), "csv") == [("$", "email"), ("$", "phone")]


def test_edits_follow_their_field_through_another_choice_of_profiles(lake):
    store(lake, "a", 1, [field("zip", 12345)])
    store(
        lake,
        "b",
        2,
        {"$": [field("id", 1), field("zip", 2)], "$.x": [field("a", 1)], "$.x.y": [field("b", 1)]},
    )
    edits = Edits({"$.x": {"include": False}}, {("$", "zip"): {"data_type": "Varchar", "description": None}})
    for choice, expected in ((everything(lake).only({"a"}), ["zip"]), (everything(lake), ["id", "zip"])):
        fields = by_name(edited(draft_of(lake, choice, None), edits))
        assert list(fields) == expected
        assert (fields["zip"].data_type, fields["zip"].accepts) == ("Varchar", ("Integer",))


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (Edits(fields={("$", "id"): {"format": "%d/%m/%Y"}}), r"field id in \$ .* does not go with Integer"),
        (Edits({"$": {"include": False}}), "Every level is left out"),
    ],
)
def test_a_wrong_edit_is_named(lake, edits, message):
    store(lake, "a", 1, [field("id", 1)])
    with pytest.raises(InvalidInput, match=message):
        edited(draft_of(lake, everything(lake), None), edits)


def test_the_backtest_flags_deliveries_outside_the_selection_first(lake):
    store(lake, "a", 1, [field("id", "A")])
    store(lake, "b", 2, [field("id", 1)])
    draft = draft_of(lake, everything(lake).only({"b"}), None)
    trials = backtest(lake, everything(lake), draft)
    assert [(one.profile.file_key, [d.kind for d in one.deviations]) for one in trials] == [
        ("a", ["type_mismatch"]),
        ("b", []),
    ]
