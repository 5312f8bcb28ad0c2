"""Withdrawing and rebuilding in a bucket, with SQS for a queue."""

from dls_core.actions.file_actions.restart import RESTART
from dls_core.actions.file_actions.withdraw import WITHDRAW
from dls_core.publishing.rebuild_requests import ended_rebuilds
from dls_core.verifying.verify import verify
from tests.support.contracts import contract_json
from tests.support.feeds import register, work
from tests.support.holds import deliver, put_contract, table
from tests.support.tables import act, rebuild


def test_a_mistake_is_taken_back_and_the_table_is_typed_and_rebuilt(s3_lake):
    lake = s3_lake
    register(lake, file_type="json", target={"method": "merge", "keys": ["id"]})

    def rows():
        return table(lake, "id", "v"), table(lake, "value", name="shop_orders__lines")

    deliver(
        lake, '[{"id": 1, "v": 10, "lines": ["a"]}, {"id": 2, "v": 20, "lines": ["b"]}]', "orders_20250301"
    )
    second = deliver(lake, '[{"id": 2, "v": 21, "lines": ["c"]}]', "orders_20250302")
    with_it = ([("1", "10"), ("2", "21")], [("a",), ("c",)])
    assert rows() == with_it

    act(lake, WITHDRAW, second)
    assert rows() == ([("1", "10"), ("2", "20")], [("a",), ("b",)])
    act(lake, RESTART, second)
    assert rows() == with_it

    put_contract(lake, contract_json(id="Integer", v="Integer"))
    work(lake)
    typed = ([(1, 10), (2, 21)], with_it[1])
    assert rows() == typed

    lake.store.delete("published/shop_orders__lines")
    assert verify(lake).findings
    rebuild(lake)
    assert rows() == typed and verify(lake).findings == []
    assert [one.error for one in ended_rebuilds(lake)] == [None]
    assert not list(lake.store.objects("meta/rebuilds/work"))
