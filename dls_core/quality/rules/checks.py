"""Validates a rule against a table's columns and types."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

import duckdb

from dls_core.errors import InvalidInput
from dls_core.lake.sql import literal
from dls_core.quality.engines import server_allow_lists
from dls_core.quality.engines.duckdb_sandbox import FLAGS, connect
from dls_core.quality.engines.server_guard import guarded_select
from dls_core.quality.engines.server_sql import qualified
from dls_core.quality.measuring.columns import Column
from dls_core.quality.queries.fragments import whole
from dls_core.quality.queries.metrics import VALIDITY_METRICS, formula_of, rule_columns
from dls_core.quality.queries.regex_dialects import for_java, for_postgres
from dls_core.quality.queries.select_guard import parse_flag, parse_select
from dls_core.quality.rules.rule import Metric, Rule

_ANY_TIME = datetime(2026, 1, 1, tzinfo=UTC)


def check_rule(rule: Rule, columns: Sequence[Column], dialect: str = "duckdb") -> list[str]:
    """A rule's validation errors for a table, or none if it can be measured. Reads no rows."""
    problems = []
    checks = (_check_sql, _check_flags) if rule.metric is Metric.SQL else (_check_metric, _check_regex)
    for check in checks:
        try:
            check(rule, columns, dialect)
        except InvalidInput as error:
            problems.append(str(error))
    return problems


@lru_cache(maxsize=256)
def regex_fault(pattern: str) -> str | None:
    try:
        with connect() as db:
            db.execute(f"select regexp_full_match('', {literal(pattern)})").fetchall()
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0].removeprefix("Invalid Input Error: ")
        return f"The regex is wrong: {cause}. It is RE2, which has no lookaround or backreferences."
    return None


def _check_metric(rule: Rule, columns: Sequence[Column], dialect: str) -> None:
    own = rule_columns(rule, columns)
    if own and rule.metric is not Metric.GROUP_COUNT:
        formula_of(rule, own, _ANY_TIME, UTC)
    if rule.metric not in VALIDITY_METRICS and (rule.values or rule.regex or rule.between or rule.format):
        raise InvalidInput(f"values, regex, between and format belong to invalid_count, not {rule.metric}.")


def _check_regex(rule: Rule, columns: Sequence[Column], dialect: str) -> None:
    if rule.regex is not None and (fault := regex_fault(rule.regex)):
        raise InvalidInput(fault)
    if rule.regex is not None and dialect != "duckdb":
        (for_postgres if dialect == "postgres" else for_java)(whole(rule.regex))


def _check_sql(rule: Rule, columns: Sequence[Column], dialect: str) -> None:
    from dls_core.quality.queries.sql_templates import render_sql

    if not rule.sql:
        raise InvalidInput("A SQL rule needs its sql.")
    check = parse_select if dialect == "duckdb" else guarded_select
    for sql in (rule.sql, rule.expected_sql, rule.problem_rows_sql):
        if sql:
            check(render_sql(sql, rule.params, _ANY_TIME, UTC, qualified(["table"]), dialect), dialect)


def _check_flags(rule: Rule, columns: Sequence[Column], dialect: str) -> None:
    for flag in rule.flags:
        parse_flag(flag, server_allow_lists.FLAGS.get(dialect, FLAGS))
