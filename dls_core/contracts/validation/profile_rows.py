"""Reading the profiles of many deliveries at once, without their values."""

from collections.abc import Collection
from datetime import date

import polars as pl
import pyarrow as pa

from dls_core.contracts.registry.base import Source
from dls_core.formats.levels.paths import ROOT
from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.lake.sql import literal
from dls_core.profiling.stored import on_days
from dls_core.trace.file_states import withdrawn_files
from dls_core.trace.filters import Filters
from dls_core.trace.window import Window

SOURCE = ["system", "sourcefile"]
# All of a row that a comparison, or accepting its result, can depend on.
SHAPE = [
    "file_type",
    "level",
    "field",
    "data_type",
    "level_records",
    "count",
    "format",
    "undecided_type",
    "integer_digits",
    "fraction_digits",
    "is_float",
]
_FILE = [*SOURCE, "file_key", "detected_at", "profiled_at"]
_DETECTED = pl.coalesce("detected_at", "profiled_at")
_MOST_NAMES_IN_A_PREDICATE = 200


def newest_rows(lake: Lake, window: Window, only: Collection[Source] = ()) -> pl.DataFrame:
    """The rows of the newest profile of each file detected in the window, except withdrawn files."""
    days, names = window.days(), sorted({name for _, name in only})
    predicate = on_days(days[0], days[-1])
    if 0 < len(names) <= _MOST_NAMES_IN_A_PREDICATE:
        predicate += f" and sourcefile in ({', '.join(map(literal, names))})"
    rows = _read(lake, predicate, [*_FILE, "file_name", "nulls", *SHAPE]).lazy()
    if withdrawn := withdrawn_files(lake):
        rows = rows.filter(~pl.col("file_key").is_in(withdrawn))
    if only:
        rows = rows.join(source_frame(only).lazy(), on=SOURCE, how="semi")
    return (
        rows.drop_nulls(SOURCE)
        .with_columns(pl.col("level").fill_null(ROOT), detected_at=_DETECTED)
        .filter(_within(window), pl.col("profiled_at") == pl.col("profiled_at").max().over("file_key"))
        .collect()
    )


def profiled_days(lake: Lake) -> set[date]:
    """The UTC days that have profiles."""
    with lake.profiles.latest() as table:
        return {date.fromisoformat(one["day"]) for one in table.partitions() if one.get("day")}


def made_alike(rows: pl.DataFrame) -> pl.DataFrame:
    """Clips the counts of whole profiles to 0 or 1, so that files of one shape compare equal."""
    nulls = pl.col("nulls").fill_null(0)
    records = pl.coalesce(pl.col("level_records").replace(0, None), pl.col("count").fill_null(0) + nulls)
    return rows.with_columns(level_records=records.max().over("file_key", "level")).with_columns(
        pl.col("level_records").clip(0, 1),
        pl.coalesce("count", pl.col("level_records") - nulls).clip(0, 1),
        pl.coalesce("file_name", "file_key"),
    )


def count_profiled(lake: Lake, window: Window, scope: Filters) -> int:
    days = window.days()
    files = _profiled_files(lake, days[0], days[-1], lake.profiles.version()).filter(_within(window))
    counts = files.group_by(SOURCE).agg(pl.col("file_key").n_unique())
    return sum(count for system, name, count in counts.iter_rows() if scope.covers(system, name))


def source_frame(sources: Collection[Source]) -> pl.DataFrame:
    return pl.DataFrame(list(sources), dict.fromkeys(SOURCE, pl.String), orient="row")


@cached_per_lake(maxsize=4)
def _profiled_files(lake: Lake, first: date, last: date, _version: int) -> pl.DataFrame:
    # One row of each profile is enough, but other pipelines need not number theirs, nor start at 0.
    predicate = f"{on_days(first, last)} and (position <= 1 or position is null)"
    rows = _read(lake, predicate, _FILE)
    return rows.drop_nulls(SOURCE).select(*SOURCE, "file_key", _DETECTED).unique()


def _read(lake: Lake, predicate: str, columns: list[str]) -> pl.DataFrame:
    """Scans profiles straight into polars. `MetaTable.read` would copy the string views there and back."""
    with lake.profiles.latest() as table:
        return pl.DataFrame(pl.from_arrow(pa.table(table.scan(columns, predicate)), rechunk=False))


def _within(window: Window) -> pl.Expr:
    return pl.col("detected_at").is_between(window.start, window.end, closed="left")
