"""One path that is written again, or changed, without a new time."""

from datetime import UTC, datetime

import pytest

from dls_core.lake.clock import utc_now
from dls_core.lake.detection import Feeds
from dls_core.lake.storage import folder as folder_store
from dls_core.lake.storage import s3 as s3_store
from dls_core.pipeline.landing.listing import LandingWatch
from dls_core.pipeline.worker import Worker
from tests.support.faults import Killed
from tests.support.feeds import drop, published_rows, register, work
from tests.support.worker import detect, errors

PATH, THEN = "shop/orders_1.csv", datetime(2026, 1, 1, tzinfo=UTC)
A, B = b"id\n1\n", b"id\n2\n"


def archived(lake):
    """The bytes of each delivery, in the order of detection."""
    records = {one.file_key: one for one in sorted(lake.deliveries.rows(), key=lambda one: bool(one.sha256))}
    assert len({one.detected_at for one in records.values()}) == len(records)
    in_order = sorted(records.values(), key=lambda one: one.detected_at)
    return [one.raw_key and lake.store.read(one.raw_key) for one in in_order]


def lister(lake):
    """One worker that goes on running."""
    watch, feeds = LandingWatch(lake, 0, 0), Feeds(lake.sourcefiles(), lake.settings())

    def look():
        watch.take_all(feeds)
        Worker(lake).drain()

    return look


@pytest.mark.slow
@pytest.mark.parametrize("restarts", [True, False])
@pytest.mark.parametrize("contents", [[A, B, A, B], [A, b"id\n22\n", A]])
def test_each_content_at_a_path_with_one_time_is_detected_after_the_last(lake, contents, restarts):
    register(lake, profile=False, target={"method": "overwrite"})
    now, look = utc_now(), lister(lake)
    lake.clock = lambda: now
    for content in contents:
        for _ in range(2):
            drop(lake, PATH, content, THEN)
            (lister(lake) if restarts else look)()

    assert archived(lake) == contents
    assert {one.modified_at for one in lake.deliveries.rows()} == {THEN}


@pytest.mark.parametrize("found_by", ["listing", "restart", "notification"])
def test_contents_that_return_within_a_second_on_s3_are_a_delivery(aws, s3_lake, monkeypatch, found_by):
    described, second = s3_store._described, utc_now()
    monkeypatch.setattr(
        s3_store, "_described", lambda key, reply: described(key, reply | {"LastModified": second})
    )
    register(s3_lake, profile=False, target={"method": "overwrite"})
    look = lister(s3_lake)
    if found_by == "notification":
        aws.notify()
        look = Worker(s3_lake).drain
    for content in (A, B, A):
        drop(s3_lake, PATH, content)
        (lister(s3_lake) if found_by == "restart" else look)()
    assert archived(s3_lake) == [A, B, A]

    work(s3_lake)
    assert archived(s3_lake) == [A, B, A]


def test_a_rewrite_is_not_lost_when_the_worker_dies_before_recording_it(lake, monkeypatch):
    register(lake, profile=False, target={"method": "overwrite"})
    drop(lake, PATH, A, THEN)
    work(lake)
    drop(lake, PATH, B, THEN)

    def die(rows):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(lake.deliveries, "append", die)
        detect(lake)
    Worker(lake).drain()
    work(lake)

    assert archived(lake) == [A, B]


def test_a_rewrite_is_not_lost_while_the_first_is_being_archived(lake, monkeypatch):
    register(lake, profile=False, target={"method": "overwrite"})
    watch, feeds, upload = (
        LandingWatch(lake, 0, 0),
        Feeds(lake.sourcefiles(), lake.settings()),
        lake.store.upload,
    )
    drop(lake, PATH, A, THEN)
    watch.take_all(feeds)

    def rewrite_first(path, key, **options):
        monkeypatch.setattr(lake.store, "upload", upload)
        drop(lake, PATH, B, THEN)
        watch.take_all(feeds)
        upload(path, key, **options)

    monkeypatch.setattr(lake.store, "upload", rewrite_first)
    for _ in range(2):
        Worker(lake).drain()
        watch.take_all(feeds)

    assert archived(lake) == [A, B]


@pytest.mark.parametrize("restarts", [True, False])
def test_a_file_that_could_not_be_read_goes_through_after_chmod(lake, monkeypatch, restarts):
    real = folder_store._open_without_links

    def open_without_being_root(folder, below):
        if not (folder / below).stat().st_mode & 0o400:
            raise PermissionError
        return real(folder, below)

    monkeypatch.setattr(folder_store, "_open_without_links", open_without_being_root)
    register(lake, profile=False)
    path, look = drop(lake, PATH, A), lister(lake)
    path.chmod(0)
    look()
    look()
    assert "may not be read" in errors(lake)["orders_1.csv"]
    assert sum(bool(event.error) for event in lake.file_events.rows()) == 1

    path.chmod(0o644)
    (lister(lake) if restarts else look)()

    assert [row["id"] for row in published_rows(lake)] == ["1"]
    assert (archived(lake), errors(lake)) == ([A], {})
