"""Every table that can be monitored, with its latest verdicts. No table is opened for it."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from dls_core.lake.lake import Lake, cached_per_lake
from dls_core.quality.library import all_monitors, tables_with_rules
from dls_core.quality.measuring.tables import list_tables
from dls_core.quality.runs.history import TableVerdicts, latest_verdicts
from dls_core.quality.runs.run import RunKind, Verdict
from dls_core.quality.runs.run_index import is_one_of, run_index
from dls_core.trace.unresolved import open_blocks

_ORDER = (Verdict.RED, Verdict.ERROR, Verdict.ORANGE, Verdict.NO_BASELINE, Verdict.PASS, None)


@dataclass(frozen=True)
class TableSummary:
    name: str
    connection: str | None
    # False for a table that only a source file, a rule, a monitor or an assertion names.
    is_listed: bool
    monitors: int
    verdicts: Counter[Verdict]
    blocked: bool
    ran_at: datetime | None
    # None is "not checked".
    verdict: Verdict | None

    def matches(self, search: str) -> bool:
        text = f"{self.connection or ''} {self.name}".casefold()
        return all(word in text for word in search.casefold().split())


def table_summaries(lake: Lake) -> list[TableSummary]:
    """A summary of every table's verdicts, the worst first."""
    listed = {(table.name, table.connection) for table in list_tables(lake)}
    monitors = Counter((monitor.table, monitor.connection) for monitor in all_monitors(lake))
    expected = {(sourcefile.table, sourcefile.target.connection) for sourcefile in lake.sourcefiles()}
    asserted = run_index(lake, is_one_of("kind", [RunKind.ASSERTION]))
    expected |= {(name, None) for name in asserted["table_name"].unique().to_pylist()}
    latest = current_verdicts(lake)
    summaries = []
    for key in {*listed, *monitors, *expected, *tables_with_rules(lake)}:
        last = latest.get(key)
        verdicts = Counter(last.verdicts.values() if last else ())
        state = (bool(last.blocks), last.ran_at, last.verdict) if last else (False, None, None)
        summaries.append(TableSummary(*key, key in listed, monitors[key], verdicts, *state))
    return sorted(
        summaries,
        key=lambda one: (_ORDER.index(one.verdict), not one.monitors, one.connection or "", one.name),
    )


def current_verdicts(lake: Lake) -> dict[tuple[str, str | None], TableVerdicts]:
    """`latest_verdicts`, cached until a run is stored, or the catalog or the open blocks change."""
    blocks = tuple(block.run_id for block in open_blocks(lake))
    return _verdicts(lake, blocks, lake.quality_results.version(), lake.catalog.table.version())


@cached_per_lake(maxsize=2)
def _verdicts(
    lake: Lake, blocks: tuple[str, ...], *_versions: int
) -> dict[tuple[str, str | None], TableVerdicts]:
    return latest_verdicts(lake, blocks)
