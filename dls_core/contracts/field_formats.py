"""A field's `format`: a decimal mark for numbers, or a pattern such as %d/%m/%Y for dates."""

from collections.abc import Iterable

from dls_core.profiling.inference.date_grammar import order_of
from dls_core.profiling.profile import DataType

NUMBERS = frozenset({DataType.INTEGER, DataType.DECIMAL})
DATES = frozenset({DataType.DATE, DataType.TIMESTAMP})
DECIMAL_MARKS = (".", ",")


def format_suits(value_format: str | None, data_type: DataType) -> bool:
    return value_format is not None and data_type in (NUMBERS if value_format in DECIMAL_MARKS else DATES)


def formats_conflict(value_formats: Iterable[str]) -> bool:
    """Whether formats disagree on the date order or decimal mark. %d/%m/%Y and %d.%m.%Y agree."""
    return len({order_of(value_format) or value_format for value_format in value_formats}) > 1


def format_problem(value_format: str, data_type: DataType) -> str | None:
    if value_format not in DECIMAL_MARKS and order_of(value_format) is None:
        return 'write a decimal mark, "." or ",", or a pattern with day, month and year, such as %d/%m/%Y'
    if data_type in (DataType.VARCHAR, DataType.UNKNOWN) or format_suits(value_format, data_type):
        return None
    return f"this format does not go with {data_type}; a number takes a decimal mark, and a date a pattern"
