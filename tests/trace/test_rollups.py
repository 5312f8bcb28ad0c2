"""Totals over many days, and rows in parts, agree with the single rows, whatever is committed meanwhile."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta
from random import Random

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from dls_core.trace.files import all_files, count_files, file_parts, filter_choices
from dls_core.trace.filters import Filters
from dls_core.trace.funnel import funnel
from dls_core.trace.publishes import PublishFilters, count_operations, operation_rows, publish_metrics
from dls_core.trace.window import Window
from tests.support.events import NOW, ZONES, journey, publish

WEEK = Window(NOW - timedelta(days=7), NOW - timedelta(hours=5))
SYSTEMS = ("a", "b", "c", "d", "e")


def some_time(dice):
    return NOW - timedelta(hours=dice.randrange(1, 9 * 24))


def in_week(moment):
    return WEEK.start <= moment < WEEK.end


@pytest.mark.slow
@pytest.mark.parametrize("systems", [(), SYSTEMS[:2], SYSTEMS[:4]])
def test_file_totals_follow_late_events_and_deletes(lake, systems):
    dice, filters = Random(1), Filters(systems=systems)
    files = {f"f{number}": (some_time(dice), dice.choice(SYSTEMS)) for number in range(80)}
    furthest = {}

    def check():
        passing = [
            key for key in furthest if in_week(files[key][0]) and files[key][1] in (systems or SYSTEMS)
        ]
        reached = [sum(furthest[key] >= zone for key in passing) for zone in range(4)]
        assert [box.count for box in funnel(lake, WEEK, filters).boxes[1:]] == reached
        assert count_files(lake, WEEK, filters) == len(passing)

    for zone, name in enumerate(ZONES):
        moved = dice.sample(sorted(files), 40)
        lake.file_events.append(
            [e for key in moved for e in journey(key, name, files[key][0], system=files[key][1])]
        )
        furthest |= dict.fromkeys(moved, zone)
        check()
    DeltaTable(lake.file_events.folder.url).delete("system = 'a'")
    furthest = {key: zone for key, zone in furthest.items() if files[key][1] != "a"}
    check()
    assert [system for system, _ in filter_choices(lake, WEEK).sourcefiles] == [*SYSTEMS[1:]]


@pytest.mark.parametrize("watching", [False, True])
def test_an_operation_that_restarts_on_another_day_counts_once(lake, watching):
    dice, newest = Random(2), {}
    for turn in range(4):
        events = [
            publish(f"f{number}", dice.choice(["published", "failed"]), NOW - timedelta(hours=hours))
            for number in dice.sample(range(40), 20)
            for hours in [dice.randrange(50) + 50 * (3 - turn) + 1]
        ]
        lake.publish_events.append(events)
        newest |= {event.file_key: event for event in events}
        if watching or turn == 3:
            counts = Counter(event.status for event in newest.values() if in_week(event.started_at))
            metrics = publish_metrics(lake, WEEK)
            assert (metrics.published, metrics.failed) == (counts["published"], counts["failed"])
            assert (metrics.rows_inserted, metrics.unique_files) == (3 * counts["published"], counts.total())
            assert operation_rows(lake, WEEK, PublishFilters()).num_rows == counts.total()


def test_a_search_counts_file_keys_as_well_as_names(lake):
    at = NOW - timedelta(days=3)
    named = replace(publish("other", "published", at), sourcefile="k1_feed")
    lake.publish_events.append([publish("k1", "published", at), publish("k2", "published", at), named])
    counts = [
        count_operations(lake, WEEK, PublishFilters(search=text)) for text in ("k1", "k2", "feed", "k3")
    ]
    assert counts == [2, 1, 1, 0]


def test_parts_hold_every_row_once_and_in_order(lake, monkeypatch):
    monkeypatch.setattr("dls_core.trace.listing._ROWS_IN_A_PART", 7)
    assert [part.num_rows for part in file_parts(lake, WEEK, Filters())] == [0]
    dice = Random(3)
    lake.file_events.append([e for n in range(150) for e in journey(f"f{n}", "raw", some_time(dice))])
    parts = list(file_parts(lake, WEEK, Filters()))
    assert len(parts) > 10
    assert pa.concat_tables(parts) == all_files(lake, WEEK)


@pytest.mark.parametrize(("search", "found"), [("0A-1", 2), ("9f0", 1), ("job", 1), ("0a-2", 0)])
def test_a_search_finds_a_part_of_any_kind_of_file_key(lake, search, found):
    names = {"detected_at": NOW - timedelta(days=3), "file_name": "x.csv", "url": "/x.csv"}
    lake.file_events.append(journey("9f0a-1b", **names) + journey("JOB-0A-1", **names))
    assert count_files(lake, WEEK, Filters(search=search)) == found
