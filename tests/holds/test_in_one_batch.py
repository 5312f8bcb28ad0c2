"""Only a published file is evidence for later ones, wherever a batch happens to end."""

from datetime import date, timedelta
from random import Random
from unittest.mock import Mock

import pytest

from dls_core.formats.levels.paths import ROOT
from dls_core.holds.feed_history import read_history
from dls_core.pipeline.steps import check
from tests.support.contracts import contract_json
from tests.support.feeds import drop, register, work
from tests.support.holds import deliver, put_contract, table
from tests.support.lakes import new_lake
from tests.support.worker import errors, events, reached


def deliver_together(lake, *contents):
    for number, content in enumerate(contents):
        drop(lake, f"shop/orders_{number:02}", content, lake.clock() - timedelta(minutes=60 - number))
    work(lake)


def test_a_file_that_fails_does_not_settle_a_later_files_date(lake):
    register(lake)
    put_contract(lake, contract_json(id="Integer", day="Date"))
    deliver_together(lake, "id,day\none,02/14/2026\n", "id,day\n2,03/04/2026\n", "id,day\n3,2026-05-06\n")
    assert "can be read in two ways" in errors(lake)["orders_01"]
    assert table(lake, "id", "day") == [(3, date(2026, 5, 6))]


def test_a_first_file_that_fails_does_not_make_good_ones_strangers(lake):
    register(lake, target={"method": "merge", "keys": ["id"]})
    deliver_together(lake, "error,detail\n500,down\n", "id,qty\n1,5\n", "id,qty\n2,6\n")
    assert [*errors(lake)] == ["orders_00"]
    assert table(lake, "id", "qty") == [("1", "5"), ("2", "6")]


def test_a_column_of_a_file_that_fails_is_not_missed_in_later_ones(lake):
    register(lake, target={"method": "merge", "keys": ["id"]})
    deliver(lake, "id,qty\n1,5\n", "orders_first")
    deliver_together(lake, "id,qty,note\n,6,no key\n", "id,qty\n3,7\n")
    assert [*errors(lake)] == ["orders_00"]
    assert table(lake, "id") == [("1",), ("3",)]
    assert sum(event.file_name == "orders_01" and event.step == "raw" for event in events(lake)) == 1


def test_a_later_file_does_not_change_an_earlier_ones_profile(lake):
    register(lake)
    deliver_together(lake, "id,day\n1,03/04/2026\n", "id,day\n2,25/04/2026\n")
    types = {row.file_name: row.data_type for row in lake.profiles.rows() if row.field == "day"}
    assert types == {"orders_00": "Varchar", "orders_01": "Date"}


def test_files_that_only_differ_in_their_optional_keys_share_a_commit(tmp_path):
    lake = new_lake(tmp_path / "lake")
    register(lake, file_type="json")
    deliver_together(lake, *(f'[{{"id": {number}, "key{number % 5}": 1}}]' for number in range(12)))
    assert len(reached(lake, "published")) == 12
    with lake.published("shop_orders").latest() as published:
        assert published.version() == 0


@pytest.mark.parametrize("target", [{}, {"method": "merge", "keys": ["id"]}])
def test_files_like_the_published_ones_are_checked_once(tmp_path, monkeypatch, target):
    lake = new_lake(tmp_path / "lake")
    register(lake, target=target)
    deliver(lake, "id,qty\n9,9\n", "orders_first")
    monkeypatch.setattr(check, "check_delivery", counted := Mock(wraps=check.check_delivery))
    deliver_together(lake, *(f"id,qty\n{number},5\n" for number in range(3)))
    assert counted.call_count == 3


def messy_files(seed):
    dice = Random(seed)
    for number in range(14):
        key = dice.choice([str(number)] * 4 + [""])
        day = dice.choice(["03/04/2026", "03/04/2026", "2026-03-04", "25/04/2026", "04/25/2026"])
        names, cells = dice.choice([("", "")] * 3 + [(",a", ",1"), (",b", ",2")])
        yield "x,y,z\n1,2,3\n" if dice.random() < 0.15 else f"id,day{names}\n{key},{day}{cells}\n"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_batch_has_the_results_of_one_file_at_a_time(tmp_path, seed):
    def outcome(lake):
        shapes = [shape.fields[ROOT] for shape in read_history(lake, "shop/orders").shapes]
        types = sorted((row.file_name, row.field, row.data_type) for row in lake.profiles.rows())
        return errors(lake), table(lake, "id", "day", "a", "b"), shapes, types

    together, apart = (new_lake(tmp_path / name) for name in ("together", "apart"))
    for lake in (together, apart):
        register(lake, target={"method": "merge", "keys": ["id"]})
        put_contract(lake, contract_json(id="Integer", day="Date"))
    deliver_together(together, *messy_files(seed))
    for number, content in enumerate(messy_files(seed)):
        deliver(apart, content, f"orders_{number:02}")
    assert outcome(together) == outcome(apart)
