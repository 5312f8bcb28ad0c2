"""The interface between the publisher and a kind of target."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from dls_core.config.validation_errors import FieldError
from dls_core.lake.lake import Lake
from dls_core.publishing.staging.native_types import conformed
from dls_core.publishing.staging.table_shape import FILE_KEY, ROW_ID, TableShape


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
    # `_file_key` and `_row_id` of individual rows that newer ones replace.
    removed_rows: pa.Table | None = None
    # With `removes_all`: the table is recreated from scratch, and `rows` is not buffered first.
    rebuilds: bool = False
    # Whether `rows` casts values to another type, and so can fail.
    casts: bool = True

    @property
    def converts(self) -> bool:
        """Whether an existing column changes its type."""
        types = {column.name: column.type for column in self.after.columns}
        return any(
            types.get(column.name) != column.type for column in (self.before.columns if self.before else ())
        )

    @property
    def thinned_files(self) -> frozenset[str]:
        """The keys of the files that lose individual rows."""
        return frozenset(self.removed_rows[0].unique().to_pylist() if self.removed_rows else ())


class TargetTables(Protocol):
    """One target: a table and its child tables. Transient storage errors raise `Unavailable`."""

    name: str
    # Its unique name among all targets, for claims and locks.
    key: str
    # The maximum length of a table or column name, in bytes.
    name_bytes: int
    reserved_columns: Collection[str]
    # Whether all of its tables change in one commit.
    is_atomic: bool

    def url(self, table: str) -> str: ...

    def table_called(self, name: str) -> str:
        """Resolves a name that a user typed to the table's actual name. Call `shapes` first."""

    def shapes(self) -> dict[str, TableShape]:
        """Returns the shapes of the tables that exist, by level."""

    def read(
        self,
        shape: TableShape,
        columns: Sequence[str] | None = None,
        file_keys: Collection[str] | None = None,
        like: pa.Table | None = None,
    ) -> Iterator[pa.Table]:
        """Yields a table's rows in bounded batches, in no particular order.

        A target may leave out the rows that equal no row of `like` in that table's columns.
        """

    def prepare(self, changes: Sequence[TableChange]) -> Callable[[], None]:
        """Validates the changes without writing, and returns a function that writes them in order."""

    def destroy_history(self) -> None:
        """Removes from storage every value that is not in the current rows. Needs the target's lock."""

    def drop(self, table: str) -> None:
        """Removes an empty child table, whose name a purge must destroy."""


class DatabaseTarget(TargetTables, Protocol):
    """A target on a named connection. Making one does not connect."""

    def __init__(
        self, lake: Lake, connection: str, name: str, scratch: Path, keys: Sequence[str] = ()
    ) -> None: ...

    @staticmethod
    def declaration_errors(connection: str, table: str) -> Iterator[FieldError]:
        """What is wrong with a source file's `target`, as far as that shows without connecting."""

    @staticmethod
    def table_names(lake: Lake, connection: str, target: str) -> list[str]:
        """All tables on the connection, for System Health. `target` is only for an error's message."""


def surviving_rows(target: TargetTables, change: TableChange) -> Iterator[pa.Table]:
    """Yields the existing rows that a change keeps, in the new schema."""
    if change.before and not change.removes_all:
        yield from kept_of(target.read(change.before), change)


def kept_of(chunks: Iterable[pa.Table], change: TableChange) -> Iterator[pa.Table]:
    """Yields those of some existing rows that a change keeps, in the new schema."""
    removed_files = pa.array(change.removed_files, pa.string())
    for chunk in chunks:
        chunk = without(chunk, FILE_KEY, removed_files)
        if change.removed_rows:
            chunk = without(chunk, ROW_ID, change.removed_rows[ROW_ID])
        yield conformed(chunk, change.after.schema)


def without(rows: pa.Table, column: str, values: pa.Array | pa.ChunkedArray) -> pa.Table:
    if not len(values):
        return rows
    import polars as pl  # slow to import, and twice as fast as Arrow at a large set of texts

    is_listed = pl.Series(rows[column]).is_in(pl.Series(values).implode(), nulls_equal=True)
    return rows.filter((~is_listed).to_arrow())
