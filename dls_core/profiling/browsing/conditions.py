"""The conditions of a filter builder, and the SQL that they stand for. Values are always bound."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from dls_core.errors import InvalidInput
from dls_core.lake.sql import quoted

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE | re.ASCII)


class Operator(StrEnum):
    """A filter's comparison. The values appear in URLs."""

    CONTAINS = "contains"
    LACKS = "does not contain"
    STARTS_WITH = "starts with"
    IS = "is"
    IS_NOT = "is not"
    ABOVE = "is above"
    AT_LEAST = "is at least"
    BELOW = "is below"
    AT_MOST = "is at most"
    EMPTY = "is empty"
    NOT_EMPTY = "is not empty"

    @property
    def takes_value(self) -> bool:
        return self not in (Operator.EMPTY, Operator.NOT_EMPTY)


_ON_TEXT = {
    Operator.CONTAINS: "contains({}, lower({}))",
    Operator.LACKS: "not contains({}, lower({}))",
    Operator.STARTS_WITH: "starts_with({}, lower({}))",
    Operator.IS: "{} = lower({})",
    Operator.IS_NOT: "{} <> lower({})",
}
_SIGNS = {
    Operator.IS: "=",
    Operator.IS_NOT: "is distinct from",
    Operator.ABOVE: ">",
    Operator.AT_LEAST: ">=",
    Operator.BELOW: "<",
    Operator.AT_MOST: "<=",
}


@dataclass(frozen=True)
class Column:
    name: str
    heading: str
    is_number: bool = False

    @property
    def operators(self) -> list[Operator]:
        return [
            operator
            for operator in Operator
            if not self.is_number or operator in _SIGNS or not operator.takes_value
        ]


@dataclass(frozen=True)
class FilterCondition:
    column: str
    operator: Operator
    value: str = ""

    @property
    def is_complete(self) -> bool:
        return bool(self.value.strip()) or not self.operator.takes_value


def where(conditions: Sequence[FilterCondition], columns: Sequence[Column]) -> tuple[str, dict[str, object]]:
    """A SQL predicate for all the conditions, and its bound values. Incomplete conditions are ignored."""
    by_name = {column.name: column for column in columns}
    clauses, values = ["true"], dict[str, object]()
    for number, condition in enumerate(conditions):
        column = by_name.get(condition.column)
        if column is None or condition.operator not in column.operators:
            raise InvalidInput(f"This table cannot be filtered by “{condition.column} {condition.operator}”.")
        if condition.is_complete:
            clause, bound = _clause(column, condition.operator, condition.value.strip(), f"value{number}")
            clauses.append(clause)
            values |= bound
    return " and ".join(clauses), values


def _clause(column: Column, operator: Operator, value: str, key: str) -> tuple[str, dict[str, object]]:
    name = quoted(column.name)
    text = f"lower(coalesce({name}::varchar, ''))"
    if not operator.takes_value:
        return f"{text} {'=' if operator is Operator.EMPTY else '<>'} ''", {}
    if column.is_number:
        return f"{name} {_SIGNS[operator]} ${key}", {key: _number(column, value)}
    if operator in _ON_TEXT:
        return _ON_TEXT[operator].format(text, f"${key}"), {key: value}
    if _NUMBER.fullmatch(value):
        # A range is kept as text, in which 9 would come after 10. A double is too short for long ids.
        exact = f"try_cast({name} as decimal(38, 10)) {_SIGNS[operator]} try_cast(${key} as decimal(38, 10))"
        rough = f"try_cast({name} as double) {_SIGNS[operator]} ${key}_float"
        return f"coalesce({exact}, {rough})", {key: value, f"{key}_float": float(value)}
    return f"nullif({text}, '') {_SIGNS[operator]} lower(${key})", {key: value}


def _number(column: Column, value: str) -> float:
    digits = "".join(value.removesuffix("%").split())
    if not _NUMBER.fullmatch(digits):
        raise InvalidInput(f"The filter on {column.heading} needs a number, written like 1200 or 0.5.")
    return float(digits)
