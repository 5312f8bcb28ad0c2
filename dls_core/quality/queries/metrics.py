"""Each built-in metric as SQL aggregates, and the arithmetic that combines them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from decimal import Context, Decimal
from typing import Any

from sqlglot import exp

from dls_core.errors import InvalidInput
from dls_core.quality.measuring.columns import NUMBERS, TIMES, Column, ColumnKind, as_delivered, find_column
from dls_core.quality.measuring.measurement import Number
from dls_core.quality.queries import text_parsing
from dls_core.quality.queries.fragments import count_where, fragment, reference
from dls_core.quality.queries.typed_values import as_number
from dls_core.quality.queries.validity import is_invalid
from dls_core.quality.rules.rule import Metric, Rule
from dls_core.wording import counted

NULL_METRICS = frozenset({Metric.NULL_COUNT, Metric.NULL_PERCENT})
KEY_METRICS = frozenset(
    {Metric.DISTINCT_COUNT, Metric.DISTINCT_PERCENT, Metric.DUPLICATE_COUNT, Metric.DUPLICATE_PERCENT}
)
NUMBER_METRICS = frozenset({Metric.MIN, Metric.MAX, Metric.AVG, Metric.SUM})
VALIDITY_METRICS = frozenset({Metric.INVALID_COUNT, Metric.INVALID_PERCENT, Metric.INVALID_DISTINCT_COUNT})
_PERCENTS = {Metric.NULL_PERCENT, Metric.DISTINCT_PERCENT, Metric.DUPLICATE_PERCENT, Metric.INVALID_PERCENT}
_PLAIN_NUMBERS = "numbers such as 1234.5"
_WIDE = Context(prec=60)


@dataclass(frozen=True)
class Formula:
    aggregates: tuple[exp.Expr, ...]
    # Takes the aggregates' results, in their order.
    value: Callable[..., Number | None]


def rule_columns(rule: Rule, columns: Sequence[Column]) -> list[Column]:
    """The columns that a built-in rule measures."""
    if rule.metric in (Metric.ROW_COUNT, Metric.TABLE_SIZE):
        return []
    if not rule.columns and rule.metric is not Metric.FRESHNESS:
        raise InvalidInput(f"{rule.metric} needs a column. Name it under columns.")
    if len(rule.columns) > 1 and rule.metric not in KEY_METRICS:
        raise InvalidInput(f"{rule.metric} takes one column. Write a rule for each.")
    return [as_delivered(find_column(columns, name), columns) for name in rule.columns]


def formula_of(rule: Rule, columns: Sequence[Column], at: datetime, tz: tzinfo) -> Formula:
    """The aggregates and arithmetic of a built-in rule. `columns` are the rule's own.

    That of `freshness` gives the newest time, in epoch seconds. `at` only fills in the ends of `between`.
    """
    if rule.metric is Metric.FRESHNESS:
        return _newest_time(columns[0])
    if rule.metric in NUMBER_METRICS:
        return _statistic(rule.metric, columns[0])
    counted, rows = _count(rule, columns, at, tz), fragment("count(*)")
    formula = Formula((counted,), int)
    if rule.metric in _PERCENTS:
        formula = Formula((counted, rows), lambda part, whole: 100 * part / whole if whole else None)
    if (
        rule.between
        and columns[0].is_delivered_text
        and any(as_number(end) is not None for end in rule.between)
    ):
        return _unless_written_otherwise(formula, columns[0])
    return formula


def has_key(columns: Sequence[Column]) -> exp.Expr:
    return exp.and_(*(fragment("$x is not null", x=reference(column)) for column in columns))


def plain_number(number: Number) -> Number:
    """A decimal without its trailing zeros, and as an integer when it is whole."""
    if isinstance(number, Decimal) and number.is_finite():
        return int(number) if number == int(number) else number.normalize(_WIDE)
    return number


def _count(rule: Rule, columns: Sequence[Column], at: datetime, tz: tzinfo) -> exp.Expr:
    if rule.metric is Metric.ROW_COUNT:
        return fragment("count(*)")
    first = reference(columns[0])
    if rule.metric in NULL_METRICS:
        nulls = fragment("count(*) - count($x)", x=first)
        if not columns[0].is_delivered_text:
            return nulls
        # As in a profile, NA is a null among numbers and a value among countries.
        return fragment(
            "$nulls + case when $typed then $words else 0 end",
            nulls=nulls,
            typed=text_parsing.all_look_typed(columns[0]),
            words=count_where(text_parsing.is_null_word(columns[0])),
        )
    if rule.metric in VALIDITY_METRICS:
        invalid = is_invalid(rule, columns[0], at, tz)
        if rule.metric is Metric.INVALID_DISTINCT_COUNT:
            return fragment("count(distinct case when $invalid then $x end)", invalid=invalid, x=first)
        return count_where(invalid)
    # With several columns, sqlglot leaves out the keys that hold a null, in every dialect.
    distinct = exp.Count(this=exp.Distinct(expressions=[reference(column) for column in columns]))
    if rule.metric in (Metric.DISTINCT_COUNT, Metric.DISTINCT_PERCENT):
        return distinct
    keyed = count_where(has_key(columns)) if len(columns) > 1 else fragment("count($x)", x=first)
    return fragment("$keyed - $different", keyed=keyed, different=distinct)


def _unless_written_otherwise(formula: Formula, column: Column) -> Formula:
    """Makes a range check an error if typed text, such as an amount with a currency, cannot be parsed."""
    unread = fragment(
        "case when $typed then count($filled) - count(coalesce($number, epoch($instant))) else 0 end",
        typed=text_parsing.all_look_typed(column),
        filled=text_parsing.filled(column),
        number=text_parsing.any_number(column),
        instant=text_parsing.instant(column),
    )

    def value(rows: int, *results: Any) -> Number | None:
        if rows:
            raise _unreadable(column, rows, _PLAIN_NUMBERS)
        return formula.value(*results)

    return Formula((unread, *formula.aggregates), value)


def _statistic(metric: Metric, column: Column) -> Formula:
    function = "sum" if metric is Metric.AVG else metric.value

    def aggregate(name: str, subject: exp.Expr) -> exp.Expr:
        return fragment(f"{name}($x)", x=subject)

    def value(number: Any, count: int, highest: float | None = None) -> Number | None:
        if not count:
            return 0 if metric is Metric.SUM else None
        if not math.isfinite(number) or (highest is not None and math.isnan(highest)):
            raise InvalidInput(
                f"The column {column.name} holds NaN or infinity, so it has no {metric}. "
                "A between rule finds those rows."
            )
        if metric is Metric.AVG:
            number = number / count if isinstance(number, float) else _WIDE.divide(Decimal(number), count)
        return plain_number(number)

    def value_of_text(filled: int, exact: int, numbers: int, exactly: Any, roughly: Any) -> Number | None:
        if numbers < filled:
            raise _unreadable(column, filled - numbers, _PLAIN_NUMBERS)
        return value(exactly if exact == filled else roughly, filled)

    if column.kind is ColumnKind.TEXT:
        readings = text_parsing.exact_number(column), text_parsing.any_number(column)
        counts = [aggregate("count", each) for each in (text_parsing.filled(column), *readings)]
        return Formula((*counts, *(aggregate(function, each) for each in readings)), value_of_text)
    if column.kind not in NUMBERS:
        raise InvalidInput(f"{metric} needs numbers, and the column {column.name} is of type {column.type}.")
    subject = reference(column)
    if column.kind is ColumnKind.FLOAT:
        # Through its shortest text, since widening makes 0.10000000149 of 0.1.
        subject = fragment("cast(cast($x as text) as double)", x=subject)
    # PostgreSQL's decimals can be NaN too.
    highest = [aggregate("max", subject)] if column.kind is not ColumnKind.INTEGER else []
    return Formula((aggregate(function, subject), aggregate("count", subject), *highest), value)


def _newest_time(column: Column) -> Formula:
    def seconds(newest: Number | None, unread: int = 0) -> Number | None:
        if unread:
            raise _unreadable(column, unread, "dates or times such as 2026-03-14 or 2026-03-14T08:30:00Z")
        if newest is not None and not math.isfinite(newest):
            raise InvalidInput(f"The column {column.name} holds infinity, so it has no newest time.")
        return None if newest is None else float(newest)

    if column.kind in TIMES:
        return Formula((fragment("epoch(cast(max($x) as timestamptz))", x=reference(column)),), seconds)
    if column.kind not in (ColumnKind.TEXT, ColumnKind.INTEGER):
        raise InvalidInput(f"freshness needs dates or times, and {column.name} is of type {column.type}.")
    instant = text_parsing.instant(column)
    unread = fragment("count($filled) - count($x)", filled=text_parsing.filled(column), x=instant)
    return Formula((fragment("epoch(max($x))", x=instant), unread), seconds)


def _unreadable(column: Column, rows: int, wanted: str) -> InvalidInput:
    return InvalidInput(
        f"In {counted(rows, 'row')}, the column {column.name} holds something other than "
        f"{wanted}, so the rule cannot be judged. Give the column its type in a contract, which also reads "
        "words for null, currency signs and local formats, or find the rows with a format rule."
    )
