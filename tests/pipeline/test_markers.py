"""Deliveries that wait for a marker file, the totals in it, and ignored objects."""

import shutil
import threading
from datetime import timedelta

import pytest

from dls_core.actions.catalog import save_settings
from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.file_actions.publish_anyway import PUBLISH_ANYWAY
from dls_core.actions.file_actions.purge import PURGE
from dls_core.actions.file_actions.skip import SKIP
from dls_core.actions.side_files import advice_for
from dls_core.config.validation_errors import ValidationErrors
from dls_core.health.watchers.stuck_files import stuck_files
from dls_core.lake.catalog.patterns import Matcher
from dls_core.lake.catalog.settings import Settings
from dls_core.lake.clock import utc_now
from dls_core.lake.detection import Feeds
from dls_core.lake.lake import open_lake
from dls_core.pipeline.steps import marker as marker_step
from dls_core.pipeline.worker import Worker
from dls_core.trace.checklist import checklist
from dls_core.trace.funnel import funnel
from dls_core.trace.timeline import Outcome, timeline
from dls_core.trace.unresolved import unmatched_files, unresolved_files
from dls_core.trace.waiting import waiting_files
from dls_core.trace.window import Window
from dls_core.verifying.verify import verify
from tests.support.docs import examples
from tests.support.feeds import ADMIN, configure, drop, published_rows, published_tables, register, work
from tests.support.holds import again, deliver, stored_text
from tests.support.servers import wait_for
from tests.support.tables import act, rebuild
from tests.support.worker import detect, events

DONE = "{name}.done"
TOTALS = r"^rows=(?P<count>\d+)\nsum=(?P<amount>[\d.]+)$"
TWO_ROWS = "id,amount\n1,4000.10\n2,321.20\n"


def ids(lake):
    return sorted(int(row["id"]) for row in published_rows(lake)) if published_tables(lake) else []


def mark(lake, name, content=""):
    drop(lake, f"shop/{name}", content)
    work(lake)


def today():
    return Window(utc_now() - timedelta(hours=1), utc_now() + timedelta(hours=3))


def later(lake, **time):
    return open_lake(lake.store.url(), lambda: utc_now() + timedelta(**time))


def waits(lake):
    return [*lake.store.objects("meta/markers/waiting")]


@pytest.mark.slow
def test_a_delivery_waits_visibly_alerts_when_overdue_and_goes_on_with_its_marker(lake):
    register(lake, marker=DONE)
    file = deliver(lake, "id\n1\n", "orders_1.csv")

    assert (file.error, file.last_seen_on, ids(lake)) == (
        "Waiting for its marker orders_1.csv.done.",
        "raw",
        [],
    )
    assert timeline(lake, file)[-1].outcome is Outcome.WAITING
    assert [box.verdict for box in funnel(lake, today()).boxes[1:]] == ["healthy"] * 2 + ["waiting"] * 2
    assert "1 file awaits its marker." in checklist(lake, today())[0].explanation()
    assert not (stuck_files(lake, {}) or unresolved_files(lake).total or verify(lake).findings)
    overdue = later(lake, minutes=61)
    assert "marker orders_1.csv.done" in stuck_files(overdue, {})[0].detail
    assert (unresolved_files(overdue).total, funnel(overdue, today()).boxes[3].missing) == (1, 1)

    drop(lake, "shop/orders_1.csv.done", "")
    assert waiting_files(lake).in_landing == 0
    detect(lake)
    detect(lake)
    assert lake.queue.depth().waiting == 1
    work(lake)
    assert (ids(lake), again(lake, file).error, waits(lake)) == ([1], None, [])
    assert {event.file_name for event in events(lake)} == {"orders_1.csv"}
    assert not (stuck_files(overdue, {}) or verify(lake).findings)


def test_the_manuals_recipe(lake, dls, tmp_path):
    texts = [one.text for one in examples("partner-feeds.md")]
    at = next(number for number, text in enumerate(texts) if "marker_totals" in text)
    (path := tmp_path / "lake.yaml").write_text(texts[at])
    assert dls("apply", path, lake=lake).exit_code == 0
    drop(lake, name := "bank/marked/loans_20260302.csv", "id,amount\n1,1000.25\n2,500.25\n")
    drop(lake, f"{name}.md5", "0")
    work(lake)
    assert "Waiting for a marker in bank/marked_loans: 1." in dls("checklist", lake=lake).err
    drop(lake, f"{name}.done", texts[at - 1])
    work(lake)
    assert len(published_rows(lake, "bank_marked_loans")) == 2
    assert [file["error"] for file in dls("files", "--json", lake=lake).json] == [None]


def test_a_marker_is_not_overdue_before_the_due_time(lake):
    morning = utc_now().replace(hour=1, minute=0)
    lake = open_lake(lake.store.url(), lambda: morning)
    register(lake, marker=DONE, due_by="06:00", expected_per_day=1)
    deliver(lake, "id\n1\n")
    at = {hour: open_lake(lake.store.url(), lambda hour=hour: morning.replace(hour=hour)) for hour in (5, 7)}
    assert [len(stuck_files(one, {})) for one in at.values()] == [0, 1]


@pytest.mark.parametrize(
    ("marker", "name"), [(DONE, "orders_1.csv.DONE"), ("{stem}.ok", "orders_1.ok"), (".ready", ".ready")]
)
def test_a_marker_may_come_first_but_serves_no_resend(lake, marker, name):
    register(lake, marker=marker, target={"on_resend": "replace"})
    mark(lake, name)
    assert deliver(lake, "id\n1\n", "orders_1.csv").published_at
    assert "from before this file" in deliver(lake, "id\n22\n", "orders_1.csv").error
    mark(lake, name)
    assert ids(lake) == [22]


def test_a_leftover_marker_lets_nothing_on(lake, monkeypatch):
    monkeypatch.setattr(marker_step, "_HEAD_START", timedelta(0))
    register(lake, marker=DONE)
    mark(lake, "orders_1.csv.done")
    assert deliver(lake, "id\n1\n", "orders_1.csv").awaits_marker


def test_one_marker_closes_a_folder_for_the_files_before_it(lake):
    register(lake, marker="_SUCCESS", pattern="shop/**")
    drop(lake, "shop/a/1.csv", "id\n1\n")
    drop(lake, "shop/a/2.csv", "id\n2\n")
    deliver(lake, "id\n3\n", "3.csv")
    mark(lake, "a/_SUCCESS")
    mark(lake, "a/4.csv", "id\n4\n")
    assert ids(lake) == [1, 2]
    mark(lake, "a/_SUCCESS")
    assert ids(lake) == [1, 2, 4]


@pytest.mark.slow
def test_only_the_last_version_of_a_waiting_path_goes_on(lake):
    register(lake, marker=DONE, pattern="shop/orders.csv")
    other = deliver(lake, "id\n9\n", "orders.csv")
    partial = deliver(lake, "id\n1\n2", "orders.csv")
    drop(lake, "shop/orders.csv", "id\n1\n22\n")
    mark(lake, "orders.csv.done")

    assert ids(lake) == [1, 22]
    assert "still being written" in again(lake, partial).error
    (unresolved,) = unresolved_files(later(lake, hours=2)).files
    assert unresolved.file_key == other.file_key and "replaced in Landing" in unresolved.error
    assert not (waits(lake) or verify(lake).findings)


@pytest.mark.slow
def test_an_admin_publishes_or_skips_a_waiting_file_and_an_edit_frees_the_rest(lake):
    register(lake, marker=DONE, marker_totals=r"(?P<count>\d+)")
    first, second, third = (deliver(lake, f"id\n{n}\n") for n in (1, 2, 3))
    lacking = deliver(lake, "other\n4\n")
    act(lake, PUBLISH_ANYWAY, first)
    act(lake, PUBLISH_ANYWAY, lacking)
    act(lake, SKIP, second)
    act(lake, LOAD_TRUSTED, first, third)
    assert (ids(lake), len(waits(lake)), again(lake, first).error) == ([1], 1, None)
    assert again(lake, lacking).is_held

    register(lake)
    work(lake)
    assert (ids(lake), waits(lake)) == ([1, 3], [])


@pytest.mark.slow
def test_wrong_totals_hold_a_file_until_the_marker_is_corrected_and_what_it_said_is_kept(lake):
    register(lake, marker=DONE, marker_totals=TOTALS)
    file = deliver(lake, TWO_ROWS, "orders_1.csv")
    for text, cause in [
        ("", "lacks the totals"),
        ("rows=5000\nsum=4321.30\n", "counts 5,000 records, but the file has 2"),
        ("rows=2\nsum=9182736455.43\n", "sum for amount that differs"),
    ]:
        mark(lake, "orders_1.csv.done", text)
        held = again(lake, file)
        assert held.is_held and cause in held.error and "marker_totals" in held.error and not ids(lake)
    # Fewer digits would turn up by chance, in a time or a hash.
    assert "9182736455" not in stored_text(lake)
    mark(lake, "orders_1.csv.done", "rows=2\r\nsum=4321.3\r\n".encode("utf-16"))
    assert (ids(lake), waits(lake)) == ([1, 2], [])

    shutil.rmtree(lake.store.url("landing/shop"))
    act(lake, LOAD_TRUSTED, file)
    rebuild(lake)
    assert (ids(lake), again(lake, file).error) == ([1, 2], None)
    assert any("the count and the sum of amount agree" in one.detail for one in timeline(lake, file))
    act(lake, PURGE, file)
    assert not [*lake.store.objects("raw")]


@pytest.mark.slow
def test_a_whole_file_after_a_cut_one_needs_no_new_marker_and_a_mismatch_can_be_overruled(lake):
    register(lake, marker=DONE, marker_totals=r"(?P<count>\d+)")
    mark(lake, "orders_1.csv.done", "2")
    assert deliver(lake, "id\n1\n", "orders_1.csv").is_held
    assert deliver(lake, "id\n1\n2\n", "orders_1.csv").published_at
    mark(lake, "orders_2.csv.done", "7")
    held = deliver(lake, "id\n3\n", "orders_2.csv")
    shutil.rmtree(lake.store.url("landing/shop"))
    act(lake, LOAD_TRUSTED, held)
    assert again(lake, held).is_held
    act(lake, PUBLISH_ANYWAY, held)
    assert (ids(lake), unresolved_files(lake).total) == ([1, 2, 3], 0)


@pytest.mark.slow
def test_two_running_workers_publish_each_file_once(lake, monkeypatch):
    monkeypatch.setenv("DLS_LISTING_SECONDS", "0.1")
    register(lake, marker=DONE, profile=False)
    stop = threading.Event()
    workers = [Worker(open_lake(lake.store.url()), settle_seconds=0.1) for _ in range(2)]
    threads = [threading.Thread(target=one.run_forever, args=(stop,)) for one in workers]
    for thread in threads:
        thread.start()
    try:
        for n in range(4):
            drop(lake, f"shop/orders_{n}.csv", f"id\n{n}\n")
        wait_for(lambda: waits(lake))
        for n in range(4):
            drop(lake, f"shop/orders_{n}.csv.done", "")
        wait_for(lambda: sum(one.step == "published" for one in events(lake)) >= 4, every=0.3)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert ids(lake) == [0, 1, 2, 3]


def test_a_bucket_s_notifications_in_either_order_and_its_listing(aws, s3_lake):
    register(s3_lake, marker=DONE, profile=False)
    deliver(s3_lake, "id\n1\n", "orders_1.csv")
    mark(s3_lake, "orders_1.csv.done")
    assert ids(s3_lake) == [1]
    aws.notify()
    for name in ("orders_å 2.csv", "orders_3.csv.done", "orders_å 2.csv.done", "orders_3.csv"):
        drop(s3_lake, f"shop/{name}", f"id\n{name.partition('.')[0][-1]}\n")
        Worker(s3_lake).drain()
    assert ids(s3_lake) == [1, 2, 3]
    assert len({one.file_key for one in events(s3_lake)}) == 3


def test_unmatched_side_files_stop_being_problems_once_an_option_covers_them(lake):
    register(lake, pattern="shop/orders_*.csv")
    paths = ["shop/orders_1.ok", "shop/orders_1.csv.MD5"]
    for path in paths:
        drop(lake, path, "x")
    work(lake)
    marker, checksum = advice_for(paths, Matcher(lake.sourcefiles()))
    assert "shop/orders wait for them, set its marker to {stem}.ok" in marker and "**/*.MD5" in checksum
    assert unmatched_files(lake).total == 2

    register(lake, pattern="shop/orders_*.csv", marker="{stem}.ok")
    configure(lake, ignore=["**/*.md5"])
    mark(lake, "orders_2.csv.md5")
    assert not (unmatched_files(lake).total or stuck_files(lake, {}) or waiting_files(lake).files)
    assert not any(box.missing for box in funnel(lake, today()).boxes) and len(events(lake)) == 2


@pytest.mark.parametrize(
    ("pattern", "marker", "markers", "others"),
    [
        ("a/x_*.csv*", "{stem}.ok", ["a/x_1.ok", "a/x_1.csv.ok"], ["a/y_1.ok", "b/x_1.ok"]),
        ("a/x.2026*", "{stem}.ok", ["a/x.20260101.ok"], ["a/x.20260101.csv"]),
        ("a/**.csv", "done_{name}", ["a/done_x.csv", "a/b/done_x.csv"], ["a/b/x.csv"]),
        ("a/*/part-*", "_SUCCESS", ["a/1/_SUCCESS"], ["a/_SUCCESS"]),
    ],
)
def test_which_paths_are_markers(lake, pattern, marker, markers, others):
    feeds = Feeds([register(lake, pattern=pattern, marker=marker)], Settings())
    assert [path for path in markers + others if feeds.ignores(path)] == markers


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ("marker: '{name}'", "beside the delivery"),
        ("marker: 'done/{name}'", "no folder"),
        ("marker: '{file}.ok'", "such as {name}.done"),
        ("marker: '{stem}.csv'", "would be taken for markers"),
        ("marker_totals: '(?P<count>.+)'", "needs a marker"),
        ("marker: _SUCCESS, marker_totals: 'rows'", "needs a named group"),
    ],
)
def test_a_wrong_marker_is_refused(lake, dls, tmp_path, more, problem):
    declared = "system: a, name: b, pattern: 'a/*.csv', file_type: csv, expected_per_day: 0"
    (path := tmp_path / "lake.yaml").write_text(f"sourcefiles: [{{{declared}, {more}}}]")
    assert problem in dls("apply", path, lake=lake).err


def test_an_ignore_that_covers_a_source_file_is_refused_whichever_comes_first(lake, dls, tmp_path):
    register(lake)
    with pytest.raises(ValidationErrors, match="covers the deliveries of shop/orders"):
        save_settings(lake, ADMIN, Settings(ignore="**/*.csv"), 0)
    (path := tmp_path / "lake.yaml").write_text("settings: {ignore: ['shop/**']}")
    assert "covers the deliveries of shop/orders" in dls("apply", path, lake=lake).err
    save_settings(lake, ADMIN, Settings(ignore=["**/*.md5", "shop/orders_test*"]), 0)
    path.write_text(
        "sourcefiles: [{system: a, name: b, pattern: a/*.md5, file_type: csv, expected_per_day: 0}]"
    )
    assert "the setting ignore has **/*.md5" in dls("apply", path, lake=lake).err


def test_a_capitalised_marker_counts(lake):
    register(lake, marker=DONE)
    deliver(lake, "id\n1\n", "orders_1.csv")
    mark(lake, "orders_1.csv.Done")
    assert ids(lake) == [1]
