"""Finding the unpublished files whose path or dated name was published later."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.trace.cache.extracts import DayExtract


class Resend(NamedTuple):
    """An unpublished file that a later one may have superseded."""

    file_key: str
    source: str | None
    # Otherwise the later file has only the same dated name.
    same_path: bool
    is_dated: bool


class Resends:
    """Finds resends in the extract of file names. A commit to the newest day costs a search of that day."""

    def __init__(self) -> None:
        self._before_newest = lru_cache(4)(_search)
        self._with_newest = lru_cache(4)(_search_on)

    def among(self, days: Sequence[DayExtract]) -> list[Resend]:
        if len(days) < 2:
            return self._before_newest(tuple(days)).resends if days else []
        return self._with_newest(self._before_newest(tuple(days[:-1])), days[-1])


class _Searched:
    def __init__(self, unpublished: pa.Table, resends: list[Resend]) -> None:
        self.unpublished, self.resends = unpublished, resends


def _search(days: tuple[DayExtract, ...]) -> _Searched:
    names = pa.concat_tables(day.rows for day in days)
    unpublished = names.filter(names["file_key"].is_valid()).combine_chunks()
    return _Searched(unpublished, _resends(unpublished, names))


def _search_on(before: _Searched, day: DayExtract) -> list[Resend]:
    unpublished = pa.concat_tables([before.unpublished, day.rows.filter(day.rows["file_key"].is_valid())])
    return before.resends + _resends(unpublished, day.rows)


def _resends(unpublished: pa.Table, later: pa.Table) -> list[Resend]:
    found = []
    for name in ("path", "dated_name"):
        is_namesake = pc.is_in(later[name], unpublished[name].drop_null())
        published = later.select([name, "detected_at"]).filter(
            pc.and_(is_namesake, later["file_key"].is_null())
        )
        if not published.num_rows:
            continue
        newest = published.group_by(name, use_threads=False).aggregate([("detected_at", "max")])
        newest_at = newest["detected_at_max"].take(pc.index_in(unpublished[name], newest[name]))
        old = unpublished.filter(pc.greater(newest_at, unpublished["detected_at"]))
        columns = old["file_key"], old["source"], old["dated_name"].is_valid()
        found += [
            Resend(key, source, name == "path", is_dated)
            for key, source, is_dated in zip(*(column.to_pylist() for column in columns), strict=True)
        ]
    return found
