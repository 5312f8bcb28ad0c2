from dataclasses import replace

import pytest

from dls_core.actions.file_actions.load_raw import LOAD_RAW
from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_actions.restart import RESTART
from dls_core.actions.file_actions.skip import SKIP
from dls_core.actions.file_actions.withdraw import WITHDRAW
from dls_core.actions.receipts import Receipt, receipt_of
from dls_core.actions.retrigger import plan_keys, why_not
from dls_core.actions.retrigger_sending import apply_plan
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.trace.file_states import file_states
from dls_core.trace.unresolved import unresolved_files
from tests.support.feeds import ADMIN, drop, published_rows, register, work


def keys_of(lake):
    return sorted({one.file_key for one in lake.deliveries.rows()})


def send(lake, kind):
    plan = plan_keys(lake, kind, keys_of(lake))
    apply_plan(lake, ADMIN, plan)
    return plan.action_id


def outcome(lake, kind):
    action_id = send(lake, kind)
    work(lake)
    return replace(receipt_of(lake, action_id), error=None)


@pytest.mark.slow
def test_published_failed_again_and_waiting_are_counted_apart(lake, open_page):
    register(lake, file_type="json")
    drop(lake, "shop/orders_whole.json", '[{"id": 1}]')
    drop(lake, "shop/orders_cut.json", '[{"id": 1')
    work(lake)
    action_id = send(lake, LOAD_TRUSTED)
    assert receipt_of(lake, action_id) == Receipt(waiting=2)
    work(lake)
    [cut] = unresolved_files(lake).files
    assert receipt_of(lake, action_id) == Receipt(published=1, failed=1, error=cut.error)
    log = next(one.value for one in open_page(lake, "health").dataframe if "outcome" in one.value)
    assert log["outcome"][0] == "🔴 1 published, 1 failed again, 0 still waiting · 2 queued"


@pytest.mark.slow
def test_restart_takes_back_a_skip_in_landing(lake):
    drop(lake, "shop/orders_1.csv", "id\n1\n")
    work(lake)
    assert "never reached" in why_not(lake, RESTART, file_states(lake, keys_of(lake)))
    assert outcome(lake, SKIP) == Receipt(skipped=1)
    states = file_states(lake, keys_of(lake))
    assert (why_not(lake, RESTART, states), states["expires_at"].to_pylist()) == (None, [None])
    assert outcome(lake, RESTART) == Receipt(failed=1)
    register(lake)
    assert outcome(lake, RESTART) == Receipt(published=1)
    assert len(published_rows(lake)) == 1


@pytest.mark.slow
def test_a_restarted_file_that_still_cannot_be_read_is_stuck_again(lake):
    register(lake, file_type="json")
    drop(lake, "shop/orders_cut.json", '[{"id": 1')
    work(lake)
    assert (outcome(lake, SKIP), unresolved_files(lake).total) == (Receipt(skipped=1), 0)
    assert (outcome(lake, RESTART), unresolved_files(lake).total) == (Receipt(failed=1), 1)


def test_a_removed_source_files_deliveries_are_left_out_until_a_pattern_takes_them(lake):
    register(lake)
    drop(lake, "shop/orders_1.csv", "id\n1\n")
    work(lake)
    lake.catalog.write([Change(Kind.SOURCEFILE, "shop/orders", None)], "test")
    for kind in (LOAD_RAW, LOAD_TRUSTED, RESTART):
        [left_out] = plan_keys(lake, kind, keys_of(lake)).left_out
        assert "source file was removed" in left_out.reason
    assert why_not(lake, WITHDRAW, file_states(lake, keys_of(lake))) is None
    register(lake, name="sales", pattern="shop/orders_*")
    assert not plan_keys(lake, LOAD_TRUSTED, keys_of(lake)).left_out
