"""Noticing that a range finds no rows only because a text column spells its dates another way."""

from datetime import tzinfo

from sqlglot import exp

from dls_core.errors import InvalidInput
from dls_core.quality.engines.engine import Engine
from dls_core.quality.queries.fragments import fragment, matches, reference, rows_in
from dls_core.quality.queries.scopes import Scope, Selection
from dls_core.quality.queries.typed_values import Period, as_period

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def refuse_other_spellings(engine: Engine, table: str, scope: Scope, tz: tzinfo) -> None:
    """Which of 03/04 is the month cannot be told, so such rows are not guessed into the range."""

    def has_rows(within: Scope, *conditions: exp.Expr) -> bool:
        query = rows_in(table, within).select(fragment("1").as_("found")).where(*conditions).limit(1)
        return bool(engine.select(query, table, within, tz).num_rows)

    for selection in scope.selections:
        if not (period := _period_of(selection)) or has_rows(Scope((selection,))):
            continue
        name, text = selection.column.name, fragment("lower(trim($x))", x=reference(selection.column))
        if has_rows(Scope(), matches(text, _pattern(period))):
            raise InvalidInput(
                f"The column {name} is text, and spells its dates in another way than the range, which so "
                f"finds no rows. Write the range in the column's spelling, such as {name}=$[dd/mm/yyyy-1], "
                "or make the column a Date in a contract."
            )


def _period_of(selection: Selection) -> Period | None:
    """Only text that is searched for a month, a day or a time has prefixes."""
    return as_period(selection.prefixes[0][:-1]) if selection.prefixes else None


def _pattern(period: Period) -> str:
    start, gap = period.start, "[-/., ]+"
    day = f"0?{start.day}" if period.parts > 2 else "[0-9]{1,2}"
    month = f"(0?{start.month}|{_MONTHS[start.month - 1]}[a-z]*)"
    spellings = [f"({day}{gap}{month}|{month}{gap}{day}){gap}({start:%Y}|{start:%y})([ t,].*)?"]
    # Another hour of the same day is no other spelling.
    if period.parts <= 3:
        spellings.append(f"{start:%Y}{gap}{month}{gap}{day}([ t].*)?")
        spellings.append(f"{start:%Y%m}{f'{start:%d}' if period.parts == 3 else ''}[ t_]?[0-9]{{2,8}}")
    return "|".join(spellings)
