"""Which days the data files of an external table cover, going by Delta's statistics of its time column."""

from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable

from dls_core.lake.sql import literal, quoted

# The first and last date that a data file's times show, or None where its statistics do not tell.
Span = tuple[date, date] | None

_MOST_SPANS = 50


def data_files(table: DeltaTable, time: pa.Field | None) -> dict[str, Span]:
    """The span of each data file, by a name that changes when rows are deleted from it."""
    files = pa.table(table.get_add_actions(flatten=True))

    def column(name: str) -> list[Any]:
        return files[name].to_pylist() if name in files.schema.names else [None] * len(files)

    stored = (
        time and (time.metadata or {}).get(b"delta.columnMapping.physicalName", time.name.encode()).decode()
    )
    spans = {}
    for path, deleted, least, most, nulls in zip(
        column("path"),
        column("deletion_vector.cardinality"),
        *(column(f"{statistic}.{stored}") for statistic in ("min", "max", "null_count")),
        strict=True,
    ):
        first, last = _day_of(least), _day_of(most)
        spans[f"{path} {deleted}"] = (first, last) if nulls == 0 and first and last else None
    return spans


def covering(spans: set[Span], time: pa.Field) -> str | None:
    """A predicate that all rows of files with these spans pass, or None if there is no short one."""
    known = sorted(filter(None, spans))
    if len(known) < len(spans) or len(known) > _MOST_SPANS:
        return None
    name = quoted(time.name)
    tests = (f"{name} >= {literal(a)} and {name} < {literal(z + timedelta(1))}" for a, z in known)
    return " or ".join(tests) or "false"


def _day_of(statistic: object) -> date | None:
    with suppress(ValueError):
        if 1 < (day := date.fromisoformat(str(statistic)[:10])).year < 9999 and str(statistic)[4] == "-":
            return day
    return None
