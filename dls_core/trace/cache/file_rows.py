"""Reducing file events to one row per file and day, and merging such rows."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dls_core.lake.tables.rows import WITHDRAWN, Step

# Microseconds, with `NEVER` for null.
_Times = NDArray[np.int64]
NEVER = np.iinfo(np.int64).min
_TIME = pa.timestamp("us", "UTC")
_STEP_WORDS = pa.array([*Step, WITHDRAWN], pa.string())

_DESCRIPTIONS = ("system", "sourcefile", "file_name", "file_type", "size_bytes")
# Each has the time of a file's newest event of some kind.
_TIMES = (
    "moved_at",
    *(f"{name}_at" for name in _DESCRIPTIONS),
    *(f"{step}_{kind}" for step in Step for kind in ("at", "failed_at", "ok_at")),
    "withdrawn_at",
)
# The values that go with such a time: the name of the row's column, and of the events'.
_VALUES = {
    **{f"{name}_at": (name, name) for name in _DESCRIPTIONS},
    **{f"{step}_at": (f"{step}_url", "url") for step in Step},
    **{f"{step}_failed_at": (f"{step}_error", "error") for step in Step},
}


def one_row_per_file(events: pa.Table) -> pa.Table:
    events = events.filter(events["file_key"].is_valid()) if events["file_key"].null_count else events
    events = events.combine_chunks()
    words = pc.ascii_lower(pc.ascii_trim_whitespace(events["step"]))
    steps = pc.index_in(words, _STEP_WORDS).fill_null(-1).to_numpy()
    has_url, has_error = (
        pc.binary_length(events[name]).fill_null(0).to_numpy() > 0 for name in ("url", "error")
    )
    tests = {"moved_at": np.ones(len(events), bool), "withdrawn_at": steps == len(Step)}
    tests |= {f"{name}_at": events[name].is_valid().to_numpy() for name in _DESCRIPTIONS}
    for number, step in enumerate(Step):
        tried = (steps == number) | tests["withdrawn_at"] if step is Step.PUBLISHED else steps == number
        tests[f"{step}_at"], tests[f"{step}_failed_at"] = tried & has_url, tried & has_error
        tests[f"{step}_ok_at"] = tried & has_url & ~has_error
    times = microseconds(pc.coalesce(events["event_at"], events["detected_at"]))
    return _newest(
        events,
        {name: (times, test) for name, test in tests.items()},
        {name: events[column] for name, column in _VALUES.values()},
    )


def merged_files(rows: pa.Table) -> pa.Table:
    """Merges rows of `one_row_per_file`, which gives what it would have made of all their events."""
    times = {name: microseconds(rows[name]) for name in _TIMES}
    return _newest(
        rows,
        {name: (one, one > NEVER) for name, one in times.items()},
        {name: rows[name] for name, _ in _VALUES.values()},
    )


def _newest(
    rows: pa.Table,
    candidates: Mapping[str, tuple[_Times, NDArray[np.bool_]]],
    values: Mapping[str, pa.ChunkedArray],
) -> pa.Table:
    """Gives each file the newest of each kind of time, among the rows that pass its test, and its value."""
    keys, days = (numbered(rows[name]) for name in ("file_key", "day"))
    files = numbered(pa.chunked_array([keys * (days.max(initial=0) + 1) + days])) if days.any() else keys
    count = files.max(initial=-1) + 1
    any_row = np.empty(count, np.int64)
    any_row[files] = np.arange(len(files))
    detected, first = microseconds(rows["detected_at"]), np.full(count, NEVER)
    np.maximum.at(first, files, np.where(detected > NEVER, -detected, NEVER))
    columns = {name: rows[name].take(any_row) for name in ("day", "file_key")}
    columns["detected_at"] = pa.array(-first, _TIME, mask=first == NEVER)
    # Most events have all descriptions or none, so one search serves several.
    found: dict[object, tuple[pa.Array, NDArray[np.intp]]] = {}
    for name in _TIMES:
        times, test = candidates[name]
        if not test.any():
            columns[name] = pa.nulls(count, _TIME)
            columns |= {one: pa.nulls(count, values[one].type) for one in _VALUES.get(name, ())[:1]}
            continue
        if (search := (id(times), np.packbits(test).tobytes())) not in found:
            found[search] = _latest(files, count, times, np.flatnonzero(test))
        columns[name], winners = found[search]
        if name in _VALUES:
            column, is_missing = _VALUES[name][0], columns[name].is_null().to_numpy(zero_copy_only=False)
            any_row[files[winners]] = winners
            if len(winners) > count - columns[name].null_count:
                _prefer_greatest(values[column], files, winners, any_row)
            columns[column] = values[column].take(pa.array(any_row, mask=is_missing))
    return pa.table(columns)


def _latest(
    files: NDArray[np.int64], count: int, times: _Times, rows: NDArray[np.intp]
) -> tuple[pa.Array, NDArray[np.intp]]:
    """Each file's newest time among these rows, and the rows that have it."""
    files, times, newest = files[rows], times[rows], np.full(count, NEVER)
    np.maximum.at(newest, files, times)
    return pa.array(newest, _TIME, mask=newest == NEVER), rows[times == newest[files]]


def _prefer_greatest(
    values: pa.ChunkedArray, files: NDArray[np.int64], rows: NDArray[np.intp], chosen: NDArray[np.int64]
) -> None:
    """Settles ties among equally new `rows` by value, since the order of a scan is not repeatable."""
    rivals = rows[rows != chosen[files[rows]]]
    is_greater = pc.greater(values.take(rivals), values.take(chosen[files[rivals]]))
    greater = rivals[is_greater.fill_null(False).to_numpy()]
    ascending = greater[pc.sort_indices(values.take(greater)).to_numpy()]
    chosen[files[ascending]] = ascending


def numbered(column: pa.ChunkedArray) -> NDArray[np.int64]:
    """Numbers the distinct values from 0."""
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64)


def microseconds(times: pa.ChunkedArray) -> _Times:
    numbers = times.cast(pa.int64())
    return (numbers.fill_null(NEVER) if numbers.null_count else numbers).to_numpy()
