"""Classifies cells, to tell names, titles and totals from data."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto

Row = Sequence[str]

_VALUE = re.compile(r"[-+(]?[$€£]?\d[\d\s.,:/+TZ-]*[%)]?|true|false", re.IGNORECASE)
_TIMESTAMP = re.compile(r"\d+[-/:]\d.*|\d\d?\.\d\d?\.\d+.*")
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d){0,2}")
_NOTHING = re.compile(r"|n/?a|n\.a\.|null|none|nil|nan|\\N|unknown|missing|[-–.?]+|#[A-Z/0]+[!?]?", re.I)


class Kind(Enum):
    # Blank, a word for null, or a formula's error.
    NOTHING = auto()
    NUMBER = auto()
    TIMESTAMP = auto()
    TEXT = auto()


def kind_of(cell: str) -> Kind:
    cell = cell.strip()
    if is_value(cell):
        return Kind.TIMESTAMP if _TIMESTAMP.fullmatch(cell) else Kind.NUMBER
    return Kind.NOTHING if _NOTHING.fullmatch(cell) else Kind.TEXT


def kinds_of(cells: Iterable[str]) -> set[Kind]:
    return set(map(kind_of, cells)) - {Kind.NOTHING}


def are_values(kinds: set[Kind]) -> bool:
    return bool(kinds) and Kind.TEXT not in kinds


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a Boolean, which names seldom do."""
    return bool(_VALUE.fullmatch(cell.strip()))


def is_word(cell: str) -> bool:
    """Whether a cell is text that cannot be an id such as `A3`."""
    return kind_of(cell) is Kind.TEXT and (" " in cell.strip() or not re.search("[0-9]", cell))


def is_period(cell: str) -> bool:
    """Whether a cell is a year, month or day, which a column may be named after."""
    return bool(_PERIOD.fullmatch(cell.strip()))


def has_value(row: Row) -> bool:
    return any(map(is_value, row))


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())
