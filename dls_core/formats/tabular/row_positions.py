"""Row locations for messages: "Line 3" in a text file, "Row 3 of the sheet Sales" in a workbook."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Places:
    # For each of a table's first rows, and after the last, the number of lines or rows above it.
    starts: Sequence[int]
    sheet: str | None = None

    def row(self, index: int) -> str:
        return self.span(self.starts[index], self.starts[index + 1])

    def span(self, start: int, stop: int) -> str:
        """Names a range of rows, such as "Lines 1 to 2". `start` and `stop` are as in a slice of the file."""
        noun = "Line" if self.sheet is None else "Row"
        return self.named(f"{noun}s {start + 1:,} to {stop:,}" if stop > start + 1 else f"{noun} {stop:,}")

    def last(self, rows: int = 1) -> str:
        return self.named("The last row" if rows == 1 else f"The last {rows:,} rows")

    def named(self, place: str) -> str:
        return place if self.sheet is None else f"{place} of the sheet {self.sheet}"
