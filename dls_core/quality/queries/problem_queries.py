"""The query for the rows that a row-level rule counts against a table."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from sqlglot import exp

from dls_core.errors import InvalidInput
from dls_core.quality.columns import Column
from dls_core.quality.queries.fragments import fragment, reference
from dls_core.quality.queries.metrics import KEY_METRICS, NULL_METRICS, VALIDITY_METRICS, has_key
from dls_core.quality.queries.validity import is_invalid
from dls_core.quality.rules import Rule

ROW_LEVEL_METRICS = NULL_METRICS | KEY_METRICS | VALIDITY_METRICS


def problem_query(
    rule: Rule, columns: Sequence[Column], rows: exp.Select, at: datetime, tz: tzinfo, limit: int
) -> exp.Select:
    """`columns` are the rule's own, and `rows` the range."""
    if rule.metric not in ROW_LEVEL_METRICS:
        raise InvalidInput(f"{rule.metric} judges no single rows, so it has no problem rows.")
    if rule.metric in NULL_METRICS:
        return rows.select("*").where(fragment("$x is null", x=reference(columns[0]))).limit(limit)
    if rule.metric in VALIDITY_METRICS:
        return rows.select("*").where(is_invalid(rule, columns[0], at, tz)).limit(limit)
    # Every row of a repeated key, side by side, since none is more wrong than the others.
    key = [reference(column) for column in dict.fromkeys(columns)]
    repeated = rows.select(*key).where(has_key(columns)).group_by(*key).having("count(*) > 1")
    subject = exp.Tuple(expressions=[part.copy() for part in key]) if len(key) > 1 else key[0]
    among = exp.In(this=subject, query=repeated.order_by(*key).limit(limit).subquery())
    return rows.select("*").where(among).order_by(*key).limit(limit)
