"""A renamed source file keeps its table, its contract and its past."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dls_core.actions import rename as renaming
from dls_core.actions.catalog import save_sourcefile
from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_actions.restart import RESTART
from dls_core.actions.file_actions.withdraw import WITHDRAW
from dls_core.actions.rebuild import find_target, start_rebuild
from dls_core.actions.rename import rename_sourcefile
from dls_core.contracts.registry.catalog import registry_for
from dls_core.errors import Conflict, InvalidInput, NotAllowed, NotFound
from dls_core.holds.feed_history import read_history
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.catalog.sourcefiles import SourceFile, Target
from dls_core.lake.detection import Feeds
from dls_core.lake.lake import open_lake
from dls_core.lake.storage.base import LockBusy
from dls_core.pipeline import batch
from dls_core.pipeline import batch_locks as in_hand
from dls_core.pipeline.consumer import Consumer
from dls_core.pipeline.tasks.rebuild_thread import RebuildTask
from dls_core.publishing.declarations import Declarations
from dls_core.verifying.verify import verify
from tests.support.contracts import contract_json, contract_of
from tests.support.faults import Killed
from tests.support.feeds import ADMIN, OPERATOR, STEWARD, drop, published_tables, register, work
from tests.support.holds import again, deliver, put_contract, table
from tests.support.tables import act, rebuild
from tests.support.worker import detect

pytestmark = pytest.mark.slow

OLD, NEW = "shop/orders", "web/sales"


@pytest.fixture
def first(lake):
    register(lake)
    put_contract(lake, contract_json(id="Varchar"))
    put_contract(lake, contract_json(id="Integer"))
    return deliver(lake, "id\n1\n")


def names(lake):
    traced = (lake.file_events, lake.publish_events, lake.profiles)
    found = {f"{row.system}/{row.sourcefile}" for meta in traced for row in meta.rows()}
    return found | {claim.sourcefile for claim in lake.claims.rows()}


def test_the_past_goes_with_the_name(lake, first):
    versions, history = registry_for(lake).history("shop", "orders"), read_history(lake, OLD)
    assert again(lake, first).sourcefile == "orders"

    renamed = rename_sourcefile(lake, STEWARD, OLD, NEW)

    for one in (lake, open_lake(lake.store.url())):
        assert one.sourcefiles() == [renamed]
        moved = registry_for(one).history("web", "sales")
        assert [(v.version, v.written_at, v.contract.levels) for v in moved] == [
            (v.version, v.written_at, v.contract.levels) for v in versions
        ]
        assert registry_for(one).get("web", "sales").sourcefile == "sales"
        assert again(one, first).sourcefile == "sales"
    assert (renamed.key, renamed.target.table, names(lake)) == (NEW, "shop_orders", {NEW})
    assert read_history(lake, NEW) == history != read_history(lake, OLD)
    assert {row.subject for row in lake.action_log.rows("action = 'rename_sourcefile'")} == {f"{OLD} → {NEW}"}
    put_contract(lake, contract_json(id="Integer") | {"version": 2}, ("web", "sales"))


def test_earlier_files_can_be_acted_on(lake, first):
    rename_sourcefile(lake, STEWARD, OLD, NEW)
    deliver(lake, "id\n2\n")
    act(lake, RESTART, first)
    act(lake, LOAD_TRUSTED, first)
    rebuild(lake)
    assert (published_tables(lake), table(lake, "id")) == (["shop_orders"], [(1,), (2,)])

    act(lake, WITHDRAW, first)

    assert (table(lake, "id"), names(lake)) == ([(2,)], {NEW})
    assert not verify(lake).findings


def test_the_old_name_starts_anew(lake, first):
    rename_sourcefile(lake, STEWARD, OLD, NEW)
    assert not Declarations.of(lake).removed
    namesake = SourceFile(
        system="shop", name="orders", pattern="shop/other_*", file_type="csv", expected_per_day=0
    )
    with pytest.raises(InvalidInput, match="which web/sales uses"):
        save_sourcefile(lake, STEWARD, namesake, 0)
    save_sourcefile(lake, STEWARD, namesake.model_copy(update={"target": Target(table="other")}), 0)
    assert registry_for(lake).history("shop", "orders") == []
    for version in (0, 1):
        put_contract(lake, contract_json(name="Varchar") | {"version": version})
    deliver(lake, "name\nAnna\n", "other_1")
    rebuild(lake)

    assert (table(lake, "id"), table(lake, "name", name="other")) == ([(1,)], [("Anna",)])
    assert not verify(lake).findings


def test_a_rename_can_be_taken_back(lake, first):
    rename_sourcefile(lake, STEWARD, OLD, NEW)
    rename_sourcefile(lake, STEWARD, NEW, OLD)
    rebuild(lake)

    assert (table(lake, "id"), names(lake)) == ([(1,)], {OLD})
    assert [one.version for one in registry_for(lake).history("shop", "orders")] == [1, 2]


@pytest.mark.parametrize(
    ("new", "why"),
    [
        ("shop/Returns", "exists already"),
        (OLD, "exists already"),
        ("shop/gone", "removed source file"),
        ("sales", "SYSTEM/NAME"),
        ("../sales", "letters, digits"),
    ],
)
def test_a_taken_or_invalid_name_is_refused(lake, new, why):
    for name in ("orders", "returns", "gone"):
        register(lake, name=name)
    lake.catalog.write([Change(Kind.SOURCEFILE, "shop/gone", None)], "test")

    with pytest.raises(InvalidInput, match=why):
        rename_sourcefile(lake, STEWARD, OLD, new)


def test_it_takes_a_steward_and_a_source_file(lake):
    with pytest.raises(NotAllowed):
        rename_sourcefile(lake, OPERATOR, OLD, NEW)
    with pytest.raises(NotFound):
        rename_sourcefile(lake, STEWARD, OLD, NEW)


def test_a_contract_on_a_server_has_to_be_there_under_the_new_name(lake, monkeypatch):
    class Server(dict):
        def get(self, *source):
            return super().get(source)

    register(lake)
    server = Server({("shop", "orders"): contract_of(id="Integer")})
    monkeypatch.setattr(renaming, "registry_for", lambda _lake: server)
    with pytest.raises(InvalidInput, match="Rename it there first"):
        rename_sourcefile(lake, STEWARD, OLD, NEW)

    server["web", "sales"] = contract_of(id="Integer")

    assert rename_sourcefile(lake, STEWARD, OLD, NEW).key == NEW


@pytest.mark.parametrize("broken", ["file_events", "claims", "profiles"])
def test_nothing_moves_until_a_rename_that_broke_off_is_finished(lake, first, monkeypatch, broken):
    def killed(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(getattr(lake, broken), "update", killed)
        rename_sourcefile(lake, STEWARD, OLD, NEW)
    start_rebuild(lake, ADMIN, find_target(lake, "shop_orders"))
    RebuildTask(lake).run_due(threading.Event())
    drop(lake, "shop/orders_late", "id\n2\n")
    detect(lake)
    consumer = Consumer(lake, lambda _sent_at: lake.clock())
    consumer.consume(lambda: Feeds(lake.sourcefiles(), lake.settings()), 0)
    assert "dls rename" in consumer.fault
    assert table(lake, "id") == [(1,)]
    with pytest.raises(Conflict, match="dls rename"):
        rename_sourcefile(lake, STEWARD, NEW, "web/other")

    rename_sourcefile(lake, STEWARD, OLD, NEW)
    work(lake)

    assert (table(lake, "id"), names(lake)) == ([(1,), (2,)], {NEW})


def test_a_rename_waits_for_the_batch_in_hand(lake, first, monkeypatch):
    publish, other, waiting = batch.publish_files, open_lake(lake.store.url()), threading.Event()
    wait, renames = renaming.wait_for_batches, []

    def publish_while_renamed(*arguments):
        with monkeypatch.context() as patch, pytest.raises(LockBusy):
            patch.setattr(in_hand, "_WAIT_SECONDS", 0)
            rename_sourcefile(other, STEWARD, OLD, NEW)
        assert not in_hand.renames_under_way(other)
        monkeypatch.setattr(renaming, "wait_for_batches", lambda *given: (waiting.set(), wait(*given)))
        renames.append(thread.submit(rename_sourcefile, other, STEWARD, OLD, NEW))
        waiting.wait()
        publish(*arguments)

    monkeypatch.setattr(batch, "publish_files", publish_while_renamed)
    with ThreadPoolExecutor(1) as thread:
        deliver(lake, "id\n2\n")

    assert renames[0].result().key == NEW
    assert (table(lake, "id"), names(lake)) == ([(1,), (2,)], {NEW})
