import json
from datetime import UTC, datetime

import pytest

from dls_core.publishing.targets import delta as delta_target
from dls_core.publishing.targets.postgres import target as postgres_target
from dls_core.verifying.verify import verify
from tests.support.faults import Killed, impatient
from tests.support.feeds import DATABASES, drop, published_rows, published_state, register, work
from tests.support.worker import errors

pytestmark = pytest.mark.slow


def deliver(lake, day, ids):
    records = [{"id": n, "lines": [f"{n} on {day}"]} for n in ids]
    drop(lake, f"shop/orders_{day}", json.dumps(records), datetime(2026, 1, day, tzinfo=UTC))


def kill(*_arguments, **_options):
    raise Killed


@pytest.mark.parametrize(
    ("target", "expected"),
    [({}, ["1 on 1", "2 on 1", "2 on 2"]), ({"method": "merge", "keys": "id"}, ["1 on 1", "2 on 2"])],
)
def test_a_worker_killed_between_two_tables_and_then_before_the_trace(lake, target, expected):
    register(lake, file_type="json", target=target)
    deliver(lake, 1, [1, 2])
    work(lake)
    before = published_state(lake)
    deliver(lake, 2, [2])

    in_a_database = lake.store.url() in DATABASES
    owner, name = (postgres_target, "write_change") if in_a_database else (delta_target, "write_deltalake")
    write = getattr(owner, name)
    for victim in ((owner, name), (type(lake.publish_events), "append")):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):

            def write_and_die_soon(*arguments, victim=victim, patch=patch, **options):
                write(*arguments, **options)
                patch.setattr(*victim, kill)

            patch.setattr(owner, name, write_and_die_soon)
            work(impatient(lake))
        assert (published_state(lake) == before) == (in_a_database and victim == (owner, name))

    work(impatient(lake))
    assert sorted(row["value"] for row in published_rows(lake, "shop_orders__lines")) == expected
    assert (len(published_rows(lake)), errors(lake), verify(lake).findings) == (len(expected), {}, [])
