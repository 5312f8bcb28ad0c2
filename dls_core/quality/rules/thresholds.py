"""Conditions and thresholds as people write them, in exact arithmetic."""

import operator
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from dls_core.errors import InvalidInput
from dls_core.quality.measuring.measurement import Number

_NUMBER = r"([+-]?(?:\d{1,60}(?:\.\d{0,60})?|\.\d{1,60})(?:[eE][+-]?\d{1,2})?)\s*%?"
_SIGNS = {
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
}
_ALIASES = {"": "=", "==": "=", "<>": "!=", "≠": "!=", "≥": ">=", "≤": "<="}


@dataclass(frozen=True)
class Expectation:
    sign: str
    limit: Fraction

    def holds(self, value: Fraction) -> bool:
        return bool(_SIGNS[self.sign](value, self.limit))

    def overlaps(self, other: "Expectation") -> bool:
        low, high = sorted([self.limit, other.limit])
        return any(
            self.holds(at) and other.holds(at) for at in (low - 1, low, (low + high) / 2, high, high + 1)
        )

    def __str__(self) -> str:
        return f"{self.sign} {shown(self.limit, 60)}"


@lru_cache(maxsize=1024)
def parse_condition(text: str) -> Expectation:
    match = re.fullmatch(rf"([<>=!≠≥≤]*)\s*{_NUMBER}", text.strip())
    sign = _ALIASES.get(match[1], match[1]) if match else None
    if not match or sign not in _SIGNS:
        raise InvalidInput(
            'write >, >=, =, !=, < or <= and a number without commas, such as "> 0" or "<= 2.5"'
        )
    return Expectation(sign, Fraction(match[2]))


@lru_cache(maxsize=1024)
def parse_threshold(text: str) -> Fraction:
    match = re.fullmatch(_NUMBER, text.strip())
    if not match or Fraction(match[1]) < 0:
        raise InvalidInput("write a number that is 0 or more, without commas, such as 10 or 2.5")
    return Fraction(match[1])


def exact(number: Number) -> Fraction:
    """A number as an exact fraction. A float counts as the decimal that it prints as, so 0.1 is a tenth."""
    return Fraction(repr(number)) if isinstance(number, float) else Fraction(number)


def shown(number: Fraction | float, places: int = 4) -> str:
    """Formats a number to `places` decimals, or to four significant digits if it is too small for that."""
    rounded = round(Fraction(number) * 10**places)
    if number and abs(rounded) < 10:
        return f"{float(number):.4g}"
    if number < 100 and rounded == 100 * 10**places:  # as a percentage, it would say "all"
        return shown(number, places + 1)
    return f"{Decimal(f'{rounded}e-{places}'):,f}".rstrip("0").removesuffix(".")
