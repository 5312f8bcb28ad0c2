import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from dls_core.cli import main
from dls_core.lake.lake import create_lake

pytest_plugins = [
    "tests.support.browser",
    "tests.support.pages",
    "tests.support.postgres",
    "tests.support.webhook",
]

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("The public sample files in ../shared/data are absent")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith("DLS_") or name == "KEEPDATAINTRUSTEDFORDAYS":
            monkeypatch.delenv(name)


@pytest.fixture
def lake(tmp_path):
    return create_lake(tmp_path / "lake")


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
