"""The protocol of a query engine, and its errors. Built-in queries arrive as sqlglot trees."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Protocol

import pyarrow as pa
from sqlglot import exp

from dls_core.errors import PermanentError
from dls_core.quality.measuring.columns import Column
from dls_core.quality.queries.scopes import Scope

NOT_CONVERTED = "A value cannot be converted to the type that the query needs."
TOO_LARGE = "A number is too large for its type, or outside a function's range."


class QueryFailed(PermanentError):
    """The engine refused a query or could not finish it. The message quotes no value from a table."""


def failed_on_contents(kind: str) -> QueryFailed:
    return QueryFailed(
        f"The query failed on the table's contents ({kind}). The engine's message could quote them, "
        "so it is left out. Check the query's functions, and that the table's files are whole."
    )


def out_of_time(seconds: float) -> QueryFailed:
    return QueryFailed(
        f"The SQL ran longer than {seconds:g} s and was stopped. Narrow it, or raise quality.sql_seconds."
    )


class Engine(Protocol):
    """Runs queries, with `tz` as the session's time zone. Raises `Unavailable` if it does not answer."""

    @property
    def dialect(self) -> str:
        """The engine's SQL dialect, as sqlglot names it."""

    def table_names(self) -> list[str]: ...

    def columns(self, table: str) -> tuple[Column, ...]:
        """A table's columns. Raises `NotFound`."""

    def relation(self, table: str) -> exp.Table:
        """The table's name in SQL, with its schema where it has one."""

    def written(self, query: exp.Select, table: str) -> str:
        """The text that `select` runs. Raises `InvalidInput` for what the engine cannot express."""

    def select(self, query: exp.Select, table: str, scope: Scope, tz: tzinfo) -> pa.Table:
        """Runs a built-in query on one table. Its WHERE holds the scope, which is passed to skip files."""

    def custom(self, sql: str, flags: Sequence[str], tz: tzinfo, limit: int) -> pa.Table:
        """The first rows of a user's SELECT, run read-only and within the limits on time and memory."""

    def size(self, table: str, scope: Scope) -> int:
        """The bytes of the files that can hold rows of the scope."""

    def changed_at(self, table: str) -> datetime | None:
        """When rows were last written. None for a table that is being written now."""

    def close(self) -> None: ...
