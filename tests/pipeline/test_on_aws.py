"""Workers that share only a bucket and a queue."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

from dls_core.health.status import State, check_health
from dls_core.lake.lake import create_lake
from dls_core.lake.queue.base import QueueDepth
from dls_core.pipeline.worker import Worker
from dls_core.verifying.verify import verify
from tests.support.feeds import drop, published_rows, register, work
from tests.support.servers import wait_for
from tests.support.worker import detect, errors, events, reached


def ids(lake):
    return sorted(int(row["id"]) for row in published_rows(lake))


@contextmanager
def running_worker(lake):
    stop = threading.Event()
    thread = threading.Thread(target=Worker(lake).run_forever, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_three_workers_publish_every_row_once_though_one_is_killed(aws, s3_lake, monkeypatch):
    register(s3_lake, profile=False)
    aws.notify()
    monkeypatch.setenv("DLS_LEASE_SECONDS", "4")
    monkeypatch.setenv("DLS_LISTING_SECONDS", "1")
    workers, killed = {}, []

    def kill_the_first_to_commit(call, environ):
        """Its commit goes through, and it dies with the lock and its messages in hand."""
        if not killed and call.action == "PUT" and "/published/shop_orders/_delta_log/" in call.path:
            killed.append(workers[call.access_key])
            killed[0].kill()

    aws.front.intercept = kill_the_first_to_commit
    with ExitStack() as running:
        for name in "abc":
            monkeypatch.setenv("AWS_ACCESS_KEY_ID", name)
            command = [sys.executable, "-m", "dls_core", "worker", "--lake", aws.location]
            workers[name] = running.enter_context(subprocess.Popen(command))
            running.callback(workers[name].kill)
        wait_for(lambda: len(list(s3_lake.store.objects("meta/_workers"))) == 3)
        for n in range(12):
            drop(s3_lake, f"shop/orders_{n}.csv", f"id\n{2 * n}\n{2 * n + 1}\n")
            time.sleep(0.1)
        wait_for(lambda: s3_lake.queue.depth() == QueueDepth(0, 0, 0, 0), every=0.5)
    assert len(killed) == 1
    assert ids(s3_lake) == list(range(24))
    assert len(reached(s3_lake, "published")) == len({one.file_key for one in events(s3_lake)}) == 12
    assert not verify(s3_lake).findings


def test_an_object_that_both_an_event_and_a_listing_report_gets_one_key(aws, s3_lake):
    register(s3_lake)
    aws.notify()
    drop(s3_lake, "shop/orders_event first å+1.csv", "id\n1\n")
    Worker(s3_lake).drain()
    assert ids(s3_lake) == [1]
    drop(s3_lake, "shop/orders_listing first.csv", "id\n2\n")
    detect(s3_lake)
    Worker(s3_lake).drain()

    assert ids(s3_lake) == [1, 2]
    assert len({(one.file_key, one.detected_at) for one in events(s3_lake)}) == 2
    assert s3_lake.queue.depth() == QueueDepth(0, 0, 0, 0)


def test_an_announced_object_that_is_gone_or_replaced_leaves_one_trace(aws, s3_lake):
    register(s3_lake)
    aws.notify()
    for name in ("listed", "removed", "replaced"):
        drop(s3_lake, f"shop/orders_{name}.csv", "id\n1\n")
        if name == "listed":
            detect(s3_lake)
    for name in ("listed", "removed"):
        s3_lake.store.delete(f"landing/shop/orders_{name}.csv")
    drop(s3_lake, "shop/orders_replaced.csv", "id\n2\n")
    announced = s3_lake.queue.receive(100)
    s3_lake.queue.acknowledge(announced)
    for _ in range(2):
        s3_lake.queue.send([one.body for one in announced])
        Worker(s3_lake).drain()

    assert {name: error.split()[3] for name, error in errors(s3_lake).items()} == {
        "orders_listed.csv": "removed",
        "orders_removed.csv": "removed",
        "orders_replaced.csv": "replaced",
    }
    assert (ids(s3_lake), len({one.file_key for one in events(s3_lake)})) == ([2], 4)


def test_event_bridge_keys_are_found_encoded_or_not_and_other_objects_cost_nothing(aws):
    lake = create_lake(aws.location)  # with the embedded queue
    register(lake, profile=False)

    def announce(key):
        detail = {"bucket": {"name": aws.bucket}, "object": {"key": key}}
        event = {"source": "aws.s3", "detail-type": "Object Created", "time": lake.clock().isoformat()}
        lake.queue.send([json.dumps(event | {"detail": detail})])

    for key in ("team/lake/meta/_locks/detection", "other/landing/a.csv", "team/lake/landing/a.part"):
        announce(key)
    aws.front.calls.clear()
    Worker(lake).drain()
    assert [call for call in aws.front.calls if "detection" in call.path or "landing" in call.path] == []

    for number, (name, spelt) in enumerate([("a b", "a+b"), ("c+d", "c+d"), ("e" * 300, "e" * 300)]):
        drop(lake, f"shop/orders_{name}.csv", f"id\n{number}\n")
        announce(f"team/lake/landing/shop/orders_{spelt}.csv")
    Worker(lake).drain()
    assert (ids(lake), errors(lake), lake.queue.depth()) == ([0, 1, 2], {}, QueueDepth(0, 0, 0, 0))


def test_a_folder_lake_takes_its_messages_from_sqs(aws, tmp_path, monkeypatch):
    monkeypatch.setenv("DLS_QUEUE", aws.queue)
    lake = create_lake(tmp_path)
    register(lake)
    drop(lake, "shop/orders_1.csv", "id\n1\n")
    work(lake)
    assert ids(lake) == [1] and "DeleteMessageBatch" in {call.action for call in aws.front.calls}


@pytest.mark.parametrize(("service", "part"), [("s3", "store"), ("sqs", "queue")])
def test_work_resumes_after_an_outage(aws, s3_lake, monkeypatch, caplog, service, part):
    monkeypatch.setenv("DLS_LISTING_SECONDS", "0.1")
    register(s3_lake, profile=False)
    drop(s3_lake, "shop/orders_1.csv", "id\n1\n")

    def go_down_in_the_middle_of_the_file(call, environ):
        if call.action == "PUT" and "/trusted/" in call.path:
            aws.front.down.add(service)

    aws.front.intercept = go_down_in_the_middle_of_the_file
    with running_worker(s3_lake):
        wait_for(lambda: "(503)" in caplog.text)
        assert getattr(check_health(s3_lake), part).state is State.DOWN
        aws.front.reset()
        drop(s3_lake, "shop/orders_2.csv", "id\n2\n")
        wait_for(lambda: len(reached(s3_lake, "published")) == 2, every=0.3)
        assert (ids(s3_lake), getattr(check_health(s3_lake), part).state) == ([1, 2], State.UP)
