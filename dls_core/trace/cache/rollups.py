"""Daily rollups of the cached tables, so that totals read thousands of rows and not a million."""

from dataclasses import dataclass
from datetime import date

from dls_core.lake.sql import literal
from dls_core.trace.statuses import Status


@dataclass(frozen=True)
class Rollup:
    table: str
    source: str
    # A group has the latest time of its rows.
    time: str
    group_by: str
    # For each sum's column name, the SQL for what one row adds to it.
    sums: dict[str, str]

    @property
    def single_row_sums(self) -> str:
        """The SQL select list that gives a single row's contribution to each sum."""
        return ", ".join(f"{share} as {name}" for name, share in self.sums.items())

    def query(self, where: str) -> str:
        sums = ", ".join(f"sum({share})::bigint as {name}" for name, share in self.sums.items())
        return f"""
            select day, {self.group_by}, max({self.time}) as {self.time}, {sums}
            from {self.source} where {where} and {self.time} is not null group by day, {self.group_by}"""

    def with_days(self, days: list[date]) -> str:
        """Returns a query in which a run of days comes from the rollup, and the others as single rows."""
        columns, first, last = f"{self.group_by}, {self.time}", literal(days[0]), literal(days[-1])
        return f"""select {columns}, {", ".join(self.sums)} from {self.table}
                where day between {first} and {last}
            union all
            select {columns}, {self.single_row_sums} from {self.source} where day < {first} or day > {last}"""


FILE_ROLLUP = Rollup(
    table="file_rollup",
    source="files",
    time="detected_at",
    group_by="system, system_number, sourcefile, source, file_type, reached, furthest",
    sums={"files": "1"},
)
OPERATION_ROLLUP = Rollup(
    table="operation_rollup",
    source="operations",
    time="started_at",
    group_by="system, system_number, sourcefile, source, source_level, searchable, outcome, cause",
    sums={
        "operations": "1",
        "rows_published": f"if(outcome = {literal(Status.PUBLISHED)}, rows_inserted, 0)",
    },
)
