"""Validating a day of 2,000 source files with 200 fields each, against reading that day's profiles."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from random import Random

import pandas  # noqa: F401 (Arrow would import it while the clock runs)
import pyarrow as pa
from deltalake import write_deltalake
from harness import Result, in_turn, measure, within
from small_files import lake_with

from dls_core.cli.read_options import FileReader
from dls_core.contracts.contract import Contract
from dls_core.contracts.validation.day import validate_day
from dls_core.lake.catalog.documents import Change, Kind
from dls_core.lake.catalog.read_options import ReadOptions
from dls_core.lake.lake import Lake, open_lake
from dls_core.profiling.stored import StoredProfile, to_rows

SOURCES = [f"feed{number:04}" for number in range(2000)]
FIELDS = 200
DAY = date(2026, 3, 14)

_AT = datetime(2026, 3, 14, 6, tzinfo=UTC)
_LAYOUTS = 20
# As the worker commits them.
_PER_COMMIT = 100
_DEVIATING_SHARE = 0.05
_CELLS = (
    lambda dice: str(dice.randrange(10**6)),
    lambda dice: f"{dice.randrange(10**5) / 100:.2f}",
    lambda dice: f"item {dice.randrange(1000)}",
    lambda dice: dice.choice(["new", "paid", "sent", ""]),
    lambda dice: str(DAY - timedelta(dice.randrange(300))),
    lambda dice: dice.choice(["true", "false"]),
)

# A source file, a field and the kind of deviation.
Found = set[tuple[str, str, str]]


def results(folder: Path) -> Iterator[Result]:
    lake = lake_with(folder / "lake", *SOURCES)
    promised = _fill(lake, folder)
    ours, reading = in_turn(
        partial(measure, validate, folder / "lake"), partial(measure, count_read, folder / "lake"), rounds=5
    )
    checked, found = ours.answer
    assert checked * FIELDS == reading.answer == len(SOURCES) * FIELDS
    assert found and found == _differences(promised, _types(read_profiles(folder / "lake")))
    yield within(
        "Validation, 2,000 source files × 200 fields, against reading the profiles", ours, reading, 5
    )


def validate(lake: Path) -> tuple[int, Found]:
    """What `dls validate` does: nothing is loaded yet, not even the contracts."""
    done = validate_day(open_lake(lake), DAY)
    return len(done.checked), {(r["sourcefile"], r["field"], r["kind"]) for r in done.table().to_pylist()}


def read_profiles(lake: Path) -> pa.Table:
    return open_lake(lake).profiles.read(f"day = '{DAY}'")


def count_read(lake: Path) -> int:
    return read_profiles(lake).num_rows


def _fill(lake: Lake, folder: Path) -> dict[tuple[str, str], str]:
    """One delivery and one contract for each source file. Returns the type of each contract's fields."""
    dice = Random(1)
    layouts = [_profile_rows(lake, folder / "delivery.csv", dice) for _ in range(_LAYOUTS)]
    tables, changes, promised = [], [], {}
    for name in SOURCES:
        rows = dice.choice(layouts)
        own = {"sourcefile": name, "file_key": dice.randbytes(16).hex(), "file_name": f"{name}_1.csv"}
        for column, value in own.items():
            rows = rows.set_column(rows.schema.get_field_index(column), column, pa.repeat(value, FIELDS))
        tables.append(rows)
        types = dict(zip(rows["field"].to_pylist(), rows["data_type"].to_pylist(), strict=True))
        if dice.random() < _DEVIATING_SHARE:
            changed, new = dice.sample(list(types), 2)
            types[changed] = "Time"
            types["gone"] = types.pop(new)
        promised |= {(name, field): kind for field, kind in types.items()}
        fields = [{"name": field, "dataType": kind} for field, kind in types.items()]
        stamp = {"system": "shop", "sourcefile": name, "version": 1}
        contract = Contract.model_validate({**stamp, "levels": [{"path": "$", "fields": fields}]})
        changes.append(Change(Kind.CONTRACT, f"shop/{name}", contract))
    lake.catalog.write(changes, "bench")
    with lake.profiles.latest() as table:
        for start in range(0, len(tables), _PER_COMMIT):
            batch = pa.concat_tables(tables[start : start + _PER_COMMIT]).combine_chunks()
            write_deltalake(table, batch, mode="append")
    return promised


def _profile_rows(lake: Lake, path: Path, dice: Random) -> pa.Table:
    """The real profile of a CSV file with its own names and types."""
    names = [f"field_{number}" for number in dice.sample(range(10**5), FIELDS)]
    cells = dice.choices(_CELLS, k=FIELDS)
    rows = [names, *([cell(dice) for cell in cells] for _ in range(50))]
    path.write_text("".join(",".join(row) + "\n" for row in rows))
    stored = StoredProfile("", "shop", "", "", _AT, _AT, FileReader(None, ReadOptions()).profile(path))
    return pa.Table.from_pylist([vars(row) for row in to_rows(stored)], lake.profiles.schema)


def _types(rows: pa.Table) -> dict[tuple[str, str], str]:
    columns = (rows[name].to_pylist() for name in ("sourcefile", "field", "data_type"))
    return {(source, field): kind for source, field, kind in zip(*columns, strict=True)}


def _differences(promised: dict[tuple[str, str], str], seen: dict[tuple[str, str], str]) -> Found:
    return {
        *((*key, "missing_in_contract") for key in seen.keys() - promised.keys()),
        *((*key, "missing_in_delta") for key in promised.keys() - seen.keys()),
        *((*key, "type_mismatch") for key in seen.keys() & promised.keys() if seen[key] != promised[key]),
    }
