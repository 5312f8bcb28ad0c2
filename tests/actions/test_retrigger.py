from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from dls_core.actions.file_actions.load_raw import LOAD_RAW
from dls_core.actions.file_actions.load_trusted import LOAD_TRUSTED
from dls_core.actions.receipts import Receipt, receipt_of
from dls_core.actions.retrigger import plan_filtered
from dls_core.actions.retrigger_sending import apply_plan
from dls_core.errors import Conflict, NotAllowed
from dls_core.lake.queue.messages import decode_messages
from dls_core.trace.filters import NO_FILTERS
from dls_core.trace.window import Window
from tests.support.events import EARLIER, NOW, event, journey
from tests.support.feeds import ADMIN, OPERATOR, STEWARD

DAY = Window(NOW - timedelta(days=1), NOW)


@pytest.fixture
def plan(lake):
    lake.file_events.append([event(f"f{number}", "landing") for number in range(250)])
    return plan_filtered(lake, LOAD_RAW, DAY, NO_FILTERS)


def test_exactly_the_planned_files_go_in_batches_of_100(lake, plan):
    lake.file_events.append(journey("late"))
    depths = []
    result = apply_plan(lake, ADMIN, plan, lambda *_: depths.append(lake.queue.depth().waiting))
    assert depths == [100, 200, 250]
    assert result.summary == "250 queued, in 3 batches."
    sent = [decode_messages(message.body)[0] for message in lake.queue.receive(1000)]
    assert {m.request.file_key: m.url for m in sent} == {
        f"f{n}": f"/lake/landing/f{n}.csv" for n in range(250)
    }
    assert sorted(entry.phase for entry in lake.action_log.rows()) == ["finished", "started"]


def test_a_double_click_sends_once(lake, plan):
    with ThreadPoolExecutor(2) as pool:
        clicks = [pool.submit(apply_plan, lake, ADMIN, plan) for _ in range(2)]
    assert {type(click.exception()) for click in clicks} == {type(None), Conflict}
    assert lake.queue.depth().waiting == 250


@pytest.mark.parametrize("actor", [OPERATOR, STEWARD])
def test_only_an_admin_may(lake, plan, actor):
    with pytest.raises(NotAllowed):
        apply_plan(lake, actor, plan)
    assert lake.queue.depth().waiting == 0


def test_a_queue_that_breaks_is_counted(lake, plan):
    def damage(*_):
        Path(lake.store.url("meta/_queue.sqlite")).write_bytes(b"not a database" * 100)

    result = apply_plan(lake, ADMIN, plan, damage)
    assert (result.applied, result.failed) == (100, 150)
    assert "queue" in result.error
    assert receipt_of(lake, plan.action_id) == Receipt(waiting=100)


def test_left_out_files_and_the_receipt(lake):
    lake.file_events.append(journey("a") + journey("b", "raw") + journey("c", "landing"))
    plan = plan_filtered(lake, LOAD_TRUSTED, DAY, NO_FILTERS)
    assert [trigger.url for trigger in plan.triggers] == ["/lake/raw/a.csv", "/lake/raw/b.csv"]
    assert [(file.file_key, file.reason) for file in plan.left_out] == [
        ("c", "It has no copy in Raw Archive.")
    ]
    apply_plan(lake, ADMIN, plan)
    assert receipt_of(lake, plan.action_id) == Receipt(waiting=2)
    lake.file_events.append([event("b", "published", EARLIER, event_at=lake.clock())])
    assert receipt_of(lake, plan.action_id) == Receipt(published=1, waiting=1)
