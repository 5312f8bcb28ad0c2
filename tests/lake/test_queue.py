from datetime import UTC, datetime, timedelta

from dls_core.lake.queue import QueueDepth
from dls_core.lake.sqlite_queue import SqliteQueue


def test_a_message_outlives_its_process_and_comes_back_until_acknowledged(tmp_path):
    now = [datetime(2026, 3, 1, tzinfo=UTC)]
    SqliteQueue(tmp_path / "queue", clock=lambda: now[0]).send(["a", "b"])
    queue = SqliteQueue(tmp_path / "queue", visibility_seconds=10, clock=lambda: now[0])

    first, second = queue.receive(10)
    assert queue.receive(10) == []
    now[0] += timedelta(seconds=8)
    queue.extend([second])
    now[0] += timedelta(seconds=8)

    assert [(m.body, m.times_received) for m in queue.receive(10)] == [("a", 2)]
    queue.acknowledge([first, second])
    assert queue.depth() == QueueDepth(0, 0, 0, 0)


def test_delayed_and_dead_messages_are_counted_and_come_back(tmp_path):
    now = [datetime(2026, 3, 1, tzinfo=UTC)]
    queue = SqliteQueue(tmp_path / "queue", clock=lambda: now[0])
    queue.send(["late"], delay_seconds=5)
    queue.send(["bad"])
    queue.bury(queue.receive(10))
    assert (queue.depth(), queue.dead_letters(10)) == (QueueDepth(0, 0, 1, 1), ["bad"])

    assert queue.redrive() == 1
    now[0] += timedelta(seconds=5)
    assert [(m.body, m.times_received) for m in queue.receive(10)] == [("late", 1), ("bad", 1)]
