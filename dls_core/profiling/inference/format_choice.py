"""Chooses between the readings of a column: day or month first, decimal point or comma."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from dls_core.formats.levels.level import Origin
from dls_core.lake.catalog.read_options import ReadOptions
from dls_core.profiling.inference.date_grammar import order_of
from dls_core.profiling.inference.forms import MARKS, ORDERS, Family, Reading
from dls_core.profiling.inference.survey import Survey
from dls_core.profiling.profile import DataType

NUMBERS = (DataType.INTEGER, DataType.DECIMAL)
DATES = (DataType.DATE, DataType.TIMESTAMP)
TYPES: dict[Family, tuple[DataType, ...]] = {MARKS: NUMBERS, ORDERS: DATES}
_MARK_OF = {".": Reading.POINT, ",": Reading.COMMA}


def reading_of(format: str | None) -> Reading | None:
    return _MARK_OF.get(format or "") or order_of(format)


def declared_format(format: str | None, options: ReadOptions, family: Family) -> str | None:
    """The contract's format, or else the source file's option."""
    option = options.decimal if family == MARKS else options.date_format
    return format if reading_of(format) in family else option


@dataclass(frozen=True)
class Choice:
    """How a column's numbers, or its dates, are read."""

    # None if there is no evidence for any.
    reading: Reading | None = None
    # If the choice is open: two readings that give some value different meanings, the likelier first.
    rivals: tuple[Reading, ...] = ()


def choose(survey: Survey, family: Family, evidence: Sequence[Reading]) -> Choice:
    """Chooses a column's reading from `evidence`: the supported readings, strongest first."""
    evidence = [reading for reading in evidence if reading in family]
    if not survey.fitting(sum(family)):
        return Choice(next(iter(evidence), None))
    possible = survey.fitting_all(family)
    if not possible:
        # One stray value must not change the reading of all those that the evidence fits.
        backed = (reading for reading in evidence if survey.fitting(reading))
        return Choice(next(backed, None) or max(family, key=survey.fitting))
    supported = [reading for reading in evidence if reading in possible]
    for pair in combinations(dict.fromkeys(evidence if supported else [*evidence, *possible]), 2):
        if sum(pair) in survey.two_readings:
            return Choice(None, pair)
    return Choice(supported[0] if supported else possible[0] if len(possible) == 1 else None)


@dataclass(frozen=True)
class FormatChoice:
    # The readings that count, as a sum of flags.
    readings: int
    # A reading that would give more values a type, but that nothing chose over its rival.
    open: Reading | None = None


def format_of(survey: Survey, choices: Iterable[tuple[Family, Choice]]) -> FormatChoice:
    readings, undecided = int(Reading.PLAIN), None
    for family, choice in choices:
        if choice.rivals:
            undecided = choice.rivals[0]
        elif reading := choice.reading:
            readings |= int(reading | Reading.DOTTED_QUAD if reading is Reading.COMMA else reading)
        elif survey.fitting(sum(family)):
            # As in 01/01/2026, they all give the same values.
            readings |= int(survey.fitting_all(family)[0])
    if survey.fitting(Reading.FORMAT):
        dates = [typed for typed in survey.under(readings | Reading.FORMAT) if typed.type in DATES]
        if sum(typed.value_count.count for typed in dates) == survey.count - survey.null_words:
            readings |= int(Reading.FORMAT)
    return FormatChoice(readings, undecided)


def choose_by_format(survey: Survey, family: Family, format: str | None, origin: Origin) -> Choice:
    """Chooses the reading that `format` names. The values overrule it only if none is ambiguous."""
    if family == MARKS and origin is not Origin.TEXT:
        return Choice(Reading.POINT)
    reading = reading_of(format)
    choice = choose(survey, family, [reading] if reading else [])
    return Choice(reading) if reading in choice.rivals else choice
