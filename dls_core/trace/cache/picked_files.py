"""Loading single files from uncached days, since loading a month for one failure group is too slow."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.trace.cache.event_days import DayFiles, Snapshot
from dls_core.trace.cache.folds import FILES

_MOST_REMEMBERED = 50_000


@dataclass(frozen=True)
class _Pick:
    day_files: DayFiles
    keys: set[str]
    folded: pa.Table


class PickedFiles:
    """A cache of the folded rows of individually requested files. Not thread-safe."""

    def __init__(self, schema: pa.Schema) -> None:
        self._nothing = FILES.of_day(date.min, schema.empty_table())
        self._picks: dict[date, _Pick] = {}

    def of(self, snapshot: Snapshot, keys: Mapping[date, set[str]]) -> pa.Table:
        """Returns the folded rows of the file keys given for each day, and possibly of others."""
        with ThreadPoolExecutor(2) as readers:
            picks = list(readers.map(lambda day: self._pick(snapshot, day, keys[day]), keys))
        self._picks |= zip(keys, picks, strict=True)
        if sum(len(pick.keys) for pick in self._picks.values()) > _MOST_REMEMBERED:
            self._picks = {}
        return pa.concat_tables([self._nothing, *(pick.folded for pick in picks)])

    def _pick(self, snapshot: Snapshot, day: date, keys: set[str]) -> _Pick:
        day_files = snapshot.files_by_day.get(day, DayFiles())
        if before := self._picks.get(day):
            if before.day_files == day_files and keys <= before.keys:
                return before
            keys = keys | before.keys
        events = snapshot.whole_day(day)
        wanted = events.filter(pc.is_in(events["file_key"], pa.array(keys, pa.string())))
        return _Pick(day_files, keys, FILES.of_day(day, wanted))
