"""Chooses between the readings of a column: day or month first, decimal point or comma."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from dls_core.formats.levels import Origin, ParsedFile
from dls_core.lake.read_options import FileType, ReadOptions
from dls_core.profiling.columns import filled_pieces
from dls_core.profiling.date_grammar import order_of
from dls_core.profiling.forms import Reading
from dls_core.profiling.profile import DataType
from dls_core.profiling.shapes import Grammar
from dls_core.profiling.survey import Survey

MARKS = (Reading.POINT, Reading.COMMA)
ORDERS = (Reading.DAY_FIRST, Reading.MONTH_FIRST, Reading.YEAR_FIRST)
NUMBERS = (DataType.INTEGER, DataType.DECIMAL)
DATES = (DataType.DATE, DataType.TIMESTAMP)
_MARK_OF = {".": Reading.POINT, ",": Reading.COMMA}


class FileHabits:
    """How a file's other columns write numbers. They are read only if a column cannot speak for itself."""

    def __init__(self, parsed: ParsedFile, surveys: Callable[[], Iterable[Survey]] | None = None) -> None:
        self._parsed = parsed
        self._surveys = surveys or self._survey_columns

    @property
    def is_workbook(self) -> bool:
        return self._parsed.file_type is FileType.EXCEL

    def mark_for_commas(self) -> Reading | None:
        """For 1,234. Only other commas tell."""
        marks = {mark for mark, grouped in self._evidence if mark is Reading.COMMA or grouped}
        return marks.pop() if len(marks) == 1 else None

    def mark_for_dots(self) -> Reading | None:
        """For 1.234, which is a decimal unless the file has decimal commas."""
        marks = {mark for mark, _ in self._evidence}
        if Reading.COMMA not in marks:
            return Reading.POINT
        # Programs that write decimal commas separate cells with something else.
        delimiter = self._parsed.decisions.get("delimiter", ",").strip(" ")
        return Reading.COMMA if len(marks) == 1 and (self.is_workbook or delimiter != ",") else None

    @cached_property
    def _evidence(self) -> set[tuple[Reading, bool]]:
        evidence = set()
        for survey in self._surveys():
            best = _best(survey, MARKS)
            if len(best) == 1 and _holds_only(survey, Reading.PLAIN | best[0], NUMBERS):
                evidence.add((best[0], any(typed.grouped for typed in survey.under(best[0]))))
        return evidence

    def _survey_columns(self) -> Iterator[Survey]:
        for level in self._parsed.levels:
            for field in level.fields:
                if field.origin is Origin.TEXT:
                    survey = Survey()
                    for piece in filled_pieces(level.column(field.column), field.origin):
                        survey.add(piece, Grammar())
                    yield survey


@dataclass(frozen=True)
class Stated:
    """What the contract's format says, or else the source file's options."""

    date_format: str | None
    mark: Reading | None

    @classmethod
    def of(cls, format: str | None, options: ReadOptions) -> "Stated":
        mark = _MARK_OF.get(format or "") or _MARK_OF.get(options.decimal or "")
        return cls(format if order_of(format) else options.date_format, mark)


@dataclass(frozen=True)
class Spelling:
    # The readings that count, as a sum of flags.
    readings: int
    # A reading that would give more values a type, but that nothing chose over its rival.
    open: Reading | None = None


def choose_spelling(survey: Survey, stated: Stated, origin: Origin, habits: FileHabits) -> Spelling:
    if max(survey.by_readings, default=0) <= Reading.PLAIN:
        return Spelling(int(Reading.PLAIN))
    orders, marks = (
        _best(survey, ORDERS, order_of(stated.date_format)),
        _marks(survey, stated, origin, habits),
    )
    readings = sum(map(int, [Reading.PLAIN, *(best[0] for best in (orders, marks) if len(best) == 1)]))
    if marks == [Reading.COMMA]:
        readings += int(Reading.DOTTED_QUAD)
    if survey.fitting(Reading.FORMAT):
        dates = [typed for typed in survey.under(readings | Reading.FORMAT) if typed.type in DATES]
        if sum(typed.tally.count for typed in dates) == survey.count:
            readings += int(Reading.FORMAT)
    return Spelling(readings, orders[0] if len(orders) > 1 else marks[-1] if len(marks) > 1 else None)


def _marks(survey: Survey, stated: Stated, origin: Origin, habits: FileHabits) -> list[Reading]:
    if origin is not Origin.TEXT:
        return [Reading.POINT]
    if not survey.fitting(_ANY_MARK):
        return [stated.mark] if stated.mark else []
    has_commas = any(typed.grouped for typed in survey.under(Reading.POINT)) or any(
        typed.type is DataType.DECIMAL for typed in survey.under(Reading.COMMA)
    )
    # A workbook's numbers reach us with a point, whatever its cells show.
    if habits.is_workbook and not has_commas and survey.fitting(Reading.POINT) and not _is_typed_in(survey):
        return [Reading.POINT]
    best = _best(survey, MARKS, stated.mark)
    if len(best) == 1:
        return best
    usual = habits.mark_for_commas() if has_commas else habits.mark_for_dots()
    return [usual] if usual else best


_ANY_MARK = int(Reading.POINT | Reading.COMMA)


def _is_typed_in(survey: Survey) -> bool:
    """1.200 and 15.000 are text in a workbook, since its numbers reach us without trailing zeros."""
    could_be_grouped = survey.fitting(Reading.COMMA) == survey.fitting(Reading.POINT)
    return could_be_grouped and all(typed.fraction_digits < 3 for typed in survey.under(Reading.POINT))


def _best(survey: Survey, rivals: tuple[Reading, ...], stated: Reading | None = None) -> list[Reading]:
    """One reading; several if each fits all the values in question; none if there are no such values."""
    counts = {rival: count for rival in rivals if (count := survey.fitting(rival))}
    # One stray value must not turn round all those that the stated reading fits.
    if stated and stated in counts:
        return [stated]
    most = max(counts.values(), default=0)
    best = [rival for rival, count in counts.items() if count == most]
    return best if most == survey.fitting(sum(rivals)) else best[:1]


def _holds_only(survey: Survey, readings: int, types: tuple[DataType, ...]) -> bool:
    return survey.fitting(readings) == survey.count and all(t.type in types for t in survey.under(readings))
