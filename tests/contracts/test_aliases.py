import json

import pytest

from dls_core.actions.contracts import read_contract, write_contract
from dls_core.actions.holds import review_hold
from dls_core.contracts.drafting.draft import Edits, edited
from dls_core.contracts.generation import generate
from dls_core.contracts.registry.catalog import registry_for
from dls_core.errors import InvalidInput
from dls_core.profiling.stored import from_rows
from dls_core.verifying.verify import verify
from tests.support.contracts import contract_json, contract_of
from tests.support.docs import examples
from tests.support.feeds import DATABASES, STEWARD, published_rows, register, work
from tests.support.holds import again, choose, deliver, put_contract, stored_text, table
from tests.support.pages import shown_text


def field(data_type, *aliases, **more):
    return {"dataType": data_type, "aliases": aliases, **more}


def columns(lake, name="shop_orders"):
    return [one for one in published_rows(lake, name)[0] if not one.startswith("_")]


def click(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def test_the_manual_s_contract_takes_either_name_and_holds_a_file_with_both(lake):
    register(lake)
    put_contract(lake, next(one.text for one in examples("partner-feeds.md") if '"aliases"' in one.text))
    deliver(lake, "id,amount\n1,1.5\n")
    deliver(lake, "Report,of,March\nTOTAL;id\n2.5;2\n")
    both = deliver(lake, "id,amount,total\n3,7.5,8.5\n")
    assert "amount under more than one name, among them total" in both.error
    assert columns(lake) == ["id", "amount"]
    assert table(lake, "id", "amount") == [(1, 1.5), (2, 2.5)]


def test_merge_keys_partitions_and_formats_follow_the_alias(lake, publish_to):
    publish_to(lake)
    partitions = [] if DATABASES.get(lake.store.url()) else ["land"]
    register(lake, target={"method": "merge", "keys": ["no"], "partition_by": partitions})
    day = field("Date", "on", format="%d/%m/%Y")
    put_contract(lake, contract_json(id=field("Integer", "no"), country=field("Varchar", "land"), day=day))
    deliver(lake, "id,country,day\n1,SE,01/02/2026\n2,SE,01/02/2026\n")
    deliver(lake, "no,land,on\n2,NO,03/04/2026\n")
    rows = [(number, country, str(day)) for number, country, day in table(lake, "id", "country", "day")]
    assert rows == [(1, "SE", "2026-02-01"), (2, "NO", "2026-04-03")]
    assert not verify(lake).findings


@pytest.mark.slow
def test_a_hold_offers_the_rename_in_a_nested_level_for_a_field_of_the_same_type(lake):
    register(lake, file_type="json")
    levels = [*contract_json(id="Integer")["levels"], *contract_json("$.lines[]", qty="Integer")["levels"]]
    put_contract(lake, {"levels": levels})
    deliver(lake, json.dumps([{"id": 1, "lines": [{"qty": 1}]}]))
    held = [
        deliver(lake, json.dumps([{"id": n, "new": 1, "lines": [{"count": n, "note": "x"}]}])) for n in (2, 3)
    ]
    fixes = review_hold(lake, STEWARD, held[0]).holds[0].fixes
    assert [one.example for one in fixes if one.label == "It was renamed"] == ["$.lines[].qty → count"]
    choose(lake, held[0], "It was renamed")
    assert columns(lake, "shop_orders__lines") == ["qty", "note"]
    assert table(lake, "qty", name="shop_orders__lines") == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    ("record", "renames"), [({"error": "Gone"}, 0), ({"article": "b", "title": "Bolt"}, 4)]
)
def test_an_unrecognised_file_is_offered_renames_only_if_it_has_fields_enough(lake, record, renames):
    register(lake, file_type="json")
    put_contract(lake, contract_json(sku="Varchar", name="Varchar"))
    (hold,) = review_hold(lake, STEWARD, deliver(lake, json.dumps([record]))).holds
    assert "does not look like a delivery" in hold.message
    assert [one.label for one in hold.fixes].count("It was renamed") == renames


@pytest.mark.slow
def test_a_hidden_field_stays_hidden_under_its_alias(lake):
    register(lake)
    put_contract(lake, contract_json(id="Integer", pin=field("Varchar", excludeFromProfiling=True)))
    choose(lake, deliver(lake, "id,code\n1,secret1\n"), "It was renamed")
    assert deliver(lake, "id,pin,code\n2,secret2,secret3\n").error
    deliver(lake, "id,code,code\n3,secret4,secret5\n")
    assert table(lake, "pin") == [("secret1",), ("secret4",)]
    assert "secret" not in stored_text(lake)


@pytest.mark.slow
def test_validation_sends_held_files_through(lake, open_page):
    register(lake)
    put_contract(lake, contract_json(id="Integer", amount="Decimal"))
    held = deliver(lake, "id,total\n2,2.5\n")
    click(open_page(lake, "validation", system="shop"), "It was renamed")
    work(lake)
    assert not again(lake, held).error
    assert table(lake, "id", "amount") == [(2, 2.5)]


@pytest.mark.slow
def test_a_column_published_under_the_new_name_is_rebuilt_into_one(lake, open_page):
    register(lake)
    put_contract(lake, contract_json(id="Integer", amount=field("Decimal", required=False)))
    deliver(lake, "id,amount\n1,1.5\n")
    deliver(lake, "id,total\n2,2.5\n")
    app = click(open_page(lake, "validation", system="shop"), "It was renamed")
    assert "aliases" in shown_text(app)
    click(app, "Accept and rebuild")
    assert {one.label: one.value for one in app.metric}["Total deviations"] == "0"
    work(lake)
    assert (columns(lake), table(lake, "amount")) == (["id", "amount"], [(1.5,), (2.5,)])
    aliases = registry_for(lake).get("shop", "orders").aliases()
    drafted = generate((one.profile for one in from_rows(lake.profiles.rows())), aliases)
    assert [(one.name, one.required) for one in drafted.levels[0].fields] == [("id", True), ("amount", True)]

    put_contract(lake, contract_json(id="Integer", total=field("Decimal", "amount")))
    work(lake)
    assert (columns(lake), table(lake, "total")) == (["id", "total"], [(1.5,), (2.5,)])
    put_contract(lake, contract_json(id="Integer", total="Decimal"))
    work(lake)
    assert table(lake, "id", "amount", "total") == [(1, "1.5", None), (2, None, 2.5)]
    assert not verify(lake).findings


def test_an_alias_is_its_own_source_file_s_in_a_shared_table(lake):
    register(lake, target={"table": "shop_orders"})
    register(lake, name="returns", target={"table": "shop_orders"})
    put_contract(lake, contract_json(id="Integer", amount=field("Integer", "total")))
    put_contract(lake, contract_json(id="Integer", total="Varchar"), ("shop", "returns"))
    deliver(lake, "id,total\n1,5\n")
    deliver(lake, "id,total\n2,all\n", "returns_1")
    assert table(lake, "id", "amount", "total") == [(1, 5, None), (2, None, "all")]


@pytest.mark.parametrize("aliases", [["B"], ["c"], ["a"], [" "]])
def test_an_alias_that_clashes_is_refused(aliases):
    with pytest.raises(InvalidInput, match="alias"):
        read_contract(contract_json(a=field("Date", *aliases), b=field("Date", "c")))
    with pytest.raises(InvalidInput, match="alias"):
        edited(contract_of(a="Date", b=field("Date", "c")), Edits({}, {("$", "a"): {"aliases": aliases}}))


def test_appending_adds_aliases_and_keeps_those_there(lake):
    register(lake)
    put_contract(lake, contract_json(a=field("Date", "b")))
    for addition in (contract_json(a=field("Date", "c")), contract_json(b="Date")):
        write_contract(lake, STEWARD, "shop", "orders", addition, append=True)
    contract = registry_for(lake).get("shop", "orders")
    assert [(one.name, one.aliases) for one in contract.levels[0].fields] == [("a", ("b", "c"))]
