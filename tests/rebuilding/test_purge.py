"""After a purge no stored byte outside Landing has the file's values, and it is never taken in again."""

import json
import os
import threading
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dls_core.actions.file_actions.load_raw import LOAD_RAW
from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_actions.purge import PURGE
from dls_core.actions.file_actions.restart import RESTART
from dls_core.actions.file_actions.withdraw import WITHDRAW
from dls_core.actions.quality import run_now, save_monitor, save_rule
from dls_core.actions.rename import rename_sourcefile
from dls_core.actions.retrigger import plan_files
from dls_core.actions.retrigger_sending import apply_plan
from dls_core.lake.detection import Feeds
from dls_core.lake.lake import open_lake
from dls_core.lake.queue.commands import Command
from dls_core.pipeline import batch
from dls_core.pipeline import batch_locks as in_hand
from dls_core.pipeline.consumer import Consumer
from dls_core.pipeline.tasks.rebuild_thread import RebuildTask
from dls_core.publishing.rebuild_requests import ended_rebuilds, open_rebuilds
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Rule
from dls_core.quality.runs.history import problem_rows, runs_of
from dls_core.trace.unresolved import unresolved_files
from dls_core.verifying.verify import verify
from tests.support.faults import Killed
from tests.support.feeds import ADMIN, DATABASES, STEWARD, drop, published_tables, register, work
from tests.support.holds import again, deliver, table, traced
from tests.support.lakes import new_lake
from tests.support.tables import act, edit, rebuild
from tests.support.worker import errors, send

pytestmark = pytest.mark.slow

MARKER = "zqsecret"
TARGETS = [
    {},
    {"method": "overwrite"},
    {"method": "merge", "keys": ["id"]},
    {"method": "replace_day"},
]
RIGHT = '[{"id": 1, "v": "a", "lines": ["a"]}]'
LATER = '[{"id": 1, "v": "b", "lines": ["b"]}]'
WRONG = json.dumps([{"id": n, "v": MARKER, "lines": [MARKER]} for n in (1, 2)])
# Its keys are values too.
WRONG_NAMES = json.dumps(
    [{"id": 2, "v": "c", "lines": ["c"], MARKER: "01/13/2026", f"{MARKER}s": [{"n": 1}]}]
)


def traces(lake):
    """Where the marker is: in a name, in bytes or in decoded Parquet, in the lake or in its database."""
    found = []
    for stored in (
        one for folder in ("raw", "trusted", "published", "meta") for one in lake.store.objects(folder)
    ):
        data = lake.store.read(stored.key)
        if data.startswith(b"PAR1"):
            data += repr(pq.ParquetFile(pa.BufferReader(data)).read().to_pylist()).encode()
        if MARKER in stored.key or MARKER.encode() in data:
            found.append(stored.key)
    if database := DATABASES.get(lake.store.url()):
        database.run("checkpoint")
        files = """select relname from pg_class where relnamespace = 'public'::regnamespace
                   and position(%s::bytea in pg_read_binary_file(pg_relation_filepath(oid))) > 0"""
        found += database.run(files, MARKER.encode())
        for view in ("pg_stats", "information_schema.columns"):
            found += database.run(f"select '{view}' from {view} s where strpos(s::text, %s) > 0", MARKER)
    return found


def purge(lake, *files):
    assert traces(lake)
    act(lake, PURGE, *files)
    assert_is_gone(lake)


def assert_is_gone(lake):
    assert [one.error for one in ended_rebuilds(lake) if one.error] + open_rebuilds(lake) == []
    assert traces(lake) == []
    assert not verify(lake).findings


def ask_for_purge(lake, file):
    """As far as the marks and the request for a rebuild."""
    apply_plan(lake, ADMIN, replace(plan_files(lake, PURGE, [file]), reason="It is private"))
    Consumer(lake, lambda _: lake.clock()).consume(lambda: Feeds(lake.sourcefiles(), lake.settings()), 0)


def watch(lake, name, strength="weak", **monitor):
    where = {"connection": lake.sourcefiles()[0].target.connection}
    rules = {
        "groups": {"metric": "group_count", "columns": ["v"], "expect": "< 2"},
        "valid": {"metric": "invalid_count", "columns": ["v"], "values": ["a", "x"], "expect": "= 0"},
    }
    for rule, values in rules.items():
        values |= {"name": f"{name} {rule}", "strength": strength, "keep_rows": rule == "valid"}
        save_rule(lake, STEWARD, "shop_orders", Rule(**values), based_on=0, **where)
    names = [f"{name} {rule}" for rule in rules]
    save_monitor(lake, STEWARD, Monitor(name=name, table="shop_orders", rules=names, **where, **monitor), 0)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.get("method", "append"))
def test_a_published_file_leaves_only_its_trace(lake, target):
    register(lake, file_type="json", target=target)
    deliver(lake, RIGHT)
    wrong = deliver(lake, WRONG)

    purge(lake, wrong)

    assert table(lake, "v") == table(lake, "value", name="shop_orders__lines") == [("a",)]
    assert errors(lake)[wrong.file_name].startswith("Purged by admin: It is wrong")
    assert again(lake, wrong).detected_at == wrong.detected_at


@pytest.mark.slow
def test_in_a_bucket(s3_lake):
    register(s3_lake, file_type="json", target={"partition_by": ["v"]})
    watch(s3_lake, "gate", trigger="publish")
    deliver(s3_lake, RIGHT)

    purge(s3_lake, deliver(s3_lake, WRONG))

    assert table(s3_lake, "v") == [("a",)]


def test_the_only_file_of_a_partitioned_table(tmp_path):
    lake = new_lake(tmp_path / "lake")
    register(lake, file_type="json", target={"partition_by": ["v"]})

    purge(lake, deliver(lake, WRONG))
    deliver(lake, RIGHT)

    assert table(lake, "v") == table(lake, "value", name="shop_orders__lines") == [("a",)]


def test_a_partition_column_with_a_number_sign(tmp_path):
    lake = new_lake(tmp_path / "lake")
    register(lake, file_type="json", target={"partition_by": ["Store #"]})
    deliver(lake, '[{"Store #": 1, "v": "a"}]')

    purge(lake, deliver(lake, json.dumps([{"Store #": 1, "v": MARKER}])))

    assert table(lake, "v") == [("a",)]


@pytest.mark.parametrize("past", ["superseded", "withdrawn", "renamed", "moved twice"])
def test_whatever_has_happened_to_it_since(lake, past):
    register(lake, file_type="json", target={"method": "overwrite"} if past == "superseded" else {})
    wrong = deliver(lake, WRONG)
    deliver(lake, LATER)
    if past == "withdrawn":
        act(lake, WITHDRAW, wrong)
    elif past == "renamed":
        rename_sourcefile(lake, STEWARD, "shop/orders", "web/sales")
        act(lake, LOAD_TRUSTED, wrong)
    elif past == "moved twice":
        for name in ("second", "third"):
            edit(lake, target={"table": name})
            work(lake)

    purge(lake, wrong)

    assert table(lake, "v", name=lake.sourcefiles()[0].table) == [("b",)]


def test_a_table_that_changes_while_the_purge_waits(lake):
    register(lake, file_type="json")
    deliver(lake, RIGHT)
    ask_for_purge(lake, deliver(lake, WRONG))
    edit(lake, target={"table": "second"})
    work(lake)

    assert_is_gone(lake)
    assert table(lake, "v", name="second") == [("a",)]


@pytest.mark.parametrize(
    ("content", "name", "error"),
    [(WRONG, "orders_20990101", "Held"), (WRONG[:-5], None, "JSON"), (WRONG, None, "Blocked")],
    ids=["held", "unparsable", "blocked"],
)
def test_a_file_that_was_never_published(lake, content, name, error):
    register(lake, file_type="json")
    watch(lake, "gate", "strong", trigger="publish")
    deliver(lake, RIGHT)
    wrong = deliver(lake, content, name)
    assert error in errors(lake)[wrong.file_name]

    purge(lake, wrong)

    assert unresolved_files(lake).total == 0


def test_an_unmatched_file_is_not_taken_in_by_a_later_source_file(lake):
    wrong = deliver(lake, WRONG)
    act(lake, PURGE, wrong)
    register(lake, file_type="json")
    send(lake, Command.LOAD_RAW, wrong.file_name)
    deliver(lake, WRONG)

    assert_is_gone(lake)


def test_runs_keep_their_verdicts_and_lose_its_values(lake):
    register(lake, file_type="json")
    watch(lake, "gate", trigger="publish")
    watch(lake, "nightly", trigger="0 3 1 1 *")
    deliver(lake, RIGHT)
    run_now(lake, STEWARD, "nightly")
    wrong = deliver(lake, WRONG)
    deliver(lake, LATER)
    run_now(lake, STEWARD, "nightly")
    connection = lake.sourcefiles()[0].target.connection
    before = runs_of(lake, STEWARD, "shop_orders", connection).runs
    assert any("_problem_rows" in key for key in traces(lake))

    purge(lake, wrong)

    runs = runs_of(lake, STEWARD, "shop_orders", connection).runs
    assert [run.verdict for run in runs] == [run.verdict for run in before]
    assert [run.results[0].measurement.groups for run in runs] == [None, {"b": 1}, None, {"a": 1}, {"a": 1}]
    assert [run.results[1].measurement.value for run in runs] == [3, 1, 2, 0, 0]
    assert problem_rows(lake, STEWARD, runs[1], "gate valid")["v"].to_pylist() == ["b"]


@pytest.mark.parametrize("past", ["published", "withdrawn", "superseded"])
def test_columns_and_tables_that_it_alone_had_go(lake, past):
    target = {"method": "overwrite"} if past == "superseded" else {}
    register(lake, file_type="json", target=target | {"on_missing_field": "publish"})
    deliver(lake, RIGHT)
    wrong = deliver(lake, WRONG_NAMES)
    deliver(lake, LATER)
    assert f"shop_orders__{MARKER}s" in published_tables(lake)
    if past == "withdrawn":
        act(lake, WITHDRAW, wrong)

    purge(lake, wrong)

    assert sorted(published_tables(lake)) == ["shop_orders", "shop_orders__lines"]


def test_the_plan_takes_in_copies_and_partial_uploads(lake):
    register(lake)
    whole = f"id,v\n2,{MARKER}\n3,{MARKER}\n"
    deliver(lake, "id,v\n1,a\n")
    part = deliver(lake, whole[:16], "orders_big")
    wrong = deliver(lake, whole, "orders_big")
    copy = deliver(lake, whole, "orders_copy")

    triggers = plan_files(lake, PURGE, [wrong]).triggers

    assert [(one.file_key, one.url) for one in triggers] == [
        (one.file_key, lake.store.url(f"landing/shop/{one.file_name}")) for one in (part, wrong, copy)
    ]
    purge(lake, wrong)
    assert table(lake, "v") == [("a",)]


def test_a_copy_that_comes_after_the_plan_goes_too(lake):
    register(lake, file_type="json", target={"on_duplicate": "publish"})
    plan = replace(plan_files(lake, PURGE, [deliver(lake, WRONG)]), reason="It is private")
    deliver(lake, WRONG)
    apply_plan(lake, ADMIN, plan)
    work(lake)

    assert_is_gone(lake)


def test_it_is_never_taken_in_again(lake):
    register(lake, file_type="json")
    deliver(lake, RIGHT)
    wrong = deliver(lake, WRONG, "orders_wrong")
    purge(lake, wrong)
    landed = lake.store.url("landing/shop/orders_wrong")

    for kind in (LOAD_RAW, LOAD_TRUSTED, RESTART):
        assert [one.reason for one in plan_files(lake, kind, [wrong]).left_out] == ["It was purged."]
        send(lake, Command(kind.name), "orders_wrong")
    work(lake)
    os.utime(landed, (1e9, 1e9))
    work(lake)
    Path(landed).rename(f"{landed}_renamed")
    work(lake)
    for command in (Command.LOAD_RAW, Command.RESTART):
        send(lake, command, "orders_wrong_renamed")
    rebuild(lake)

    assert_is_gone(lake)
    assert errors(lake)["orders_wrong_renamed"].startswith("Purged by admin")
    assert table(lake, "v") == [("a",)]


def test_a_worker_that_has_the_file_in_hand_does_not_bring_it_back(lake, monkeypatch):
    register(lake, file_type="json")
    deliver(lake, RIGHT)
    other, archive = open_lake(lake.store.url()), batch.archive

    def purged_meanwhile(*arguments):
        monkeypatch.setattr(batch, "archive", archive)
        ask_for_purge(other, traced(other, "orders_wrong"))
        RebuildTask(other).run_due(threading.Event())
        return archive(*arguments)

    monkeypatch.setattr(in_hand, "_WAIT_SECONDS", 0)
    monkeypatch.setattr(batch, "archive", purged_meanwhile)
    drop(lake, "shop/orders_wrong", WRONG)
    work(lake)

    assert_is_gone(lake)
    assert errors(lake)["orders_wrong"].startswith("Purged by admin")


def test_a_purge_that_is_killed_again_and_again_ends(tmp_path, monkeypatch):
    lake = new_lake(tmp_path / "lake")
    register(lake, file_type="json", target={"method": "merge", "keys": ["id"]})
    watch(lake, "gate", trigger="publish")
    deliver(lake, RIGHT)
    ask_for_purge(lake, deliver(lake, WRONG))
    delete = lake.store.delete

    for limit in count(0, 7):
        deleted = count()

        def dying(key, deleted=deleted, limit=limit):
            if next(deleted) >= limit:
                raise Killed
            delete(key)

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(lake.store, "delete", dying)
            RebuildTask(lake).run_due(threading.Event())
            break

    assert limit > 21
    assert_is_gone(lake)
    assert table(lake, "v") == [("a",)]
