"""A lake whose writes fail on demand."""

import itertools
from datetime import timedelta

from dls_core.lake.clock import utc_now
from dls_core.lake.lake import Lake
from dls_core.lake.queue.sqlite import SqliteQueue
from dls_core.lake.tables import meta_table
from dls_core.publishing.targets import delta as delta_target


class Killed(BaseException):
    """Nothing in the worker catches it, as nothing catches kill -9."""


def impatient(lake):
    """The same lake as another process would open it, with a queue on which no message has to wait."""
    minutes = itertools.count(next(_starts) * 10_000, 2)
    path = lake.store.root / "meta" / "_queue.sqlite"
    queue = SqliteQueue(path, clock=lambda: utc_now() + timedelta(minutes=next(minutes)))
    return Lake(type(lake.store)(lake.store.root), queue, lake.clock)


_starts = itertools.count()


def before_each_write(monkeypatch, lake, hook):
    """Calls `hook(name)` before every object, Delta commit and queue change. The writes are real."""

    def watch(owner, name):
        real = getattr(owner, name)

        def watched(*arguments, **options):
            hook(f"{getattr(owner, '__name__', 'lake').rpartition('.')[2]}.{name}")
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)

    for owner, name in (
        (lake.store, "upload"),
        (lake.queue, "send"),
        (lake.queue, "acknowledge"),
        (meta_table, "write_deltalake"),
        (delta_target, "write_deltalake"),
    ):
        watch(owner, name)
