"""What a target table looks like: its level, and which field each column holds."""

from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

FILE_KEY = "_file_key"
ROW_ID = "_row_id"
PARENT_ID = "_parent_id"
SYSTEM_COLUMNS = (FILE_KEY, ROW_ID, PARENT_ID)


class FieldId(NamedTuple):
    level: str
    name: str


@dataclass(frozen=True)
class Column:
    name: str
    field: FieldId
    type: pa.DataType


@dataclass(frozen=True)
class TableShape:
    name: str
    level: str
    # The level of the table that `_parent_id` points into.
    parent_level: str | None
    columns: tuple[Column, ...]

    @property
    def system_columns(self) -> tuple[str, ...]:
        return SYSTEM_COLUMNS if self.parent_level else (FILE_KEY, ROW_ID)

    @property
    def schema(self) -> pa.Schema:
        data = [(column.name, column.type) for column in self.columns]
        return pa.schema([*data, *((name, pa.string()) for name in self.system_columns)])

    def column_called(self, name: str) -> Column | None:
        """By the name that a person typed: the column's own, in any letter case."""
        exact = [column for column in self.columns if column.name == name]
        loose = [column for column in self.columns if column.name.lower() == name.lower()]
        return next(iter(exact or loose), None)
