"""A lake that the first release stored opens whole, and all that came later works on it."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from dls_core.actions.file_actions.restart import RESTART
from dls_core.actions.file_actions.withdraw import WITHDRAW
from dls_core.demo.history import fill
from dls_core.lake import migrations
from dls_core.lake.clock import utc_now
from dls_core.lake.lake import open_lake
from dls_core.lake.storage.folder import FolderStore
from dls_core.lake.tables.meta_table import MetaTable
from dls_core.publishing.declarations import Declarations
from dls_core.publishing.rebuild_requests import ended_rebuilds
from dls_core.trace.files import find_file
from dls_core.verifying.verify import verify
from tests.support.faults import Killed, impatient
from tests.support.feeds import DATABASES, published_rows, published_tables, work
from tests.support.holds import deliver, table, traced
from tests.support.tables import act, rebuild

pytestmark = pytest.mark.slow

RELEASE = "49ecf59"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This clone lacks the commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


@pytest.fixture
def old_lake(release, tmp_path):
    def make(kind, *connection):
        script = shutil.copy(Path(__file__).with_name("version_1_lakes.py"), release)
        subprocess.run([sys.executable, script, kind, tmp_path / "lake", *connection], check=True)
        return tmp_path / "lake"

    return make


def stored(folder):
    """The rows of every Delta table, read without the product."""
    tables = (log.parent for zone in ("meta", "published") for log in folder.glob(f"{zone}/*/_delta_log"))
    return {
        f"{one.parent.name}/{one.name}": Counter(map(repr, pa.table(DeltaTable(one).scan()).to_pylist()))
        for one in tables
    }


def opened_whole(folder):
    before = stored(folder)
    lake, after = open_lake(folder), stored(folder)
    assert after["meta/claims"].total() == before.pop("meta/claims").total()
    assert {name: after[name] for name in before} == before
    return impatient(lake)


def values(lake):
    """By table, without the columns that a rebuild adds."""
    added = ("_file_name", "_business_date")
    return {
        name: Counter(
            repr(sorted(item for item in row.items() if item[0] not in added))
            for row in published_rows(lake, name)
        )
        for name in published_tables(lake)
    }


def rebuild_all(lake):
    targets = Declarations.of(lake).targets()
    for name in targets:
        rebuild(lake, name)
    assert {one.key: one.error for one in ended_rebuilds(lake)} == dict.fromkeys(targets)


def test_the_demo(old_lake):
    lake = opened_whole(old_lake("demo"))
    assert verify(lake).findings == []
    at_first, lake = values(lake), open_lake(lake.store.root, lambda: utc_now() + timedelta(hours=12))
    fill(lake)
    before = values(lake)
    assert before["warehouse_scans"] > at_first["warehouse_scans"] and len(before) > 10

    rebuild_all(lake)
    assert values(lake) == before

    file = find_file(lake, published_rows(lake)[0]["_file_key"])
    act(lake, WITHDRAW, file)
    assert file.file_key not in {row["_file_key"] for row in published_rows(lake)}
    act(lake, RESTART, file)
    assert values(lake) == before and verify(lake).findings == []


@pytest.mark.parametrize("kind", ["delta", "postgres"])
def test_resent_files_a_removed_source_file_and_a_publish_that_broke_off(
    old_lake, kind, request, monkeypatch
):
    database = request.getfixturevalue("postgres") if kind == "postgres" else None
    lake = opened_whole(old_lake("eventful", *([database.connection] if database else [])))
    if database:
        monkeypatch.setitem(DATABASES, lake.store.url(), database)

    def ids():
        names = ("resent", "log", "stock", "people", "retired", "orders")
        return {
            name: "".join(str(one) for (one,) in table(lake, "id", name=f"shop_{name}")) for name in names
        }

    work(lake)
    right = {"resent": "2", "log": "12", "stock": "2", "people": "12", "retired": "1", "orders": "1bx"}
    assert ids() == right
    assert table(lake, "value", name="shop_orders__lines") == [("1",), ("2",), ("3",), ("5",)]
    # The one real difference: a touch had rolled this table back.
    found = {one.landing_path for one in verify(lake).findings}
    assert found == {"shop/prices_a", "shop/prices_b"} and table(lake, "id", name="shop_prices") == [("1",)]
    rebuild(lake, "shop_prices")
    assert table(lake, "id", name="shop_prices") == [("2",)] and verify(lake).findings == []

    assert deliver(lake, "id\n3\n", "resent_a").published_at
    assert deliver(lake, "id,born\n3,2004-05-06\n", "people_c").published_at
    assert ids() == right | {"resent": "3", "people": "123"}

    first_stock = min(
        (one for one in lake.deliveries.rows() if one.landing_path == "shop/stock_b"),
        key=lambda one: one.modified_at,
    )
    act(
        lake,
        WITHDRAW,
        traced(lake, "resent_a"),
        traced(lake, "orders_a"),
        find_file(lake, first_stock.file_key),
    )
    right |= {"stock": "1", "people": "123", "orders": "bx"}
    assert ids() == right and verify(lake).findings == []

    rebuild_all(lake)
    assert ids() == right and verify(lake).findings == []
    assert table(lake, "_file_name", name="shop_retired") == [("retired_a",)]


def test_a_lake_that_never_had_a_file(old_lake):
    lake = opened_whole(old_lake("empty"))
    assert deliver(lake, "id\n1\n").published_at and verify(lake).findings == []


def test_an_upgrade_that_is_killed_or_run_twice_at_once_gives_the_same_lake(old_lake, tmp_path):
    original = old_lake("eventful")

    def copy(name):
        return shutil.copytree(original, tmp_path / name)

    open_lake(orderly := copy("orderly"))
    right = stored(orderly)

    opening = [sys.executable, "-c", "from dls_core.lake.lake import open_lake; open_lake().claims.rows()"]
    environment = os.environ | {"DLS_LAKE": str(contested := copy("contested"))}
    with FolderStore(contested).lock("creating"):
        processes = [subprocess.Popen(opening, env=environment) for _ in range(2)]
        with pytest.raises(subprocess.TimeoutExpired):  # meanwhile, both find the lake old
            processes[0].wait(5)
    assert [process.wait() for process in processes] == [0, 0]
    assert stored(contested) == right

    for owner, name in ((MetaTable, "create"), (migrations, "write_deltalake"), (FolderStore, "write")):
        folder = copy(f"killed-in-{name}")
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
            patch.setattr(owner, name, die)
            open_lake(folder)
        open_lake(folder)
        assert stored(folder) == right


def die(*_given, **_options):
    raise Killed
