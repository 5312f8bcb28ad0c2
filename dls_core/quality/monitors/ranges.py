"""The part of a table that a monitor judges."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo
from enum import StrEnum

from dls_core.errors import InvalidInput
from dls_core.quality.monitors.time_expressions import EXPRESSION, expand

# A slash ends a condition only where another follows, so a value may be 2026/03/14.
_CONDITION = re.compile(
    r"""\s*(?:"(?P<quoted>(?:[^"]|"")+)"\s*|(?P<name>[^=/<>!"]+))="""
    r"""(?:\s*'(?P<text>(?:[^']|'')*)'\s*|(?P<value>[^=]+?))(?:/(?=[^/=]+=|\s*")|/?\s*\Z)"""
)


class RangeKind(StrEnum):
    TABLE = "table"
    DELIVERY = "delivery"
    PARTITIONS = "partitions"


@dataclass(frozen=True)
class RangeCondition:
    column: str
    value: str
    # Whether the value came from `$[…]`. Then the hour 05 is also the text 5.
    is_time: bool = False


@dataclass(frozen=True)
class Range:
    kind: RangeKind = RangeKind.TABLE
    conditions: tuple[RangeCondition, ...] = ()
    # For a delivery. None is the one being published, or else the table's newest.
    file_key: str | None = None

    def __str__(self) -> str:
        return "/".join(f"{part.column}={part.value}" for part in self.conditions) or self.kind.value


def resolve_range(expression: str | None, at: datetime, tz: tzinfo, file_key: str | None = None) -> Range:
    """Resolves a range expression for the time `at`. An empty expression means the whole table."""
    text = (expression or "").strip()
    if text.lower() in ("", RangeKind.TABLE):
        return Range()
    if text.lower() == RangeKind.DELIVERY:
        return Range(RangeKind.DELIVERY, file_key=file_key)
    return Range(RangeKind.PARTITIONS, tuple(_conditions(text, at, tz)))


def _conditions(text: str, at: datetime, tz: tzinfo) -> list[RangeCondition]:
    conditions: list[RangeCondition] = []
    position = 0
    while position < len(text):
        found = _CONDITION.match(text, position)
        column = found and (found["quoted"].replace('""', '"') if found["quoted"] else found["name"].strip())
        if not found or not column or (found["text"] is None and not found["value"].strip()):
            raise InvalidInput(
                f"The range {text!r} cannot be read. Write table, delivery, or conditions such as "
                "dt=$[yyyymmdd-1]/hour=$[hh24]."
            )
        if any(earlier.column == column for earlier in conditions):
            raise InvalidInput(f"The range {text!r} names {column} twice. Give each column one value.")
        value = _value(found)
        conditions.append(RangeCondition(column, expand(value, at, tz), bool(EXPRESSION.search(value))))
        position = found.end()
    return conditions


def _value(found: re.Match[str]) -> str:
    if found["text"] is not None:
        return found["text"].replace("''", "'")
    return re.sub(r'^"(.*)"$', r"\1", found["value"].strip())
