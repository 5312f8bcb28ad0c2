"""Running a query on a window in two parts, so that a rerun reads only the rows near its two ends."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sized
from datetime import date
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import pyarrow as pa
from duckdb import DuckDBPyConnection

from dls_core.lake.clock import Clock
from dls_core.lake.sql import literal
from dls_core.trace.cache.cached_table import SLOT, CachedTable, slot_of
from dls_core.trace.cache.loading import Turns
from dls_core.trace.window import Window

Result = TypeVar("Result", bound=Sized)

_MOST_BYTES = 48 * 2**20
# Rough sizes of what has no `nbytes`.
_ENTRY_BYTES, _ROW_BYTES = 100_000, 300


class _Kept(NamedTuple):
    """A query's two results, each with the state for which it holds."""

    middle_at: object = None
    middle: Any = ()
    ends_at: object = None
    ends: Any = ()
    size: int = 0


class PartialResults:
    """Keeps the result for the middle of a window, until a row in it changes or the room is needed."""

    def __init__(self, table: CachedTable, turns: Turns, clock: Clock) -> None:
        self._table, self._turns, self._clock = table, turns, clock
        self._lock = threading.Lock()
        self._running: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        # The least recently used comes first.
        self._kept: dict[Hashable, _Kept] = {}

    def rows(
        self, window: Window, query: str, values: Mapping[str, object], **options: Any
    ) -> list[tuple[Any, ...]]:
        """Returns the rows of `of` from both parts, so a group may come twice."""
        return [row for part in self.of(window, query, values, _all_rows, **options) for row in part]

    def of(
        self,
        window: Window,
        query: str,
        values: Mapping[str, object],
        fetch: Callable[[DuckDBPyConnection, str, Mapping[str, object]], Result],
        *,
        rolled_up: bool = False,
        tables: Mapping[str, pa.Table] | None = None,
    ) -> list[Result]:
        """Returns what `fetch` makes of `query` for a window's middle, if it has one, and for its ends.

        The query reads the relation `part` and filters on `$start` and `$end`. `part` has the rollup's sums
        and, unless it may be `rolled_up`, every column of the table. The caller must not change a result.
        Nothing is kept of a query that also reads `tables`.
        """
        spec, days = self._table.spec, window.days()
        # A moving window keeps its middle for the length of a slot. Files on their way come after it.
        start, end = slot_of(window.start) + SLOT, slot_of(min(window.end, self._clock() - SLOT))
        whole_days = Window(start, end).days()[1:-1] if start < end and rolled_up else []
        rows, time = f"select *, {spec.rollup.single_row_sums} from {spec.name}", spec.rollup.time

        def is_wanted(day: date) -> bool:
            return days[0] <= day and (day <= days[-1] or spec.spans_days)

        def run(part: str, bound: Mapping[str, object]) -> Result:
            return fetch(db, f"with part as not materialized ({part}) {query}", bound)

        with self._table.reading(is_wanted, whole_days) as (db, states):
            self._turns.note_answer()
            for name, table in (tables or {}).items():
                db.register(name, table)
            if start >= end or tables:
                return [run(rows, values)]
            bound = {**values, "start": start, "end": end}
            key = (query, fetch, *map(_hashable, bound.values()))
            middle_at = {day: state.revision_before(end) for day, state in states.items()}
            ends_at = window, {day: state.revision for day, state in states.items()}
            # Visitors who ask the same at once share the work, and its memory.
            with self._running.setdefault(key, threading.Lock()):
                with self._lock:
                    kept = self._kept.get(key, _Kept())
                if kept.middle_at != middle_at:
                    middle = run(spec.rollup.with_days(whole_days) if whole_days else rows, bound)
                    kept = kept._replace(middle_at=middle_at, middle=middle)
                    self._keep(key, kept)
            if kept.ends_at != ends_at:
                before, after = (f"timestamptz {literal(edge)}" for edge in (start, end))
                ends = f"{rows} where {time} < {before} union all {rows} where {time} >= {after}"
                kept = kept._replace(ends_at=ends_at, ends=run(ends, values))
        self._keep(key, kept)
        return [kept.middle, kept.ends]

    def _keep(self, key: tuple[object, ...], kept: _Kept) -> None:
        held = kept.middle, kept.ends, *(one for one in key if isinstance(one, tuple))
        size = _ENTRY_BYTES + sum(getattr(one, "nbytes", len(one) * _ROW_BYTES) for one in held)
        with self._lock:
            self._kept.pop(key, None)
            self._kept[key] = kept._replace(size=size)
            while len(self._kept) > 1 and sum(one.size for one in self._kept.values()) > _MOST_BYTES:
                del self._kept[next(iter(self._kept))]


def _hashable(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value


def _all_rows(db: DuckDBPyConnection, query: str, values: Mapping[str, object]) -> list[tuple[Any, ...]]:
    return db.execute(query, values).fetchall()


def as_arrow(db: DuckDBPyConnection, query: str, values: Mapping[str, object]) -> pa.Table:
    return db.sql(query, params=values).to_arrow_table()
