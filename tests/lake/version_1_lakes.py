"""Makes a lake of format version 1. Its imports are those of the commit that `test_upgrade.py` runs it in."""

import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

import pytest

from dls_core.actions.catalog import remove_sourcefile
from dls_core.actions.contracts import write_contract
from dls_core.demo.history import fill
from dls_core.lake.lake import FORMAT_VERSION, create_lake
from dls_core.lake.messages import Command
from dls_core.publishing import delta_target
from dls_core.publishing.postgres.target import PostgresTarget
from tests.support.contracts import contract_json
from tests.support.faults import Killed
from tests.support.feeds import ADMIN, drop, register, work
from tests.support.worker import send


def empty(lake):
    register(lake)


def demo(lake):
    fill(lake, history=timedelta(days=3))


def eventful(lake, connection=None):
    hours = count()

    def feed(name, file_type="csv", pattern=None, **target):
        pattern, target = pattern or f"shop/{name}_*", target | {"connection": connection}
        register(lake, name=name, file_type=file_type, pattern=pattern, target=target)

    def deliver(**contents):
        for name, content in contents.items():
            drop(
                lake, f"shop/{name}", content, datetime(2025, 3, 1, tzinfo=UTC) + timedelta(hours=next(hours))
            )
        work(lake)

    def put_contract(name, **fields):
        assert write_contract(lake, ADMIN, "shop", name, contract_json(**fields), append=False).ok

    feed("resent", on_resend="replace")
    feed("log", pattern="shop/log")
    feed("stock", method="overwrite")
    feed("people", method="merge", keys=["id"])
    feed("prices", method="overwrite")
    feed("retired")
    feed("orders", "json")
    put_contract("orders", id="Integer")
    deliver(
        resent_a="id\n1\n",
        log="id\n1\n",
        stock_a="id\n1\n",
        people_a="id,born\n1,2001-02-03\n2,2002-03-04\n",
        prices_a="id\n1\n",
        prices_b="id\n2\n",
        retired_a="id\n1\n",
        orders_a='[{"id": 1, "lines": [1]}]',
        orders_late='[{"id": "x", "lines": [2, 3]}]',
        orders_skipped='[{"id": "y", "lines": [4]}]',
    )
    put_contract("people", id="Integer", born="Date")
    deliver(resent_a="id\n2\n", log="id\n2\n", stock_b="id\n2\n", people_b="id,born\n2,2003-04-05\n")
    # The same bytes again, as after a touch.
    deliver(resent_a="id\n2\n", log="id\n2\n", stock_b="id\n2\n", people_b="id,born\n2,2003-04-05\n")
    remove_sourcefile(lake, ADMIN, "shop/retired")
    send(lake, Command.SKIP, "orders_skipped")
    put_contract("orders", id="Varchar")
    deliver(orders_b='[{"id": "b", "lines": [5]}]', prices_a="id\n1\n")

    # A file that had failed is restarted, and the worker dies before its top table is written.
    send(lake, Command.RESTART, "orders_late")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(
            delta_target, "write_deltalake", partial(die_at, count(), 1, delta_target.write_deltalake)
        )
        prepare, commits = PostgresTarget.prepare, count()
        patch.setattr(PostgresTarget, "prepare", lambda *given: partial(die_at, commits, 1, prepare(*given)))
        work(lake)


def die_at(calls, last, write, *given, **options):
    if next(calls) == last:
        raise Killed
    return write(*given, **options)


if __name__ == "__main__":
    assert FORMAT_VERSION == 1
    kind, folder, *connection = sys.argv[1:]
    {"empty": empty, "demo": demo, "eventful": eventful}[kind](create_lake(folder), *connection)
