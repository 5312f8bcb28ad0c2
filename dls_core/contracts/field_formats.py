"""A field's `format`: a decimal mark for numbers, or a pattern such as %d/%m/%Y for dates."""

from collections.abc import Iterable

from dls_core.profiling.inference.date_grammar import order_of
from dls_core.profiling.profile import DataType

NUMBERS = frozenset({DataType.INTEGER, DataType.DECIMAL})
DATES = frozenset({DataType.DATE, DataType.TIMESTAMP})
DECIMAL_MARKS = (".", ",")


def format_suits(spelling: str | None, data_type: DataType) -> bool:
    return spelling is not None and data_type in (NUMBERS if spelling in DECIMAL_MARKS else DATES)


def formats_conflict(spellings: Iterable[str]) -> bool:
    """Whether formats disagree on the date order or decimal mark. %d/%m/%Y and %d.%m.%Y agree."""
    return len({order_of(spelling) or spelling for spelling in spellings}) > 1


def format_problem(spelling: str, data_type: DataType) -> str | None:
    if spelling not in DECIMAL_MARKS and order_of(spelling) is None:
        return 'write a decimal mark, "." or ",", or a pattern with day, month and year, such as %d/%m/%Y'
    if data_type in (DataType.VARCHAR, DataType.UNKNOWN) or format_suits(spelling, data_type):
        return None
    return f"this format does not go with {data_type}; a number takes a decimal mark, and a date a pattern"
