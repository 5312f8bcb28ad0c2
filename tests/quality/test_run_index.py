from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from dls_core.actions.quality import save_monitor, save_rule
from dls_core.pipeline.tasks.maintenance import Maintenance
from dls_core.quality.measuring.measurement import Measurement
from dls_core.quality.monitors.monitor import Monitor
from dls_core.quality.rules.rule import Rule
from dls_core.quality.runs.history import latest_verdicts, run_by_id, runs_of, runs_of_file
from dls_core.quality.runs.run import QUIET_KINDS, RuleResult, Run, RunKind, Verdict
from dls_core.quality.runs.running import new_run_id
from dls_core.quality.runs.stored_runs import rows_of, runs_from
from tests.support.feeds import STEWARD, register
from tests.support.lakes import new_lake

RULES = [Rule(name=name, metric="row_count", expect="> 0") for name in "xy"]
MONITORS = [Monitor(name=name, table=f"shop_{name}", rules=["x", "y"]) for name in "ab"]


@pytest.fixture
def lake(tmp_path):
    lake = new_lake(tmp_path / "lake")
    for monitor in MONITORS:
        register(lake, name=monitor.name)
        for rule in RULES:
            save_rule(lake, STEWARD, monitor.table, rule, based_on=0)
        save_monitor(lake, STEWARD, monitor, 0)
    return lake


def store_runs(lake, dice, count):
    runs = []
    for _ in range(count):
        at, ran_at = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(dice.randrange(n)) for n in (5, 90))
        results = tuple(RuleResult(rule, Measurement(1), dice.choice([*Verdict]), "") for rule in RULES)
        run = Run(
            new_run_id(), dice.choice(MONITORS), dice.choice([*RunKind]), at, "", results, False, ran_at
        )
        runs.append(replace(run, file_key=dice.choice("klm")))
    lake.quality_results.append([row for run in runs for row in rows_of(run)])


def check_against_a_full_scan(lake):
    everything = runs_from(lake.quality_results.rows())
    for monitor in MONITORS:
        own = [run for run in everything if run.monitor == monitor]
        for offset, limit in ((0, 0), (0, 7), (5, 100), (len(own), 5)):
            page = runs_of(lake, STEWARD, monitor.table, offset=offset, limit=limit)
            assert (page.runs, page.total) == (own[offset : offset + limit], len(own))
        newest = max((run for run in own if run.kind not in QUIET_KINDS), key=lambda run: run.at)
        verdicts = latest_verdicts(lake)[monitor.table, None].verdicts
        assert verdicts == {(monitor.name, one.rule.name): one.verdict for one in newest.results}
        judged = [run for run in own if (run.file_key, run.kind) == ("k", RunKind.PUBLISH)]
        assert [run for run in runs_of_file(lake, STEWARD, "k") if run.monitor == monitor] == judged[:1]
        assert run_by_id(lake, STEWARD, own[3].run_id) == own[3]


@pytest.mark.slow
def test_runs_are_found_as_a_full_scan_finds_them_after_appends_compaction_and_deletion(lake):
    dice = Random(1)
    for commits in (5, 22):
        for _ in range(commits):
            store_runs(lake, dice, 8)
        check_against_a_full_scan(lake)
    version = lake.quality_results.version()
    Maintenance(lake).compact()
    assert lake.quality_results.version() > version
    check_against_a_full_scan(lake)
    lake.quality_results.destroy("file_key = 'l'")
    check_against_a_full_scan(lake)


def test_only_new_data_files_are_read(lake, monkeypatch):
    dice, read, keys = Random(2), lake.store.read, []
    assert runs_of(lake, STEWARD, "shop_a").total == 0
    monkeypatch.setattr(lake.store, "read", lambda key: keys.append(key) or read(key))
    for commits in (1, 2, 3):
        store_runs(lake, dice, 4)
        assert sum(runs_of(lake, STEWARD, one.table, limit=0).total for one in MONITORS) == 4 * commits
        assert len([key for key in keys if "quality_results" in key]) == commits
