"""What the cache has seen before, and which days it holds, make no difference to an answer."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from unittest.mock import Mock

import pytest
from deltalake import DeltaTable

from dls_core.lake.lake import open_lake
from dls_core.lake.tables.rows import WITHDRAWN
from dls_core.trace.cache.loading import DayLoader
from dls_core.trace.cache.snapshots import EventTable
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.file_states import withdrawn_files
from dls_core.trace.files import count_files, find_file
from dls_core.trace.publishes import PublishFilters, operation_rows, publish_metrics
from dls_core.trace.unresolved import superseded_files, unpublished_files, unpublished_states
from dls_core.trace.window import Window
from tests.support.events import EARLIER, NOW, event, journey, publish
from tests.support.feeds import register

WEEK = Window(NOW - timedelta(days=7), NOW)
OLD = EARLIER - timedelta(days=4)


def fresh(lake):
    return open_lake(lake.store.url(), lake.clock)


def outcomes(lake, window=WEEK):
    return operation_rows(lake, window, PublishFilters())["outcome"].to_pylist()


@pytest.mark.parametrize("watching", [False, True])
def test_an_earlier_attempt_counts_again_once_its_restart_is_deleted(lake, watching):
    lake.file_events.append(journey("a", "trusted", OLD))
    for status, days in (("failed", 0), ("skipped", 1), ("started", 4)):
        lake.publish_events.append([publish("a", status, OLD + timedelta(days=days))])
        if watching:
            outcomes(lake)
    assert outcomes(lake) == ["in_progress"]
    assert unpublished_states(lake).skipped.to_pylist() == []
    table = DeltaTable(lake.publish_events.folder.url)
    table.delete("status = 'started'")
    assert unpublished_states(lake).skipped.to_pylist() == ["a"]
    assert (outcomes(lake), publish_metrics(lake, WEEK).skipped) == (["skipped"], 1)
    table.delete("status = 'skipped'")
    assert (outcomes(lake), publish_metrics(lake, WEEK).failed) == (["failed"], 1)
    table.delete()
    assert outcomes(lake) == []


def test_a_day_that_is_read_again_while_another_visitor_queues_for_it_counts_once(lake, monkeypatch):
    lake.file_events.append(journey("a") + journey("b"))
    load, queued = DayLoader.load, []
    monkeypatch.setattr(DayLoader, "load", lambda *all: queued.append(all) or load(*all))
    assert count_files(lake, WEEK) == 2
    DeltaTable(lake.file_events.folder.url).delete("file_key = 'b'")
    read, has_read = EventTable.read, threading.Event()
    monkeypatch.setattr(EventTable, "read", lambda *all: has_read.set() or read(*all))

    with ThreadPoolExecutor(1) as other:
        table, turns = queued[0][2].__self__, []
        drop = table._drop

        def drop_and_give_the_turn(days):
            drop(days)
            turns.append(other.submit(load, *queued[0]))
            has_read.wait(0.1)

        monkeypatch.setattr(table, "_drop", drop_and_give_the_turn)
        count_files(lake, WEEK)
        turns[0].result()
    assert count_files(lake, WEEK) == 1


def test_a_file_that_moves_to_a_day_that_is_not_cached_is_found(lake):
    lake.file_events.append(journey("a"))
    assert count_files(lake, Window(EARLIER, NOW)) == 1
    DeltaTable(lake.file_events.folder.url).delete()
    lake.file_events.append(journey("a", detected_at=OLD))
    assert find_file(lake, "a").detected_at == OLD


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_file_without_a_landing_row_is_superseded(lake, is_cached):
    register(lake, expected_per_day=1)
    name = {"file_name": "orders_2026-03-01.csv"}
    lake.file_events.append(
        [event("a", "raw", OLD, **name), *journey("b", detected_at=OLD + timedelta(hours=1), **name)]
    )
    if is_cached:
        count_files(lake, WEEK)
    assert superseded_files(lake) == {"a"}


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize(
    ("statuses", "newest"), [(["failed"], "failed"), (["skipped", "published"], "published")]
)
def test_operations_are_found_for_a_file_that_is_traced_after_them(lake, is_cached, statuses, newest):
    for days, status in enumerate(statuses):
        lake.publish_events.append([publish("a", status, OLD + timedelta(days=days))])
    if is_cached:
        outcomes(lake)
    unpublished_states(lake)
    lake.file_events.append(journey("a", "trusted", OLD))
    with unpublished_files(lake) as db:
        assert db.sql("select outcome from unpublished_operations").fetchall() == [(newest,)]
        assert db.sql("select file_key from open_files").fetchall() == [("a",)]


def test_equally_new_rows_give_one_answer_in_any_order(lake):
    for key, errors in (("a", "xy"), ("b", "yx")):
        for error in errors:
            lake.file_events.append([event(key, "raw", error=error)])
            lake.publish_events.append([replace(publish(key, "failed"), error=error)])
            count_files(lake, WEEK), outcomes(lake)
    for reader in (lake, fresh(lake)):
        assert [find_file(reader, key).error for key in "ab"] == ["y", "y"]
        assert operation_rows(reader, WEEK, PublishFilters())["error"].to_pylist() == ["y", "y"]


@pytest.mark.parametrize("features", [{}, {"delta.enableDeletionVectors": "true"}])
def test_a_table_that_is_restored_and_reaches_the_same_version_is_read_again(lake, tmp_path, features):
    url = lake.file_events.folder.url
    if features:
        DeltaTable(url).alter.set_table_properties(features)
    shutil.copytree(url, tmp_path / "backup")
    lake.file_events.append([*journey("a"), event("a", WITHDRAWN, after=9, error="Wrong")])
    assert (count_files(lake, WEEK), withdrawn_files(lake)) == (1, {"a"})
    shutil.rmtree(url)
    shutil.copytree(tmp_path / "backup", url)
    fresh(lake).file_events.append(journey("b") + journey("c"))
    assert (count_files(lake, WEEK), withdrawn_files(lake)) == (2, set())


def test_deleted_rows_are_freed_only_once_no_reader_relies_on_row_ids(lake, monkeypatch):
    monkeypatch.setattr("dls_core.trace.cache.dead_rows._TOLERATED", 0)
    lake.file_events.append(journey("a", "raw"))
    dead_rows = trace_cache(lake)._files._dead_rows
    dead_rows._db = Mock(wraps=dead_rows._db)
    with trace_cache(lake).files(WEEK):
        lake.file_events.append(journey("a"))
        assert (count_files(lake, WEEK), outcomes(lake)) == (1, [])
        dead_rows._db.execute.assert_not_called()
    assert count_files(lake, WEEK) == 1
    dead_rows._db.execute.assert_called_once_with("checkpoint")
