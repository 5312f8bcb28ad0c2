import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from dls_core.cli import main
from tests.support.lakes import new_lake

pytest_plugins = [
    "tests.support.aws",
    "tests.support.browser",
    "tests.support.pages",
    "tests.support.postgres",
    "tests.support.spark",
    "tests.support.webhook",
]

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"

NO_REAL_AWS = {
    "AWS_ACCESS_KEY_ID": "dummy-key",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:0",  # nothing can listen on port 0
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "BOTO_CONFIG": os.devnull,
}
# Also for fixtures that outlast one test.
os.environ.update(NO_REAL_AWS)

SLOW_FIXTURES = {"moto_server", "postgres_server", "spark_url", "browser", "console"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that need a server or a browser as slow, unless they cover the main job.

    A test that asks for such a fixture only while it runs has to carry the mark itself.
    """
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames) and not item.get_closest_marker("main_job"):
            item.add_marker("slow")


@pytest.fixture
def shared_data():
    if not SHARED_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "The sample files in ../shared/data are absent"
        )
    return SHARED_DATA


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path_factory):
    for name in list(os.environ):
        if name.startswith(("DLS_", "AWS_")) or name == "KEEPDATAINTRUSTEDFORDAYS":
            monkeypatch.delenv(name)
    for name, value in NO_REAL_AWS.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture
def lake(tmp_path):
    return new_lake(tmp_path / "lake")


@pytest.fixture
def dls(monkeypatch, capsys):
    """Runs the command in this process: `dls("funnel", "--json", lake=lake)`."""

    def run(*words, lake=None):
        where = ["--lake", lake.store.url()] if lake else []
        monkeypatch.setattr(sys, "argv", ["dls", *map(str, words), *where])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main.run()
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return run


class Outcome(NamedTuple):
    exit_code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)
