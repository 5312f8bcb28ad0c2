"""What the publisher needs from the place that holds a target's tables."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from dls_core.publishing.staging.table_shape import TableShape


@dataclass(frozen=True)
class TableChange:
    # None for a new table.
    before: TableShape | None
    after: TableShape
    # The new rows, in the schema of `after`. Can be called again.
    rows: Callable[[], Iterator[pa.Table]]
    # The files that those rows come from.
    added_files: frozenset[str]
    removes_all: bool = False
    removed_files: frozenset[str] = frozenset()
    # `_file_key` and `_row_id` of single rows that give way to newer ones.
    removed_rows: pa.Table | None = None
    # With `removes_all`: the table is made anew, as if it had never existed, and `rows` is not copied first.
    rebuilds: bool = False

    @property
    def converts(self) -> bool:
        """Whether a column that the table has changes its type."""
        types = {column.name: column.type for column in self.after.columns}
        return any(
            types.get(column.name) != column.type for column in (self.before.columns if self.before else ())
        )

    @property
    def thinned_files(self) -> frozenset[str]:
        """The files that lose single rows."""
        return frozenset(self.removed_rows[0].unique().to_pylist() if self.removed_rows else ())


class TargetTables(Protocol):
    """One target: its table and that table's child tables. Faults of the store raise `Unavailable`."""

    name: str
    # Its name among all targets, for claims and locks.
    key: str
    # The longest name of a table or column.
    name_bytes: int
    reserved_columns: Collection[str]
    # Whether all of its tables change in one commit.
    is_atomic: bool

    def url(self, table: str) -> str: ...

    def table_called(self, name: str) -> str:
        """A table's own name, from one that a person typed. Call `shapes` first."""

    def shapes(self) -> dict[str, TableShape]:
        """The tables that exist, by level."""

    def read(
        self,
        shape: TableShape,
        columns: Sequence[str] | None = None,
        file_keys: Collection[str] | None = None,
        like: pa.Table | None = None,
    ) -> Iterator[pa.Table]:
        """A bounded number of rows at a time, in no order.

        A target with indexes leaves out the rows that equal no row of `like` in that table's columns.
        """

    def prepare(self, changes: Sequence[TableChange]) -> Callable[[], None]:
        """Checks every change and writes nothing. The function that it returns writes them, in order."""

    def destroy_history(self) -> None:
        """Removes from storage every value that is not in the current rows. Needs the target's lock."""
