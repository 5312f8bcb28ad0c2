"""Quoting for SQL that takes no bound values: names, deltalake's predicates, and shared fragments.

A DuckDB query binds its values by name: `db.execute("... where day = $day", {"day": day})`.
"""

from collections.abc import Iterable


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def one_of(column: str, values: Iterable[object]) -> str:
    listed = ", ".join(sorted({literal(value) for value in values}))
    return f"{quoted(column)} in ({listed})" if listed else "false"
