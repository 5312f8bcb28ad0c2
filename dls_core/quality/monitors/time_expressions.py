"""Time expressions such as `$[yyyymmdd-1]`: the scheduled time, shifted and formatted."""

import calendar
import re
from datetime import UTC, datetime, timedelta, tzinfo
from fractions import Fraction

from dls_core.errors import InvalidInput

# It starts with a letter, which leaves JSON paths such as `$[0]` alone.
EXPRESSION = re.compile(r"\$\[\s*([A-Za-z][^\[\]]*)(\]?)")

_TOKENS = {"yyyy": "year", "mm": "month", "dd": "day", "hh24": "hour", "mi": "minute", "ss": "second"}
_TOKEN = "|".join(_TOKENS)
_FORMAT = rf"(?:{_TOKEN})(?:[-/:._ T]*(?:{_TOKEN}))*"
_TERM = r"[+-]\s*\d{1,9}(?:\.\d{1,9})?(?:\s*[*/]\s*\d{1,9}(?:\.\d{1,9})?){0,5}"
_WHOLE = re.compile(
    rf"(?:(?P<plain>{_FORMAT})|add_months\s*\(\s*(?P<monthly>{_FORMAT})\s*,\s*(?P<months>[+-]?\s*\d{{1,6}})"
    rf"(?:\s*\*\s*(?P<times>\d{{1,6}}))?\s*\))\s*(?P<offset>(?:{_TERM}\s*)*)",
    re.IGNORECASE | re.ASCII,
)


def expand(text: str, at: datetime, tz: tzinfo) -> str:
    """The text with each `$[…]` replaced by its value. An `at` without a zone is in `tz`."""
    local = in_zone(at, tz)
    return EXPRESSION.sub(lambda found: _value(found, local), text)


def in_zone(instant: datetime, tz: tzinfo) -> datetime:
    return instant.astimezone(tz) if instant.tzinfo else instant.replace(tzinfo=tz)


def _value(found: re.Match[str], local: datetime) -> str:
    parts = _WHOLE.fullmatch(found[1]) if found[2] else None
    if parts is None:
        raise InvalidInput(
            f"{found[0][:60]} is not a time expression. Write the tokens yyyy, mm, dd, hh24, mi and ss, "
            "then an offset in days, as in $[yyyymmdd-1], $[hh24-1/24] or $[add_months(yyyymm,-1)]."
        )
    try:
        if parts["months"]:
            local = _add_months(local, int("".join(parts["months"].split())) * int(parts["times"] or 1))
        for term in re.findall(_TERM, parts["offset"]):
            local = _shifted(local, _days(term))
    except (ZeroDivisionError, OverflowError, ValueError):
        raise InvalidInput(f"The offset in {found[0]} divides by zero or leaves the calendar.") from None

    def digits(token: re.Match[str]) -> str:
        part = _TOKENS[token[0].lower()]
        return str(getattr(local, part)).zfill(4 if part == "year" else 2)

    return re.sub(_TOKEN, digits, parts["plain"] or parts["monthly"], flags=re.IGNORECASE)


def _days(term: str) -> Fraction:
    first, *rest = re.split(r"(?=[*/])", "".join(term.split()))
    days = Fraction(first)
    for factor in rest:
        days = days * Fraction(factor[1:]) if factor[0] == "*" else days / Fraction(factor[1:])
    return days


def _shifted(local: datetime, days: Fraction) -> datetime:
    """Shifts a time: whole days by the calendar, and fractions of a day by elapsed time."""
    if days.denominator == 1:
        return local + timedelta(days=int(days))
    return (local.astimezone(UTC) + timedelta(seconds=round(days * 86_400))).astimezone(local.tzinfo)


def _add_months(local: datetime, months: int) -> datetime:
    year, month = divmod(local.year * 12 + local.month - 1 + months, 12)
    return local.replace(year, month + 1, min(local.day, calendar.monthrange(year, month + 1)[1]))
