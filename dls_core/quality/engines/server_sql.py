"""A built-in query, written so that PostgreSQL and Spark give what DuckDB gives."""

from collections.abc import Callable, Collection, Sequence

from sqlglot import exp

from dls_core.quality.measuring.columns import Column, ColumnKind
from dls_core.quality.queries.fragments import fragment
from dls_core.quality.queries.regex_dialects import for_java, for_postgres

_LEAP_YEAR = "[0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00"
_REAL_DAY = (
    "^(?!0000)([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    f"|({_LEAP_YEAR})-02-29)(?!.*[+-](1[6-9]|[2-9]|[0-9]{{2}}:?[6-9]))"
)
_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE)


def postgres_sql(
    query: exp.Select, table: exp.Table, columns: Sequence[Column], read_as_text: Collection[str]
) -> str:
    """Writes a built-in query for PostgreSQL. Columns in `read_as_text`, such as enums, are cast to text."""
    decimals = {column.name for column in columns if column.kind is ColumnKind.DECIMAL}

    def rewritten(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Column) and node.name in read_as_text:
            return exp.cast(node, "text")
        if isinstance(node, exp.RegexpLike):
            node.set("expression", exp.Literal.string(for_postgres(node.expression.name)))
        elif isinstance(node, exp.TryCast):
            return _guarded_cast(node)
        elif isinstance(node, _ORDERINGS) and node.expression.is_string:
            node.set("this", exp.Collate(this=node.this, expression=exp.to_identifier("C", quoted=True)))
        elif isinstance(node, exp.GTE) and isinstance(node.this, exp.Column) and node.this.name in decimals:
            # A decimal can be NaN here, which sorts above every number.
            return exp.paren(fragment("$above and $x <> 'NaN'", above=node, x=node.this))
        return node

    return _rewritten(query, table, rewritten).sql("postgres", copy=False)


def spark_sql(query: exp.Select, table: exp.Table, columns: Sequence[Column]) -> str:
    integers = {column.name for column in columns if column.kind is ColumnKind.INTEGER}

    def rewritten(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.RegexpLike):
            node.set("expression", exp.Literal.string(for_java(node.expression.name)))
        elif isinstance(node, exp.Sum) and isinstance(node.this, exp.Column) and node.this.name in integers:
            # Spark adds integers in 64 bits.
            return fragment("sum(cast($x as decimal(38, 0)))", x=node.this)
        elif isinstance(node, exp.TimeToUnix):
            # unix_timestamp would drop the fraction of a second.
            return fragment("cast($x as double)", x=node.this)
        return node

    return _rewritten(query, table, rewritten).sql("spark", copy=False)


def qualified(parts: Sequence[str]) -> exp.Table:
    names = (exp.to_identifier(part, quoted=True) for part in reversed(parts))
    return exp.Table(**dict(zip(("this", "db", "catalog"), names, strict=False)))


def _rewritten(query: exp.Select, table: exp.Table, rewrite: Callable[[exp.Expr], exp.Expr]) -> exp.Select:
    """Rewrites a copy of the query from the leaves up, so that added nodes are not rewritten again."""
    query = query.copy()
    for node in reversed(list(query.dfs())):
        if isinstance(node, exp.Table):
            node.replace(table.copy())
        elif (new := rewrite(node)) is not node:
            node.replace(new)
    return query


def _guarded_cast(cast: exp.TryCast) -> exp.Expr:
    """Emulates try_cast in PostgreSQL. The text's shape is already checked, so only its range is tested."""
    plain = exp.Cast(this=cast.this.copy(), to=cast.to.copy())
    if cast.to.is_type("decimal"):
        return plain
    if cast.to.is_type("double"):
        return fragment(
            "case when abs($number) > 1.797e308 then sign($number) * cast('Infinity' as double) "
            "when abs($number) < 1e-323 then 0 else $plain end",
            number=exp.Cast(this=cast.this.copy(), to=exp.DataType.build("decimal")),
            plain=plain,
        )
    exists = exp.RegexpLike(this=exp.paren(cast.this), expression=exp.Literal.string(_REAL_DAY))
    return fragment("case when $exists then $plain end", exists=exists, plain=plain)
