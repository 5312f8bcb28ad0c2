import threading

from dls_core.background import BackgroundThread, PeriodicTask, backoff, in_background
from dls_core.errors import Unavailable


def test_a_pause_doubles_up_to_its_limit():
    assert [backoff(retries, 0.5, 3) for retries in (0, 1, 2, 3, 10_000)] == [0.5, 1, 2, 3, 3]


def test_a_task_outlasts_its_errors_and_logs_each_outage_once(caplog):
    outcomes, done = ["down", "down", None, "down"], threading.Event()

    def job():
        if not outcomes:
            done.set()
        elif outcomes.pop(0):
            raise Unavailable("The store is down.")

    task = PeriodicTask(job, 0.001, "It failed.")
    with in_background(task.repeat):
        assert done.wait(30)
    assert caplog.messages == ["It failed. The store is down."] * 2
    assert task.fault is None


def test_a_thread_is_busy_until_its_job_ends():
    thread, finish = BackgroundThread("test"), threading.Event()
    assert not thread.is_busy
    thread.start(finish.wait, 30)
    assert thread.is_busy
    finish.set()
    thread.join()
    assert not thread.is_busy
