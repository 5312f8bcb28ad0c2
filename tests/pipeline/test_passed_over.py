import os
import threading
import time
from pathlib import Path

import pytest

from dls_core.errors import PermanentError
from dls_core.health.status import State, check_health
from dls_core.pipeline.landing.passed_over import passed_over
from dls_core.pipeline.worker import Worker
from tests.support.feeds import drop, published_rows, register, work


def test_what_can_never_be_a_delivery_is_named_by_verify(lake, dls, tmp_path):
    register(lake)
    shop = drop(lake, "shop/orders_1.csv", "id\n1\n").parent
    (shop / os.fsdecode(b"orders_\xe5.csv")).write_text("id\n2\n")
    (tmp_path / "sftp").mkdir()
    (shop / "sftp").symlink_to(tmp_path / "sftp")
    (shop.parent / "latest").symlink_to(shop)
    work(lake)
    assert len(published_rows(lake)) == 1
    outcome = dls("verify", "--json", lake=lake)
    assert outcome.exit_code == 1
    assert [one["problem"].partition(". ")[0] for one in outcome.json] == [
        "landing/shop/orders_\\xe5.csv is passed over, since its name is not UTF-8",
        "landing/shop/sftp is passed over, since it is a link to a folder",
    ]


@pytest.mark.slow
def test_system_health_shows_it_until_it_is_put_right(lake, tmp_path):
    def workers_once(state):
        for _ in range(300):
            if (found := check_health(lake).workers).state is state:
                return found
            time.sleep(0.1)
        raise AssertionError(found)

    (link := Path(lake.store.url("landing/sftp"))).symlink_to(tmp_path)
    stop = threading.Event()
    running = threading.Thread(target=Worker(lake).run_forever, args=(stop,))
    running.start()
    try:
        assert "landing/sftp is passed over" in workers_once(State.DEGRADED).fault
        link.unlink()
        workers_once(State.UP)
    finally:
        stop.set()
        running.join()


def test_a_link_to_a_file_is_followed_only_within_landing(lake, tmp_path):
    register(lake)
    (outside := tmp_path / "private.csv").write_text("id\n9\n")
    inside = drop(lake, "shop/.staged", "id\n1\n")
    inside.with_name("orders_1.csv").symlink_to(inside)
    inside.with_name("orders_2.csv").symlink_to(outside)
    inside.with_name("orders_3.csv").symlink_to("orders_2.csv")
    inside.with_name("loop.csv").symlink_to("loop.csv")
    work(lake)
    assert [str(row["id"]) for row in published_rows(lake)] == ["1"]
    assert [stored.key for stored in lake.store.objects("landing") if "orders" in stored.key] == [
        "landing/shop/orders_1.csv"
    ]
    assert lake.store.stat("landing/shop/orders_2.csv") is None
    assert [problem.partition(". ")[0] for problem in passed_over(lake.store)] == [
        f"landing/shop/orders_{number}.csv is passed over, since it is a link to a file outside Landing"
        for number in (2, 3)
    ]


@pytest.mark.parametrize("swapped", ["shop/orders_1.csv", "shop"])
def test_a_link_that_is_swapped_in_after_detection_is_not_followed(lake, tmp_path, monkeypatch, swapped):
    register(lake)
    drop(lake, "shop/orders_1.csv", "id\n1\n")
    download, path = lake.store.download, Path(lake.store.url(f"landing/{swapped}"))

    def swap_and_download(key, to):
        # The file keeps its size and time, so only the link tells it from the one that was detected.
        if not path.is_symlink():
            path.symlink_to(path.rename(tmp_path / "moved"))
        return download(key, to)

    monkeypatch.setattr(lake.store, "download", swap_and_download)
    work(lake)
    assert any("outside Landing" in (event.error or "") for event in lake.file_events.rows())
    assert not any(delivery.raw_key for delivery in lake.deliveries.rows())
    with pytest.raises(PermanentError, match="outside Landing"):
        lake.store.read("landing/shop/orders_1.csv")


def test_landing_itself_may_be_a_link(lake, tmp_path):
    register(lake)
    landing = Path(lake.store.url("landing"))
    landing.symlink_to(landing.rename(tmp_path / "share"))
    drop(lake, "shop/orders_1.csv", "id\n1\n")
    work(lake)
    assert len(published_rows(lake)) == 1
    assert passed_over(lake.store) == []
