"""Whatever another writer does to the tables, the shared copy gives the answers that a fresh read would."""

import random
import shutil
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from dls_core.errors import Unavailable
from dls_core.lake.lake import open_lake
from dls_core.lake.tables.delta import stream
from dls_core.trace.arrivals import arrivals
from dls_core.trace.cache.snapshots import EventTable
from dls_core.trace.cache.trace_cache import trace_cache
from dls_core.trace.checklist import checklist
from dls_core.trace.file_names import with_file_names
from dls_core.trace.file_states import file_states
from dls_core.trace.files import all_files, count_files, find_file
from dls_core.trace.funnel import funnel
from dls_core.trace.publishes import PublishFilters, failure_groups, operation_rows, publish_metrics
from dls_core.trace.unresolved import unresolved_files
from dls_core.trace.window import Window, calendar_days
from tests.support.events import EARLIER, NOW, ZONES, event, journey, publish
from tests.support.feeds import configure, register

DAY = Window(NOW - timedelta(days=1), NOW)


def counts(lake, window=DAY):
    return [box.count for box in funnel(lake, window).boxes[1:]]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_repeated_shuffled_events_across_midnight_and_a_clock_change(lake, seed):
    configure(lake, timezone="Europe/Stockholm")
    lake.now = NOW + timedelta(days=30)
    short_day = calendar_days(date(2026, 3, 29), date(2026, 3, 29), lake.settings().tz)
    dice, events, expected = random.Random(seed), [], [0] * 4
    for number in range(-6, 54):
        detected_at, reached = short_day.start + timedelta(minutes=30 * number), dice.randint(1, 4)
        for position, step in enumerate(ZONES[:reached]):
            spelling = dice.choice([step, step.upper(), f" {step.title()}"])
            named = {"system": None, "sourcefile": None} if position % 2 else {}
            events += [event(f"f{number}", spelling, detected_at, position * 3600, **named)] * dice.randint(
                1, 3
            )
            events += [event(f"f{number}", step, detected_at, position * 3600 - 1, "busy", **named)]
            expected[position] += 0 <= number < 46
    dice.shuffle(events)
    for commit in range(4):
        lake.file_events.append(events[commit::4])
        counts(lake, short_day)

    assert counts(lake, short_day) == expected
    files = all_files(lake, short_day).to_pylist()
    assert {(file["system"], file["error"]) for file in files} == {("shop", None)}
    assert files == all_files(open_lake(lake.store.url()), short_day).to_pylist()


def test_extra_columns_and_no_landing_row(lake):
    assert counts(lake) == [0, 0, 0, 0]
    for key in "ab":
        rows = pa.Table.from_pylist([vars(row) for row in journey(key)[1:]], lake.file_events.schema)
        rows = rows.append_column("host", pa.array(["x"] * 3)).drop_columns("size_bytes")
        write_deltalake(lake.file_events.folder.url, rows, mode="append", schema_mode="merge")
        counts(lake)
    assert counts(lake) == [0, 2, 2, 2]


@pytest.mark.parametrize("features", [{}, {"delta.enableDeletionVectors": "true"}])
def test_follows_compaction_and_deletes(lake, features):
    if features:
        DeltaTable(lake.file_events.folder.url).alter.set_table_properties(features)
    for key in "abc":
        lake.file_events.append(journey(key))
        counts(lake)
    table = DeltaTable(lake.file_events.folder.url)
    table.optimize.compact()
    assert counts(lake) == [3] * 4
    table.delete("file_key = 'a'")
    assert counts(lake) == [2] * 4
    table.delete()
    assert counts(lake) == [0] * 4


def test_a_lake_that_is_gone_is_never_zero(lake):
    lake.file_events.append(journey("a"))
    assert count_files(lake, DAY) == 1
    shutil.rmtree(lake.file_events.folder.url)
    with pytest.raises(Unavailable):
        count_files(lake, DAY)


def test_holds_only_the_days_in_use(lake):
    old = EARLIER - timedelta(days=9)
    lake.file_events.append(journey("new") + journey("old", detected_at=old))

    def held():
        with trace_cache(lake).files(DAY) as db:
            return {key for (key,) in db.execute("select file_key from files").fetchall()}

    assert held() == {"new"}
    assert count_files(lake, Window(old, NOW)) == 2
    assert held() == {"new", "old"}
    lake.now += timedelta(hours=1)
    assert held() == {"new"}
    assert count_files(lake, Window(old, NOW)) == 2


def test_a_reader_keeps_its_state_while_a_day_is_replaced(lake):
    lake.file_events.append([event(f"f{number}", "landing") for number in range(25_000)])
    with trace_cache(lake).files(DAY) as db:
        DeltaTable(lake.file_events.folder.url).delete("file_key <> 'f7'")
        assert count_files(lake, DAY) == 1
        assert db.execute("select count(file_key) from files").fetchall() == [(25_000,)]
    assert count_files(lake, DAY) == 1


def test_visitors_never_see_half_a_commit(lake):
    yesterday = NOW - timedelta(hours=20)

    def write():
        for number in range(8):
            lake.file_events.append(journey(f"a{number}") + journey(f"b{number}", detected_at=yesterday))

    with ThreadPoolExecutor(4) as pool:
        writing = pool.submit(write)
        seen = list(pool.map(lambda _: counts(lake), range(30)))
        writing.result()
    assert all(len(set(zones)) == 1 and zones[0] % 2 == 0 for zones in seen)
    assert counts(lake) == [16] * 4


@pytest.mark.parametrize("count", [3, 250])
def test_files_of_uncached_days_follow_commits_and_deletes(lake, count):
    old, keys = EARLIER - timedelta(days=9), [f"f{number}" for number in range(count)]

    def published():
        states = file_states(lake, keys).to_pylist()
        return {state["file_key"]: state["published"] for state in states if state["detected_at"]}

    assert published() == {}
    lake.file_events.append([e for key in keys for e in journey(key, "raw", old)] + journey("other"))
    assert published() == dict.fromkeys(keys, False)
    lake.file_events.append(journey("f1", detected_at=old))
    assert published() == dict.fromkeys(keys, False) | {"f1": True}
    DeltaTable(lake.file_events.folder.url).delete("file_key <> 'other'")
    assert published() == {}
    assert find_file(lake, "other").published_at


@pytest.mark.parametrize("cold", [count_files, funnel, publish_metrics])
def test_a_cold_load_keeps_no_other_visitor_waiting(lake, monkeypatch, cold):
    old_days = [EARLIER - timedelta(days=days) for days in range(5, 10)]
    lake.file_events.append([e for at in [*old_days, EARLIER] for e in journey(f"f{at:%d}", "trusted", at)])
    lake.publish_events.append([publish(f"f{at:%d}", "failed", at) for at in [*old_days, EARLIER]])
    is_loading, may_finish, read = threading.Event(), threading.Event(), EventTable.read

    def held_read(self, day, *arguments, **keywords):
        found = read(self, day, *arguments, **keywords)
        if day < EARLIER.date() - timedelta(days=1):
            is_loading.set()
            assert may_finish.wait(60)
        return found

    monkeypatch.setattr(EventTable, "read", held_read)
    month = Window(NOW - timedelta(days=30), NOW)
    with ThreadPoolExecutor(1) as other:
        loading = other.submit(cold, lake, month)
        assert is_loading.wait(60)
        assert (counts(lake), publish_metrics(lake, DAY).failed) == ([1, 1, 1, 0], 1)
        lake.file_events.append(journey("new") + journey("late", detected_at=old_days[-1]))
        assert counts(lake) == [2, 2, 2, 1]
        assert not loading.done()
        may_finish.set()
        assert loading.result() == cold(open_lake(lake.store.url(), lake.clock), month)


def test_the_pages_read_no_day_before_their_window_and_a_commit_reads_no_day_again(lake, monkeypatch):
    times = [EARLIER - timedelta(days=days) for days in range(8)]
    lake.file_events.append([e for at in times for e in journey(f"f{at:%d}", "trusted", at)])
    lake.publish_events.append([publish(f"f{at:%d}", "failed", at) for at in times])
    window, scans = Window(NOW - timedelta(days=3), NOW), []

    def noted_stream(table, columns, predicate):
        scans.append(date.fromisoformat(predicate.split("'")[1]))
        return stream(table, columns, predicate)

    def ask():
        operations = with_file_names(lake, operation_rows(lake, window, PublishFilters(), 1))
        return (
            counts(lake, window)[0],
            publish_metrics(lake, window).total,
            operations["file_name"].null_count,
        )

    monkeypatch.setattr("dls_core.trace.cache.snapshots.stream", noted_stream)
    assert ask() == (3, 3, 0)
    assert min(scans) == window.days()[0]
    scans.clear()
    lake.file_events.append(journey("new"))
    lake.publish_events.append([publish("new", "published")])
    assert (ask(), scans) == ((4, 4, 0), [])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_kept_answers_agree_with_a_fresh_read_while_time_passes_and_files_move(lake, seed):
    dice, files = random.Random(seed), {}
    lake.now = NOW - timedelta(days=9)
    for name in ("orders", "returns"):
        register(lake, name=name, pattern=f"shop/{name}_*", expected_per_day=2, due_by="09:00")
    lake.now = NOW

    def answers(reader):
        window = Window(lake.now - timedelta(days=5), lake.now)
        return (
            funnel(reader, window),
            checklist(reader, window),
            arrivals(reader, window),
            all_files(reader, window),
            unresolved_files(reader),
            publish_metrics(reader, window),
            failure_groups(reader, window),
        )

    for turn in range(8):
        for number in range(3 if turn else 30):
            minutes = dice.randrange(dice.choice([60, 7 * 24 * 60]))
            files[f"f{turn}_{number}"] = (
                lake.now - timedelta(minutes=minutes),
                dice.choice(["orders", "returns"]),
            )
        moved, events = dice.sample(sorted(files), 3 if turn else 30), []
        for key in moved:
            (at, name), reached = files[key], dice.choice(ZONES[1:])
            url = f"/landing/{name}_{zlib.crc32(key.encode()) % 9}.csv"
            events += [event(key, "landing", at, url=url, sourcefile=name)]
            url = f"/{reached}/shop/{name}/{at.date()}/{key}/a.csv"
            events += [event(key, reached, at, turn + 1, url=url, sourcefile=name)]
        lake.file_events.append(events)
        started = [lake.now - timedelta(days=dice.choice([0, 8 - turn]), seconds=1) for _ in moved]
        statuses = dice.choices(["published", "failed", "skipped"], k=len(moved))
        lake.publish_events.append([*map(publish, moved, statuses, started)])
        assert answers(lake) == answers(open_lake(lake.store.url(), lake.clock))
        lake.now += timedelta(minutes=dice.choice([1, 1, 1, 20]))


def test_a_url_that_holds_the_files_folder_comes_back_whole(lake):
    url = f"/lake/raw/shop/orders/{EARLIER.date()}/a/a.csv"
    lake.file_events.append([event("a", "raw", url=url)])
    assert find_file(lake, "a").raw_url == url
    assert all_files(lake, DAY)["raw_url"].to_pylist() == [url]
    lake.file_events.append([event("a", "trusted", after=1, error="No")])
    assert [file.raw_url for file in (find_file(lake, "a"), *unresolved_files(lake).files)] == [url, url]


def test_a_search_for_a_rare_source_file_reads_only_the_days_that_name_it(lake, monkeypatch):
    times = [EARLIER - timedelta(days=days) for days in range(20)]
    lake.file_events.append(
        [event(f"f{at:%d}", "landing", at) for at in times]
        + [event(f"r{at:%d}", "landing", at, sourcefile="rare") for at in (times[8], times[11])]
    )
    days_read, read = set(), EventTable.read
    monkeypatch.setattr(
        EventTable, "read", lambda self, day, **more: days_read.add(day) or read(self, day, **more)
    )
    cache, keys = trace_cache(lake), ["shop/orders", "shop/rare", "shop/never"]
    assert cache.first_arrivals(keys, NOW) == {"shop/orders": times[-1], "shop/rare": times[11]}
    assert cache.last_arrivals(keys) == {"shop/orders": times[0], "shop/rare": times[8]}
    assert days_read == {at.date() for at in (*times[:4], times[8], times[11], *times[-4:])}
    lake.file_events.append([event("n", "landing", times[10], sourcefile="never")])
    assert cache.last_arrivals(keys)["shop/never"] == times[10]
