"""Whether an error is transient is stored, and its wording plays no part."""

import shutil
from datetime import timedelta

import pytest

from dls_core.actions.file_actions.load_raw import LOAD_RAW
from dls_core.actions.receipts import receipt_of
from dls_core.actions.retrigger import plan_keys
from dls_core.actions.retrigger_sending import apply_plan
from dls_core.errors import PermanentError, Unavailable
from dls_core.health.watchers.stuck_files import stuck_files
from dls_core.holds.feed import Feed
from dls_core.lake.lake import open_lake
from dls_core.pipeline import worker
from dls_core.pipeline.job import transient_among
from dls_core.verifying.verify import verify
from tests.support.feeds import ADMIN, drop, register, work

LOOKS_TRANSIENT = "No. The worker keeps trying."


@pytest.fixture
def fail_with(lake, monkeypatch):
    monkeypatch.setattr(worker, "_PATIENCE_SECONDS", 0)
    register(lake)
    drop(lake, "shop/orders_1.csv", "id\n1\n")

    def run(error):
        def read(*_given, **_options):
            raise error

        monkeypatch.setattr(Feed, "read", read)
        work(lake)
        return lake.deliveries.rows()[0].file_key

    return run


def transient(lake):
    return [event.step for event in transient_among(lake, lake.file_events.rows())]


def test_a_permanent_error_is_final_whatever_its_words(lake, fail_with):
    plan = plan_keys(lake, LOAD_RAW, [fail_with(PermanentError(LOOKS_TRANSIENT))])
    assert (transient(lake), len(stuck_files(lake, {})), verify(lake).findings) == ([], 1, [])
    apply_plan(lake, ADMIN, plan)
    work(lake)
    assert receipt_of(lake, plan.action_id).failed == 1


def test_a_transient_error_waits_and_is_stuck_only_after_a_while(lake, fail_with):
    plan = plan_keys(lake, LOAD_RAW, [fail_with(PermanentError("No."))])
    apply_plan(lake, ADMIN, plan)
    fail_with(Unavailable("Later."))
    assert transient(lake) == ["trusted"]
    assert (receipt_of(lake, plan.action_id).waiting, stuck_files(lake, {})) == (1, [])
    later = open_lake(lake.store.root, lambda: lake.clock() + timedelta(minutes=16))
    assert len(stuck_files(later, {})) == 1


def test_the_migration_marks_a_version_1_lakes_transient_errors(lake, fail_with):
    fail_with(Unavailable("Later."))
    marks, version = lake.transient_errors.rows(), lake.file_events.version()
    shutil.rmtree(lake.transient_errors.folder.url)
    lake.store.write("meta/lake.json", b'{"format_version": 1}')
    opened = open_lake(lake.store.root)
    assert (len(marks), opened.transient_errors.rows(), opened.file_events.version()) == (1, marks, version)
