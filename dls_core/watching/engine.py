"""A DuckDB for one question, which leaves the other cores to the files."""

import duckdb


def small_engine() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "temp_directory": "", "autoinstall_known_extensions": False})
