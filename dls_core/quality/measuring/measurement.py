"""The result of measuring a rule, before it is judged."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa

Number = int | Decimal | float


@dataclass(frozen=True)
class Measurement:
    # None when there is nothing to measure, such as the average of no rows.
    value: Number | None = None
    # For `group_count`: the rows of each value.
    groups: Mapping[str | None, int] | None = None
    # The result of the rule's `expected_sql`.
    expected: Number | None = None
    sql: str = ""
    # Why it could not be measured. It quotes no value from the table.
    error: str | None = None


@dataclass(frozen=True)
class PendingTable:
    """A table as a delivery would leave it. Both functions give rows in `schema`, at every call."""

    schema: pa.Schema
    kept_rows: Callable[[], Iterator[pa.Table]]
    new_rows: Callable[[], Iterator[pa.Table]]


@dataclass(frozen=True)
class PendingDelivery:
    file_key: str
    file_name: str
    # By table name. These stand in for the stored tables, also in custom SQL.
    tables: Mapping[str, PendingTable]
