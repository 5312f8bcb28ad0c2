from decimal import Decimal

import pytest

from dls_core.actions.contracts import write_contract
from dls_core.verifying.verify import verify
from tests.support.contracts import contract_json
from tests.support.feeds import STEWARD, drop, published_rows, register, work
from tests.support.worker import errors


def share(lake, orders, returns):
    for name, fields in (("orders", orders), ("returns", returns)):
        register(lake, name=name, target={"table": "shop_orders"})
        if fields:
            write_contract(lake, STEWARD, "shop", name, contract_json(**fields), append=False)


def deliver(lake, name, content):
    drop(lake, f"shop/{name}", content)
    work(lake)
    return sorted(row["n"] for row in published_rows(lake))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("other", "value", "kind"),
    [
        ({"n": "Varchar"}, "x", str),
        ({"n": "Decimal"}, "2.5", Decimal),
        ({"m": "Date"}, "2", int),
        (None, "2", int),
    ],
)
def test_a_column_has_the_widest_type_whoever_published_last(lake, other, value, kind):
    share(lake, {"n": "Integer"}, other)
    for number, (name, text) in enumerate([("orders", "1"), ("returns", value), ("orders", "3")]):
        values = deliver(lake, f"{name}_{number}", f"n,m\n{text},\n")
        assert {type(one) for one in values} == {kind}
    assert values == sorted(map(kind, ["1", value, "3"]))
    assert (errors(lake), verify(lake).findings) == ({}, [])


def test_one_sources_date_format_is_not_lent_to_another(lake):
    share(lake, {"n": {"dataType": "Date", "format": "%d/%m/%Y"}}, None)
    deliver(lake, "orders_1", "n\n03/04/2026\n")
    assert list(map(str, deliver(lake, "returns_1", "n\n05/06/2026\n"))) == ["2026-04-03"]
    assert list(errors(lake)) == ["returns_1"]
