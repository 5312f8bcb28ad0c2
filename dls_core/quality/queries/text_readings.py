"""SQL that reads numbers and times from text, and gives null for other text.

A cast alone is no test: it takes `1_000` for a number and `epoch` for a date.
"""

from sqlglot import exp

from dls_core.quality.columns import Column
from dls_core.quality.queries.fragments import as_text, fragment, matches
from dls_core.quality.queries.named_formats import DAY_OR_SECOND, MINUTE
from dls_core.quality.queries.typed_values import NUMBER

_EXACT_NUMBER = "[+-]?([0-9]{1,24}([.][0-9]{0,10}0*)?|[.][0-9]{1,10}0*)"
_FROM_COMPACT = "substring($x, 1, 4) || '-' || substring($x, 5, 2) || '-' || substring($x, 7, 2)"


def filled(column: Column) -> exp.Expr:
    """The text without spaces around it, or null when nothing is left."""
    return fragment("nullif($x, '')", x=_trimmed(column))


def exact_number(column: Column) -> exp.Expr:
    return _read(column, _EXACT_NUMBER, "decimal(38, 10)")


def any_number(column: Column) -> exp.Expr:
    return _read(column, NUMBER, "double")


def moment(column: Column) -> exp.Expr:
    """Without an offset, a time is in the zone of the engine's session."""
    text = _trimmed(column)
    return fragment(
        f"case when $iso then try_cast($x as timestamptz) "
        "when $minute then try_cast(substring($x, 1, 16) || ':00' || substring($x, 17) as timestamptz) "
        f"when $compact then try_cast({_FROM_COMPACT} as timestamptz) end",
        x=text,
        iso=matches(text, DAY_OR_SECOND),
        minute=matches(text, MINUTE),
        compact=matches(text, "[12][0-9]{7}"),
    )


def _read(column: Column, pattern: str, sql_type: str) -> exp.Expr:
    text = _trimmed(column)
    return fragment(
        f"case when $fits then try_cast($x as {sql_type}) end", x=text, fits=matches(text, pattern)
    )


def _trimmed(column: Column) -> exp.Expr:
    return fragment("trim($x)", x=as_text(column))
