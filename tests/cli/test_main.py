import json
import os
import subprocess
import sys
from importlib.metadata import version
from types import SimpleNamespace

import pytest
import typer

from dls_core.cli.main import app
from tests.support.feeds import drop, published_rows, register


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def test_every_command_takes_json():
    found = dict(commands(typer.main.get_command(app)))
    assert "token revoke" in found
    assert [name for name, one in found.items() if not any("--json" in p.opts for p in one.params)] == []


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (ValueError("a-secret"), "unexpected ValueError at dls_core/cli/verify_commands.py"),
        (OSError(28, "a-secret", "/data/x"), "/data/x cannot be used: No space left"),
    ],
)
def test_an_unforeseen_error_is_one_line_without_its_text(dls, lake, monkeypatch, error, said):
    def failing(*_, **__):
        raise error

    monkeypatch.setattr("dls_core.verifying.verify.verify", failing)
    outcome = dls("verify", "--json", lake=lake)
    assert (outcome.exit_code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert said in outcome.err and "a-secret" not in outcome.err


@pytest.mark.slow
def test_an_ascii_locale_changes_nothing(lake):
    def run(*words):
        ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        command = [sys.executable, "-m", "dls_core", *words, "--json", "--lake", lake.store.url()]
        return json.loads(subprocess.run(command, env=os.environ | ascii_only, capture_output=True).stdout)

    register(lake, system="växjö", target={"table": "shop_orders"})
    drop(lake, "växjö/orders_年.csv", "id\n1\n")
    assert run("worker", "--once") == {"files": 1}
    assert [file["file_name"] for file in run("files", "--system", "växjö")] == ["orders_年.csv"]
    assert len(published_rows(lake)) == 1


def test_the_version_is_the_installed_one(dls):
    assert dls("--version") == (0, f"dls {version('dls-console')}\n", "")


def test_windows_is_refused_with_the_way_out(dls, monkeypatch):
    monkeypatch.setattr("dls_core.cli.main.sys", SimpleNamespace(**vars(sys) | {"platform": "win32"}))
    outcome = dls("init")
    assert outcome.exit_code == 2 and "WSL" in outcome.err


@pytest.mark.slow
def test_a_worker_with_no_contract_merge_or_monitor_loads_none_of_their_libraries(lake):
    register(lake)
    drop(lake, "shop/orders_1.csv", "id\n1\n")
    command = [sys.executable, "-X", "importtime", "-m", "dls_core", "worker", "--once", "--json"]
    done = subprocess.run([*command, "--lake", lake.store.url()], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert json.loads(done.stdout) == {"files": 1} and "deltalake" in imported
    assert not imported & {"polars", "sqlglot", "boto3", "apprise", "holidays", "lxml", "rich.console"}
