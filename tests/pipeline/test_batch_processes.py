import logging
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from unittest.mock import Mock

import pytest

from dls_core.lake.lake import create_lake
from dls_core.pipeline import batch_processes, consumer
from dls_core.pipeline.worker import Worker
from tests.support.feeds import drop, published_rows, register
from tests.support.servers import wait_for
from tests.support.worker import errors, events, reached

pytestmark = pytest.mark.slow
LONG_AGO = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(consumer, "BATCH_MESSAGES", 4)
    monkeypatch.setattr(batch_processes, "BATCH_FILES", 5)


def lake_of(folder, files):
    lake = create_lake(folder)
    register(lake, name="orders")
    register(lake, name="stock", target={"method": "merge", "keys": ["id"]})
    for number, (name, content) in enumerate(files):
        drop(lake, f"shop/{name}_{number:02}", content, LONG_AGO + timedelta(seconds=number))
    return lake


def drifting_files(seed):
    """Files whose outcome depends on those before them: new and lost columns, copies and error pages."""
    dice, columns = Random(seed), {"orders": ["id", "a"], "stock": ["id", "a"]}
    for number in range(44):
        name = dice.choice(["orders", "stock"])
        if dice.random() < 0.3:
            columns[name] = [*columns[name], f"c{number}"]
        names = columns[name][:-1] if dice.random() < 0.2 else columns[name]
        cells = [str(dice.randrange(9))] * len(names)
        odd = ["x,y,z\n1,2,3\n", "id,a\n1,2\n3\n4,5\n", "id,a\n7,7\n"]
        yield name, dice.choice(odd) if dice.random() < 0.2 else f"{','.join(names)}\n{','.join(cells)}\n"


def outcome(lake):
    steps = sorted((one.file_name, one.step, bool(one.url), one.error or "") for one in events(lake))
    tables = [
        sorted(sorted((key, str(value)) for key, value in row.items() if key[0] != "_") for row in rows)
        for rows in (published_rows(lake, "shop_orders"), published_rows(lake, "shop_stock"))
    ]
    return steps, tables, sorted((row.file_name, row.field) for row in lake.profiles.rows())


@pytest.mark.parametrize("seed", [1, 2])
def test_several_processes_get_the_results_of_one(tmp_path, caplog, seed):
    caplog.set_level(logging.INFO, "dls_core")
    alone, shared = (lake_of(tmp_path / name, drifting_files(seed)) for name in ("alone", "shared"))
    Worker(alone, settle_seconds=0).run_once()
    caplog.clear()
    (worker := Worker(shared, settle_seconds=0, processes=3)).run_once()

    assert outcome(shared) == outcome(alone)
    assert any("a merge would erase" in error for error in errors(shared).values())
    logged = [record.process for record in caplog.records if "outcome=" in record.getMessage()]
    assert len(logged) == worker.files_handled == 44
    assert len(set(logged)) == 3 and not any(map(is_alive, set(logged) - {os.getpid()}))


@pytest.mark.parametrize("failing", ["child", "thread"])
def test_the_files_of_a_child_or_its_thread_that_fails_are_published_once(tmp_path, monkeypatch, failing):
    lake = lake_of(tmp_path, [("orders", f"id\n{number}\n") for number in range(20)])
    run = batch_processes._Child.run

    def die_at_the_turn(child, batch):
        wait = batch.wait_for_turn
        batch.wait_for_turn = lambda: (child.process.kill(), child.process.wait(), wait())
        run(child, batch)

    def fail_to_send(child, batch):
        child.connection.send = Mock(side_effect=MemoryError)
        run(child, batch)

    monkeypatch.setattr(
        batch_processes._Child, "run", die_at_the_turn if failing == "child" else fail_to_send
    )
    Worker(lake, settle_seconds=0, processes=2).run_once()

    assert len(reached(lake, "published")) == 20 and not errors(lake)
    assert sorted(int(row["id"]) for row in published_rows(lake)) == [*range(20)]


def test_a_child_ends_when_its_worker_is_killed(lake):
    program = (
        "import os, sys; from dls_core.pipeline.batch_processes import _Child;"
        "child = _Child(sys.argv[1]); print(child.process.pid, flush=True); os.kill(os.getpid(), 9)"
    )
    worker = subprocess.run([sys.executable, "-c", program, lake.store.url()], stdout=subprocess.PIPE)
    assert wait_for(lambda: not is_alive(int(worker.stdout)))


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
