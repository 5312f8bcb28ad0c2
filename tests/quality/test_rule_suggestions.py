import pytest

from dls_core.actions.quality import save_monitor, save_rule
from dls_core.errors import NotAllowed
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.quality.browsing.rule_suggestions import suggest_rules
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.gallery import template_named
from tests.support.contracts import contract_of
from tests.support.feeds import OPERATOR, STEWARD, drop, register, work

ROWS = "".join(f"{n},{'ab'[n % 2]},{n % 7 - 1}.5,{'x' if n % 2 else ''}\n" for n in range(30))


def agree(lake, status="Varchar"):
    contract = contract_of(id="Integer", status=status, amount="Decimal", note="Varchar")
    lake.catalog.write([Change(Kind.CONTRACT, "shop/orders", contract)], "test")


@pytest.fixture
def delivered(lake):
    register(lake, target={"method": "merge", "keys": ["ID"]})
    agree(lake)
    drop(lake, "shop/orders_1.csv", f"id,status,amount,note\n{ROWS}")
    work(lake)
    return lake


def suggested(lake, existing=()):
    return {one.rule.name: one.rule for one in suggest_rules(lake, STEWARD, "shop_orders", list(existing))}


def test_only_what_the_deliveries_bear_out_is_suggested(delivered):
    rules = suggested(delivered)
    assert set(rules) == {
        "No duplicates: id",
        "Not empty",
        "No nulls: id",
        "Never negative: id",
        "No nulls: status",
        "Only allowed values: status",
        "No nulls: amount",
    }
    assert rules["Only allowed values: status"].values == ("a", "b")


def test_what_a_rule_measures_already_is_left_out(delivered):
    mine = template_named("No nulls").rule(name="Mine", columns=["id"])
    assert set(suggested(delivered)) - set(suggested(delivered, [mine])) == {"No nulls: id"}


def test_a_field_that_was_hidden_since_gives_no_values(delivered):
    agree(delivered, status={"dataType": "Varchar", "excludeFromProfiling": True})
    assert [name for name in suggested(delivered) if "status" in name] == ["No nulls: status"]


def test_an_operator_gets_none(delivered):
    with pytest.raises(NotAllowed):
        suggest_rules(delivered, OPERATOR, "shop_orders", [])


def test_nothing_is_learned_from_a_blocked_delivery(delivered):
    rule = template_named("Enough rows").rule(strength="strong")
    save_rule(delivered, STEWARD, "shop_orders", rule, 0)
    save_monitor(
        delivered, STEWARD, Monitor(name="gate", table="shop_orders", trigger="publish", rules=[rule.name]), 0
    )
    drop(delivered, "shop/orders_2.csv", "id,status,amount,note\n99,wrong,1.5,x\n")
    work(delivered)
    assert suggested(delivered)["Only allowed values: status"].values == ("a", "b")
