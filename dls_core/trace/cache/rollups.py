"""Each day's rows, counted by what they have in common. Totals then read thousands of rows, not a million."""

from dataclasses import dataclass

from dls_core.trace.statuses import Status
from dls_core.trace.window import Window

_DAY = 86_400_000_000


@dataclass(frozen=True)
class Rollup:
    table: str
    source: str
    # A group holds one UTC day, and has the latest time of its rows.
    time: str
    alike: str
    # By name, what one row adds to its group.
    sums: dict[str, str]

    @property
    def shares(self) -> str:
        """The sums of a single row."""
        return ", ".join(f"{share} as {name}" for name, share in self.sums.items())

    def counting(self, where: str) -> str:
        sums = ", ".join(f"sum({share}) as {name}" for name, share in self.sums.items())
        return f"""
            select day, {self.alike}, max({self.time}) as {self.time}, {sums} from {self.source} where {where}
            group by day, epoch_us({self.time}) // {_DAY}, {self.alike}"""

    def of(self, window: Window) -> str:
        """To select from in place of `source`, with a condition that has the window's `$start` and `$end`.

        The first and the last day may be partly in the window, so they come as single rows.
        """
        days, columns = window.days(), f"{self.alike}, {self.time}"
        single = f"select {columns}, {self.shares} from {self.source}"
        if len(days) < 3:
            return f"({single})"
        first, last = (f"'{day} 00:00+00'::timestamptz" for day in (days[1], days[-1]))
        return f"""(
            select {columns}, {", ".join(self.sums)} from {self.table}
                where {self.time} >= {first} and {self.time} < {last}
            union all {single} where {self.time} < {first}
            union all {single} where {self.time} >= {last})"""


FILE_ROLLUP = Rollup(
    table="file_rollup",
    source="files",
    time="detected_at",
    alike="system, sourcefile, source, file_type, reached, furthest",
    sums={"files": "1"},
)
OPERATION_ROLLUP = Rollup(
    table="operation_rollup",
    source="operations",
    time="started_at",
    alike="system, sourcefile, source, source_level, searchable, outcome, cause",
    sums={"operations": "1", "rows_published": f"if(outcome = '{Status.PUBLISHED}', rows_inserted, 0)"},
)
