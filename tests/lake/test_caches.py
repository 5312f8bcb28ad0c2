import gc
import weakref

from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.trace.cache.trace_cache import trace_cache
from tests.support.lakes import new_lake


def test_each_lake_has_its_own_caches_and_they_end_with_it(tmp_path):
    computed = []

    @cached_per_lake(maxsize=1)
    def doubled(_lake, number):
        computed.append(number)
        return number * 2

    first = new_lake(tmp_path / "lake")
    second = Lake(first.store, first.queue)
    assert [doubled(lake, 1) for lake in (first, second, first, second)] == [2] * 4
    assert computed == [1, 1]
    assert trace_cache(second) is trace_cache(second) is not trace_cache(first)
    held = weakref.ref(trace_cache(second))
    del second
    gc.collect()
    assert held() is None
