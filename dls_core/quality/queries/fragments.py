"""Pieces of a rule's SQL, as sqlglot trees that can be written in any engine's dialect."""

from datetime import date, datetime
from decimal import Decimal
from functools import cache

import sqlglot
from sqlglot import exp

from dls_core.quality.measuring.columns import FLOATS, Column, ColumnKind
from dls_core.quality.queries.scopes import Scope, Selection
from dls_core.quality.queries.typed_values import Value


def fragment(template: str, **parts: exp.Expr | Value) -> exp.Expr:
    """Builds an expression from DuckDB SQL. Each `$name` becomes a tree, so no text is ever spliced in."""

    def filled(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Placeholder):
            return node
        part = parts[node.name]
        if not isinstance(part, exp.Expr):
            return constant(part)
        return exp.paren(part) if isinstance(part, exp.Binary | exp.Predicate | exp.Not) else part.copy()

    return _parsed(template).transform(filled)


def reference(column: Column) -> exp.Expr:
    return exp.column(column.name, quoted=True)


def as_text(column: Column) -> exp.Expr:
    return fragment("cast($x as text)", x=reference(column))


def constant(value: Value, kind: ColumnKind | None = None) -> exp.Expr:
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, Decimal):
        if kind in FLOATS:
            # The nearest float to 0.1 is not 0.1, nor the nearest double.
            return fragment(f"cast($x as {kind})", x=str(value))
        return exp.Literal.number(f"{value:f}")
    if isinstance(value, datetime):
        return fragment(f"cast($x as {'timestamptz' if value.tzinfo else 'timestamp'})", x=str(value))
    if isinstance(value, date):
        return fragment("cast($x as date)", x=str(value))
    return exp.Literal.string(value)


def matches(text: exp.Expr, pattern: str) -> exp.Expr:
    """A condition that the whole text matches the regex."""
    return exp.RegexpLike(this=text.copy(), expression=constant(whole(pattern)))


def whole(pattern: str) -> str:
    return f"^(?:{pattern})$"


def count_where(condition: exp.Expr) -> exp.Expr:
    return fragment("count(case when $condition then 1 end)", condition=condition)


def rows_in(table: str, scope: Scope) -> exp.Select:
    """A query over the scope's rows, without a select list yet."""
    query = exp.Select().from_(exp.Table(this=exp.to_identifier(table, quoted=True)))
    return query.where(*map(selected, scope.selections))


def selected(selection: Selection) -> exp.Expr:
    column, kind = reference(selection.column), selection.column.kind
    if selection.span:
        return fragment(
            "$x >= $start and $x < $end", x=column, start=selection.span[0], end=selection.span[1]
        )
    listed = exp.In(this=column, expressions=[constant(value, kind) for value in selection.values])
    starts = (fragment("$x like $start", x=column, start=f"{prefix}%") for prefix in selection.prefixes)
    return exp.or_(listed, *starts)


@cache
def _parsed(template: str) -> exp.Expr:
    return sqlglot.parse_one(template, read="duckdb")
