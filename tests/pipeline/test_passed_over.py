import os
import threading
import time
from pathlib import Path

from dls_core.pipeline.worker import Worker
from dls_core.trace.health import State, check_health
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
