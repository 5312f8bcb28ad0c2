"""Checking that the target tables still exist and can be opened, in the lake and on each connection."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import pyarrow.compute as pc

from dls_core.errors import DlsError
from dls_core.lake.catalog.sourcefiles import Normalization, SourceFile, target_key, top_table
from dls_core.lake.lake import Lake
from dls_core.lake.sql import one_of
from dls_core.lake.tables.distinct import DistinctValues
from dls_core.publishing.targets.kinds import kind_of

_WROTE_ROWS = "status = 'published' and rows_inserted > 0"


@dataclass
class TargetSurvey:
    total: int = 0
    checked: int = 0
    gone: list[str] = field(default_factory=list)
    # Tables in the lake that cannot be opened.
    broken: list[str] = field(default_factory=list)
    # Targets whose database does not answer, each with the reason.
    unreachable: dict[str, str] = field(default_factory=dict)


def survey_targets(lake: Lake, most_opened: int | None) -> TargetSurvey:
    # Read the trace first: a table is written before the trace records it.
    written, tables = _tables_written(lake), lake.store.folders("published")
    by_connection = defaultdict(list)
    for sourcefile in lake.sourcefiles():
        by_connection[sourcefile.target.connection].append(sourcefile)
    opened = tables[:most_opened]
    survey = TargetSurvey(
        total=len(tables),
        checked=len(opened),
        gone=_still_wanted(lake, by_connection[None], written - set(tables)),
        broken=[table for table in opened if not _opens(lake, table)],
    )
    for connection, sourcefiles in by_connection.items():
        if connection:
            _add_database(survey, lake, connection, sourcefiles, written)
    return survey


def _add_database(
    survey: TargetSurvey,
    lake: Lake,
    connection: str,
    sourcefiles: Sequence[SourceFile],
    written: frozenset[str],
) -> None:
    targets = {one.table for one in sourcefiles}
    try:
        there = kind_of(connection).table_names(lake, connection, min(targets))
    except DlsError as error:
        survey.unreachable |= {one.target_key: str(error) for one in sourcefiles}
        count = len(targets)
    else:
        survey.gone += _still_wanted(lake, sourcefiles, written - set(there))
        count = sum(top_table(name) in targets for name in there)
    survey.total += count
    survey.checked += count


def _tables_written(lake: Lake) -> frozenset[str]:
    return lake.cache(
        _tables_written, lambda: DistinctValues(lake.own.publish_events, "target_table", _WROTE_ROWS)
    ).current()


def _still_wanted(lake: Lake, sourcefiles: Sequence[SourceFile], absent: Collection[str]) -> list[str]:
    """Returns the absent tables that should exist: not a removed source file's, nor published elsewhere."""
    by_table = {one.table: one for one in sourcefiles}
    owners = {
        name: owner
        for name in absent
        if (owner := by_table.get(top_table(name)))
        if name == owner.table or owner.target.normalization is Normalization.LISTS
    }
    if not owners:
        return []
    claims = lake.claims.read(
        one_of("target", (owner.target_key for owner in owners.values())), ["file_key", "claimed_at"]
    )
    events = lake.own.publish_events.read(
        f"{_WROTE_ROWS} and {one_of('target_table', owners)}", ["file_key", "target_table", "event_at"]
    )
    # A file that was published elsewhere and is only now on its way here has lost nothing.
    here = events.join(claims, "file_key", join_type="inner").filter(
        pc.field("claimed_at") <= pc.field("event_at")
    )
    names = here["target_table"].unique().to_pylist()
    return sorted(target_key(name, owners[name].target.connection) for name in names)


def _opens(lake: Lake, table: str) -> bool:
    try:
        with lake.published(table).latest() as found:
            return found is not None
    except DlsError:
        return False
