"""A DuckDB connection that reaches only the tables given to it, and errors that quote no data."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from dls_core.errors import InvalidInput
from dls_core.lake.sql import literal, quoted
from dls_core.quality.engines.engine import NOT_CONVERTED, TOO_LARGE, QueryFailed, failed_on_contents

FLAGS = frozenset(
    {
        "default_collation",
        "default_null_order",
        "default_order",
        "ieee_floating_point_ops",
        "integer_division",
        "preserve_insertion_order",
        "threads",
        "timezone",
    }
)
_CLOSED: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
}
_CAUSES: dict[type[Exception], str] = {
    duckdb.ConversionException: f"{NOT_CONVERTED} In SQL, try_cast gives null for such values.",
    duckdb.OutOfRangeException: TOO_LARGE,
    duckdb.PermissionException: "The SQL may read only tables: no files, addresses or settings.",
    duckdb.IOException: "A file of the table cannot be read. Check that it is there and whole.",
}


@dataclass(frozen=True)
class ParquetViews:
    # The SELECT that reads each table, by its name.
    readings: Mapping[str, str]
    paths: Sequence[str]


@dataclass(frozen=True)
class ArrowStream:
    """An Arrow stream that restarts for each scan, since a query may read a table twice."""

    schema: pa.Schema
    batches: Callable[[], Iterator[pa.RecordBatch]]

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches()).__arrow_c_stream__()


def connect(
    settings: Mapping[str, str] | None = None, files: Sequence[str] = (), spill_folder: str = ""
) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={**_CLOSED, "temp_directory": spill_folder})
    for name, value in (settings or {}).items():
        if name == "threads" and not (value.isdecimal() and 1 <= int(value) <= 1024):
            raise InvalidInput("The flag threads takes a whole number from 1 to 1024.")
        try:
            bounded = min(int(value), os.cpu_count() or 1) if name == "threads" else value
            db.execute(f"set {name} = {literal(bounded)}")
        except duckdb.Error:
            raise InvalidInput(f"The setting {name} cannot be {value!r}. Correct the flag.") from None
    db.execute(
        f"""set enable_progress_bar = false; set allowed_paths = [{", ".join(map(literal, files))}];
            set enable_external_access = false; set lock_configuration = true"""
    )
    return db


def attach(db: duckdb.DuckDBPyConnection, views: ParquetViews, streams: Mapping[str, ArrowStream]) -> None:
    for name, reading in views.readings.items():
        db.execute(f"create view {quoted(name)} as {reading}")
    for name, stream in streams.items():
        db.register(name, stream)


@contextmanager
def planning() -> Iterator[None]:
    """Reports DuckDB's planning errors in full: before a row is read, they cannot quote data."""
    try:
        yield
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
        cause = re.sub(r"^\w+ Error: ", "", " ".join(str(error).partition("\n\n")[0].split()))
        raise QueryFailed(f"The query is wrong: {cause[:300]}") from None


@contextmanager
def running(memory_setting: str) -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise out_of_memory(memory_setting) from None
    except (duckdb.Error, OSError) as error:
        kind = type(error).__name__.removesuffix("Exception")
        cause = _CAUSES.get(type(error))
        raise (QueryFailed(cause) if cause else failed_on_contents(kind)) from None


def out_of_memory(setting: str) -> QueryFailed:
    return QueryFailed(
        f"The query needs more memory than {setting} allows. Narrow it, or raise that setting."
    )
