"""What the two trace pages show, from a Delta table that is read into pandas and grouped each time.

It draws nothing, and reads only the page's own table. It groups before it filters, as it must: the
pickers list every source file, and a file's events need not all name its system.
"""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from deltalake import DeltaTable

_ZONES = ("landing", "raw", "trusted", "published")
_PAGE_SIZE = 50


@dataclass(frozen=True)
class Shown:
    # In the picker.
    sourcefiles: int
    # The funnel's zones, or the metrics.
    figures: list[int]
    # The files that arrived on each day, or the files in each group of failures.
    groups: list[int]
    # The rows that pass the filters, and the file keys on their first page.
    total: int
    first_page: list[str]


def trace(lake: Path, version: int, system: str = "", search: str = "") -> Shown:
    events = DeltaTable(lake / "meta" / "file_events", version).to_pandas()
    reached = {zone: (events["step"] == zone) & events["url"].notna() for zone in _ZONES}
    described = dict.fromkeys(["system", "sourcefile", "file_name", "detected_at"], "first")
    by_file = events.assign(**reached).groupby("file_key", sort=False, as_index=False)
    sourcefiles, files = _scope(by_file.agg(described | dict.fromkeys(_ZONES, "any")), "detected_at", system)
    arrivals = files.groupby(files["detected_at"].dt.floor("D")).size()
    found = _containing(files, search, ["system", "sourcefile", "file_name", "file_key"])
    newest = found.nlargest(_PAGE_SIZE, "detected_at")["file_key"]
    return Shown(sourcefiles, files[[*_ZONES]].sum().tolist(), arrivals.tolist(), len(found), newest.tolist())


def publishes(lake: Path, version: int, system: str = "", search: str = "") -> Shown:
    events = DeltaTable(lake / "meta" / "publish_events", version).to_pandas()
    latest = events.loc[events.groupby("publish_id", sort=False)["event_at"].idxmax()]
    sourcefiles, operations = _scope(latest, "started_at", system)
    statuses = operations["status"].value_counts()
    figures = [
        len(operations),
        *(statuses.get(status, 0) for status in ("published", "failed", "started", "skipped")),
        operations["rows_inserted"].sum(),
        operations["file_key"].nunique(),
    ]
    failed = operations[operations["status"] == "failed"]
    causes = failed["error_type"].fillna(failed["error"].str.replace(r"\d+", "…", regex=True))
    groups = failed.groupby(causes)["file_key"].nunique().sort_values(ascending=False)
    found = _containing(operations, search, ["system", "sourcefile", "target_table"])
    newest = found.nlargest(_PAGE_SIZE, "started_at")["file_key"]
    return Shown(sourcefiles, [*map(int, figures)], groups.tolist(), len(found), newest.tolist())


def _scope(rows: pd.DataFrame, time: str, system: str) -> tuple[int, pd.DataFrame]:
    rows = rows[rows[time] >= pd.Timestamp.now("UTC") - pd.Timedelta(days=30)]
    pairs = rows[["system", "sourcefile"]].drop_duplicates()
    if not system:
        return len(pairs), rows
    return int((pairs["system"] == system).sum()), rows[rows["system"] == system]


def _containing(rows: pd.DataFrame, search: str, columns: list[str]) -> pd.DataFrame:
    if not search:
        return rows
    found = [rows[column].str.contains(search, regex=False) for column in columns]
    return rows[pd.concat(found, axis=1).any(axis=1)]
