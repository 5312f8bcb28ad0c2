"""Profiles of large files, against DuckDB and pointblank."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
from harness import Result, in_turn, measure, under_2_gib, within
from order_tables import ROWS, write_flat, write_nested
from peers import DLS, peer_python, whole_process

# What profiling imports on the way, so that the clock starts after it.
import pandas  # noqa: F401  # isort: skip
import polars  # noqa: F401  # isort: skip
from dls_core.cli.read_options import FileReader
from dls_core.formats import parquet  # noqa: F401
from dls_core.formats.csv import reader as csv_reader  # noqa: F401
from dls_core.formats.json import reader as json_reader  # noqa: F401
from dls_core.lake.catalog.read_options import ReadOptions
from dls_core.profiling import profiler  # noqa: F401

_DATA_SCAN = "import sys, pointblank; print(pointblank.DataScan(sys.argv[1]).to_json())"
_TYPES = {
    **dict.fromkeys(("id", "customer", "items"), "Integer"),
    **dict.fromkeys(("amount", "price"), "Decimal"),
    **dict.fromkeys(("status", "email", "note", "zip"), "Varchar"),
    **{"placed": "Timestamp", "due": "Date", "gift": "Boolean"},
}
_DISCOUNTS = "flatten(list_transform(lines, lambda line: line.discounts))"
_SCALARS = (
    "id",
    "placed",
    "status",
    "gift",
    "customer.email",
    "customer.address.city",
    "customer.address.zip",
)
# By name, the leaves inside arrays, each as a list of one record's values.
_LISTS = {
    "value": "tags",
    **{name: f"[line.{name} for line in lines]" for name in ("sku", "quantity", "price")},
    **{name: f"[one.{name} for one in {_DISCOUNTS}]" for name in ("code", "percent")},
}


def results(folder: Path) -> Iterator[Result]:
    pointblank = peer_python("pointblank")
    for kind in ("CSV", "Parquet"):
        path = write_flat(folder / f"orders.{kind.lower()}")
        name = f"Flat profile, {kind}, {ROWS:,} rows"
        ours, summary = in_turn(partial(measure, profile, path), partial(measure, summarize, path))
        _check_against_summary(ours.answer, summary.answer, ROWS)
        yield within(f"{name}, against DuckDB `SUMMARIZE`", ours, summary, 1)

        ours, scan = in_turn(
            partial(whole_process, DLS, "profile", path, "--json"),
            partial(whole_process, pointblank, "-c", _DATA_SCAN, path),
        )
        _check_against_summary(ours.answer, summary.answer, ROWS)
        _check_against_scan(ours.answer, scan.answer)
        yield within(f"{name}, whole process, against pointblank", ours, scan, 1)

        ours = measure(profile, write_flat(path, 10 * ROWS))
        fields = _fields(ours.answer)
        assert {name: field["type"] for name, field in fields.items()} == _TYPES
        assert fields["id"]["count"] == int(fields["id"]["max"]) + 1 == 10 * ROWS
        path.unlink()
        yield under_2_gib(f"Flat profile, {kind}, {10 * ROWS:,} rows", ours)

    path = write_nested(folder / "orders.jsonl", 200_000)
    ours, reading = in_turn(partial(measure, profile, path), partial(measure, read_every_value, path))
    fields = _fields(ours.answer)
    assert fields.keys() == reading.answer.keys()
    for name, (count, low, high) in reading.answer.items():
        _check_field(fields[name], int(count), low, high)
    yield within("Nested profile, 200,000 records, against DuckDB reading every value", ours, reading, 4)


def profile(path: Path) -> dict[str, Any]:
    """What `dls profile` does."""
    return asdict(FileReader(None, ReadOptions()).profile(path))


def summarize(path: Path) -> list[tuple[Any, ...]]:
    with duckdb.connect() as db:
        db.execute("set enable_progress_bar = false")
        return db.execute(
            f"select column_name, min, max, null_percentage::double from (summarize from '{path}')"
        ).fetchall()


def read_every_value(path: Path) -> dict[str, list[str]]:
    """Each leaf's count, least and greatest value, in one scan."""
    ends = [(f"count({leaf})", f"min({leaf})", f"max({leaf})") for leaf in _SCALARS]
    ends += [
        (f"sum(list_count({leaf}))", f"min(list_min({leaf}))", f"max(list_max({leaf}))")
        for leaf in _LISTS.values()
    ]
    columns = ", ".join(f"[{'::text, '.join(three)}::text]" for three in ends)
    with duckdb.connect() as db:
        db.execute("set enable_progress_bar = false")
        (row,) = db.execute(f"select {columns} from '{path}'").fetchall()
    return dict(zip([*(leaf.rpartition(".")[2] for leaf in _SCALARS), *_LISTS], row, strict=True))


def _fields(found: dict[str, Any]) -> dict[str, Any]:
    return {field["name"]: field for level in found["levels"] for field in level["fields"]}


def _check_against_summary(found: dict[str, Any], summary: list[tuple[Any, ...]], rows: int) -> None:
    fields = _fields(found)
    assert {name: field["type"] for name, field in fields.items()} == _TYPES
    assert len(summary) == len(fields)
    for name, low, high, null_percent in summary:
        _check_field(fields[name], rows - fields[name]["nulls"], low, high)
        assert round(100 * fields[name]["nulls"] / rows, 2) == null_percent


def _check_against_scan(found: dict[str, Any], scan: dict[str, Any]) -> None:
    fields = _fields(found)
    assert found["records"] == scan["metadata"]["row_count"]
    for column in scan["columns"]:
        field, theirs = fields[column["colname"]], column["statistics"]
        assert field["nulls"] == theirs["n_missing"]
        # pointblank counts null as a value.
        distinct = theirs["n_unique"] - bool(field["nulls"])
        assert math.isclose(field["distinct"], distinct, rel_tol=0.01 * field["distinct_is_estimate"])


def _check_field(field: dict[str, Any], count: int, low: str, high: str) -> None:
    assert field["count"] == count
    for ours, theirs in ((field["min"], low), (field["max"], high)):
        if field["type"] == "Decimal":
            assert float(ours) == float(theirs)
        else:
            assert ours == (theirs.replace(" ", "T") if field["type"] == "Timestamp" else theirs)
