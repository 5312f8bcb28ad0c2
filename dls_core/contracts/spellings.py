"""A field's `format`: a decimal mark for numbers, or a pattern such as %d/%m/%Y for dates."""

import re

from dls_core.profiling.profile import DataType

NUMBERS = frozenset({DataType.INTEGER, DataType.DECIMAL})
DATES = frozenset({DataType.DATE, DataType.TIMESTAMP})
DECIMAL_MARKS = (".", ",")

_DATE_PARTS = ({"d"}, {"m", "b", "B"}, {"Y", "y"})
_TIME_PARTS = set("HIMSfpz%")


def format_suits(spelling: str | None, data_type: DataType) -> bool:
    return spelling is not None and data_type in (NUMBERS if spelling in DECIMAL_MARKS else DATES)


def format_problem(spelling: str, data_type: DataType) -> str | None:
    if spelling not in DECIMAL_MARKS and not _is_date_pattern(spelling):
        return (
            'write a decimal mark, "." or ",", or a date pattern with day, month and year, such as %d/%m/%Y'
        )
    if data_type in (DataType.VARCHAR, DataType.UNKNOWN) or format_suits(spelling, data_type):
        return None
    return f"this format does not go with {data_type}; a number takes a decimal mark, and a date a pattern"


def _is_date_pattern(spelling: str) -> bool:
    parts = re.findall(r"%(.?)", spelling)
    has_date = all(sum(part in choices for part in parts) == 1 for choices in _DATE_PARTS)
    return has_date and set(parts) <= _TIME_PARTS.union(*_DATE_PARTS)
