"""A DuckDB connection that reaches only the tables given to it, and errors that quote no data."""

import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import duckdb

from dls_core.errors import InvalidInput
from dls_core.lake.sql import literal
from dls_core.quality.engine import QueryFailed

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
    duckdb.ConversionException: "A value cannot be converted to the type that the query needs. "
    "In SQL, try_cast gives null for such values.",
    duckdb.OutOfRangeException: "A number is too large for its type, or outside a function's range.",
    duckdb.PermissionException: "The SQL may read only tables: no files, addresses or settings.",
    duckdb.IOException: "A file of the table cannot be read. Check that it is there and whole.",
}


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


@contextmanager
def planning() -> Iterator[None]:
    """Before a row is read, an error can quote only the query and the tables' names."""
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
        raise QueryFailed(
            f"The query needs more memory than {memory_setting} allows. Narrow it, or raise that setting."
        ) from None
    except (duckdb.Error, OSError) as error:
        kind = type(error).__name__.removesuffix("Exception")
        unquoted = (
            f"The query failed on the table's contents ({kind}). The engine's message could quote them, "
            "so it is left out. Check the query's functions, and that the table's files are whole."
        )
        raise QueryFailed(_CAUSES.get(type(error), unquoted)) from None


@contextmanager
def time_limit(db: duckdb.DuckDBPyConnection, seconds: float) -> Iterator[None]:
    done, overdue = threading.Event(), threading.Event()

    def watch() -> None:
        wait = seconds
        # Again and again, since an interrupt between two calls is lost.
        while not done.wait(wait):
            overdue.set()
            db.interrupt()
            wait = 0.05

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except QueryFailed:
        if overdue.is_set():
            raise QueryFailed(
                f"The SQL ran longer than {seconds:g} s and was stopped. "
                "Narrow it, or raise quality.sql_seconds."
            ) from None
        raise
    finally:
        done.set()
        watcher.join()
