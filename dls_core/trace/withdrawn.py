"""The files that are withdrawn now."""

from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.lake.sql import literal
from dls_core.lake.tables.rows import WITHDRAWN
from dls_core.trace.file_states import file_states


def withdrawn_files(lake: Lake) -> frozenset[str]:
    """Returns the keys of the withdrawn files, except those since restarted and published again."""
    return _withdrawn(lake, lake.file_events.version())


@cached_per_lake(maxsize=2)
def _withdrawn(lake: Lake, _version: int) -> frozenset[str]:
    ever = lake.file_events.read(f"step = {literal(WITHDRAWN)}", ["file_key"])["file_key"]
    if not len(ever):
        return frozenset()
    states = file_states(lake, ever.unique().to_pylist())
    return frozenset(states["file_key"].filter(states["withdrawn"]).to_pylist())
