"""Checks that a user's SQL is one SELECT over tables. The engine's own sandbox stands behind this."""

import re

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import TokenType

from dls_core.errors import InvalidInput

_ROW_MAKERS = (exp.GenerateSeries, exp.Unnest, exp.Explode)
_ROW_MAKER_NAMES = {"range", "generate_series", "unnest", "json_each", "json_tree"}
_FLAG = re.compile(r"\s*(?:set\s+)?([\w.]+)\s*(?:=|\sto\s)\s*(['\"]?)([\w/+.: -]+?)\2\s*;?\s*", re.IGNORECASE)


def parse_select(sql: str, dialect: str) -> exp.Query:
    query = parse_query(sql, dialect)
    for source in query.find_all(exp.Table, exp.Lateral):
        _check_source(source.this)
    return query


def parse_query(sql: str, dialect: str) -> exp.Query:
    """Parses SQL that must be exactly one SELECT, without checking what it reads from."""
    try:
        statements = [each for each in sqlglot.parse(sql, read=dialect) if not _is_blank(each)]
    except ParseError as error:
        place = error.errors[0] if error.errors else {}
        near = f" at line {place['line']}, near {place['highlight']!r}" if place.get("line") else ""
        raise InvalidInput(f"The SQL cannot be read{near}. It must be one SELECT.") from None
    except (SqlglotError, RecursionError):
        raise InvalidInput(
            "The SQL cannot be read. Look for a quote or a bracket that is not closed."
        ) from None
    query = statements[0] if len(statements) == 1 else None
    if not isinstance(query, exp.Query) or query.find(exp.DML, exp.DDL, exp.Into, exp.Command, exp.Lock):
        raise InvalidInput(
            "The SQL must be one SELECT. It cannot write, or change a setting except by flags."
        )
    return query


def bare_statement(sql: str, dialect: str) -> str:
    """The SQL without a closing semicolon or comment, so that it can be a subquery."""
    last = [
        token for token in sqlglot.tokenize(sql, read=dialect) if token.token_type is not TokenType.SEMICOLON
    ][-1]
    return sql[: last.end + 1]


def table_names(query: exp.Query) -> set[str]:
    """Every name that is read from, which includes those of the query's own WITH clauses."""
    return {table.name for table in query.find_all(exp.Table) if isinstance(table.this, exp.Identifier)}


def parse_flag(flag: str, allowed: frozenset[str]) -> tuple[str, str]:
    found = _FLAG.fullmatch(flag)
    if found is None:
        raise InvalidInput(f"The flag {flag!r} cannot be read. Write one setting, as SET name = value.")
    spelled = {name.lower(): name for name in allowed}
    if found[1].lower() not in spelled:
        raise InvalidInput(f"The flag {found[1]} is not allowed. Choose from {', '.join(sorted(allowed))}.")
    return spelled[found[1].lower()], found[3]


def _is_blank(statement: exp.Expr | None) -> bool:
    return statement is None or isinstance(statement, exp.Semicolon)


def _check_source(source: exp.Expr | None) -> None:
    source = source.expression if isinstance(source, exp.Dot) else source
    if not isinstance(source, exp.Func) or isinstance(source, _ROW_MAKERS):
        return
    name = (source.name if isinstance(source, exp.Anonymous) else source.sql_name()).lower()
    if name not in _ROW_MAKER_NAMES:
        raise InvalidInput(
            f"The SQL calls {name}, but it may read only tables: no files, addresses or settings. "
            "Select from a table by its name."
        )
