"""Decides from evidence how ambiguous values, such as 1.250 and 03/04/2026, are read.

Such a value is read when there is evidence and all of it agrees. Otherwise the field is in doubt.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.levels.level import Origin, ParsedFile
from dls_core.lake.catalog.read_options import FileType, ReadOptions
from dls_core.profiling.columns import Chunks, filled_pieces
from dls_core.profiling.inference.date_grammar import MONTHS
from dls_core.profiling.inference.format_choice import TYPES, Choice, choose, declared_format, reading_of
from dls_core.profiling.inference.forms import MARKS, ORDERS, Family, Reading
from dls_core.profiling.inference.numbers import number_text
from dls_core.profiling.inference.shapes import Grammar, find_typed
from dls_core.profiling.inference.survey import Survey
from dls_core.profiling.inference.timestamps import Timestamp, today
from dls_core.profiling.profile import DataType

_FORMATS = {
    Reading.POINT: ".",
    Reading.COMMA: ",",
    Reading.DAY_FIRST: "%d/%m/%Y",
    Reading.MONTH_FIRST: "%m/%d/%Y",
    Reading.YEAR_FIRST: "%y/%m/%d",
}
_WORDS = {
    Reading.POINT: "a decimal point",
    Reading.COMMA: "a decimal comma",
    Reading.DAY_FIRST: "the day first",
    Reading.MONTH_FIRST: "the month first",
    Reading.YEAR_FIRST: "the year first",
}
# Every value that a mark or an order gives a type starts like this. ISO dates and whole numbers do not.
_MAY_NEED_A_FORMAT = r"^\D*(?:\d[\d '’\x{a0}\x{202f}]*)?[.,]\d|^\D*\d\d?[-/.] ?\d\d?[-/.]"


@dataclass(frozen=True)
class KnownField:
    # The contract's; None when untyped.
    data_type: DataType | None = None
    # The contract's format. The options date_format and decimal apply where it is None.
    declared: str | None = None
    # The formats that this field's values proved in earlier deliveries.
    earlier: frozenset[str] = frozenset()


@dataclass(frozen=True)
class TwoReadings:
    # Among the level's records, from 1.
    row: int
    text: str
    # For each format, the value as it reads it: "1250", "1.25" or "3 April 2026". The likelier comes first.
    readings: Mapping[str, str]
    # Why the value is ambiguous. It holds no data values.
    reason: str


@dataclass(frozen=True)
class FormatDecision:
    # The format to read with, or the likelier one on a doubt. None if any will do, or if an untyped field is
    # undecided.
    format: str | None
    # What the column's own values prove: ".", ",", "%d/%m/%Y", "%m/%d/%Y" or "%y/%m/%d".
    shown: frozenset[str]
    # Only for a field whose type is a number or a date.
    doubt: TwoReadings | None


def decide_formats(
    parsed: ParsedFile,
    options: ReadOptions,
    known: Mapping[tuple[str, str], KnownField],
    feed_earlier: frozenset[str] = frozenset(),
    delivered_on: date | None = None,
) -> dict[tuple[str, str], FormatDecision]:
    """Decides the format of each field that needs one, keyed by the file's own level path and field name."""
    evidence, columns = FileEvidence(parsed, options, feed_earlier), {}
    for level in parsed.levels:
        for one in level.fields:
            if one.origin in (Origin.NATIVE, Origin.LITERAL):
                continue
            key, chunks = (level.path, one.name), level.column(one.column)
            facts = known.get(key) or KnownField()
            grammar = Grammar(
                one.origin is Origin.TEXT, date_format_of(facts, options), delivered_on or today()
            )
            if survey := _survey(chunks, one.origin, grammar, facts):
                column = SurveyedField(survey, one.origin, facts)
                columns[key] = column, chunks, grammar
                evidence.add(column)
    return {key: _decision(evidence, *column) for key, column in columns.items()}


def date_format_of(known: KnownField, options: ReadOptions) -> str | None:
    """The date format to parse a field with. Only a format lets 26/03/14 be read with its year first."""
    year_first = _FORMATS[Reading.YEAR_FIRST]
    declared = declared_format(known.declared, options, ORDERS)
    return declared or (year_first if year_first in known.earlier else None)


@dataclass(frozen=True)
class SurveyedField:
    survey: Survey
    origin: Origin
    known: KnownField


@dataclass
class FileEvidence:
    """The formats that a file's columns prove. `add` every column, then `choose` for each."""

    parsed: ParsedFile
    options: ReadOptions
    feed_earlier: frozenset[str] = frozenset()
    # How many columns prove each reading, and how many of those were not known to have it.
    _proving: Counter[Reading] = field(default_factory=Counter)
    _unexpected: Counter[Reading] = field(default_factory=Counter)

    def add(self, column: SurveyedField) -> None:
        for family in TYPES:
            for reading in self.shown(column, family):
                self._proving[reading] += 1
                self._unexpected[reading] += not self._is_consistent(column, family, reading)

    def shown(self, column: SurveyedField, family: Family) -> list[Reading]:
        """The reading that a column's values prove, if any. A column of mixed types proves nothing."""
        survey, own = column.survey, self._own(column, family)
        if not own:
            return []
        typed = [part for part in survey.under(Reading.PLAIN | own[0]) if part.type in TYPES[family]]
        return (
            own if sum(part.value_count.count for part in typed) == survey.count - survey.null_words else []
        )

    def choose(self, column: SurveyedField, family: Family) -> Choice:
        if family == MARKS and self._has_number_cells(column):
            return Choice(Reading.POINT)
        survey, evidence = column.survey, [reading for reading, _ in self._clues(column, family)]
        if (
            not evidence
            and family == MARKS
            and sum(MARKS) in survey.two_readings
            and survey.fitting_all(MARKS)
        ):
            # Even where a workbook's number cells let only a point fit the whole column.
            return Choice(None, MARKS)
        return choose(survey, family, evidence)

    def reason(self, column: SurveyedField, family: Family, rivals: tuple[Reading, ...]) -> str:
        sources = dict(reversed(self._clues(column, family)))
        said = [f"{sources[reading]} {_WORDS[reading]}" for reading in rivals if reading in sources]
        if len(said) == len(rivals):
            return ", but ".join(said)
        return f"nothing shows whether it has {' or '.join(_WORDS[reading] for reading in rivals)}"

    def _clues(self, column: SurveyedField, family: Family) -> list[tuple[Reading, str]]:
        """Each reading that has evidence, with the source of that evidence, strongest first."""
        known, clues = column.known, []
        declared = declared_format(known.declared, self.options, family)
        if reading := reading_of(declared):
            option = "the option " + ("decimal" if family == MARKS else "date_format")
            clues.append((reading, f"{'the contract' if declared == known.declared else option} says"))
        clues += [(reading, "its other values have") for reading in self._own(column, family)]
        earlier = _readings(known.earlier, family)
        clues += [(reading, "earlier deliveries had") for reading in earlier]
        # If the field has evidence of its own, ignore columns that have always had another format.
        others = self._unexpected if clues else self._proving
        if not earlier:
            source = "other fields of earlier deliveries had"
            clues += [(reading, source) for reading in _readings(self.feed_earlier, family)]
        by_others = [(reading, "other columns have") for reading in family if others[reading]]
        usual = self._usual_point(column, bool(clues)) if family == MARKS else None
        return [*clues, *by_others, *([(Reading.POINT, usual)] if usual else [])]

    def _usual_point(self, column: SurveyedField, has_evidence: bool) -> str | None:
        """The reason why this kind of file suggests a decimal point in 1.250, or None."""
        survey, file_type = column.survey, self.parsed.file_type
        pointed = survey.under(Reading.POINT)
        if file_type is FileType.EXCEL:
            return "number cells have" if any(part.is_canonical for part in pointed) else None
        if not pointed or survey.currencies or any(part.grouped for part in pointed):
            return None
        if has_evidence or column.known.data_type is DataType.INTEGER:
            return None
        if file_type is not FileType.CSV:
            return None if self._proving[Reading.COMMA] else "XML has"
        # Programs that write decimal commas separate cells with something else.
        has_commas = self.parsed.decisions.get("delimiter", ",").strip(" ") == ","
        return "comma-separated files have" if has_commas else None

    def _own(self, column: SurveyedField, family: Family) -> list[Reading]:
        possible = column.survey.fitting_all(family)
        if len(possible) != 1 or (family == MARKS and self._has_number_cells(column)):
            return []
        if possible == [Reading.POINT] and self.parsed.file_type is FileType.EXCEL:
            # 1.5 may be a number cell, which proves nothing about the text 1.200 beside it.
            return possible if column.survey.has_written_point else []
        return possible

    def _has_number_cells(self, column: SurveyedField) -> bool:
        """Whether the column has JSON or Excel numbers, which always arrive with a decimal point."""
        if column.origin is not Origin.TEXT:
            return True
        survey = column.survey
        return (
            self.parsed.file_type is FileType.EXCEL
            and Reading.POINT in survey.fitting_all(MARKS)
            and all(part.is_canonical for part in survey.under(Reading.POINT))
        )

    def _is_consistent(self, column: SurveyedField, family: Family, reading: Reading) -> bool:
        declared = reading_of(declared_format(column.known.declared, self.options, family))
        return reading is declared or reading in _readings(column.known.earlier, family)


def _readings(formats: frozenset[str], family: Family) -> list[Reading]:
    return [reading for reading in family if reading in map(reading_of, formats)]


def _survey(chunks: Chunks, origin: Origin, grammar: Grammar, known: KnownField) -> Survey | None:
    """Surveys a column. None if it is plain text, or has no format to decide."""
    if not any(pc.any(pc.match_substring_regex(chunk, _MAY_NEED_A_FORMAT)).as_py() for chunk in chunks()):
        return None
    survey = Survey()
    for piece in filled_pieces(chunks, origin):
        survey.add(piece, grammar)
        if survey.has_text and not _family_of(known):
            return None
    # Without a number type, four dotted groups may be an address.
    quads = Reading.DOTTED_QUAD if _family_of(known) == MARKS else 0
    return survey if survey.fitting(sum(MARKS + ORDERS) + quads) else None


def _family_of(known: KnownField) -> Family | None:
    return next((family for family, types in TYPES.items() if known.data_type in types), None)


def _decision(
    evidence: FileEvidence, column: SurveyedField, chunks: Chunks, grammar: Grammar
) -> FormatDecision:
    typed_as = _family_of(column.known)
    family = typed_as or max(TYPES, key=lambda family: column.survey.fitting(sum(family)))
    choice, declared = evidence.choose(column, family), column.known.declared
    declared = declared_format(declared, evidence.options, family)
    shown = frozenset(_FORMATS[reading] for reading in evidence.shown(column, family))

    def format_of(reading: Reading) -> str:
        # A declared pattern is kept, since it may add a layout such as %d%m%Y.
        return declared if declared and reading_of(declared) is reading else _FORMATS[reading]

    if not choice.rivals or not typed_as:
        return FormatDecision(format_of(choice.reading) if choice.reading else None, shown, None)
    text = column.survey.two_readings[sum(choice.rivals)]
    values = {found.reading: found.block.value(0) for found in find_typed(pa.array([text]), grammar)}
    readings = {format_of(reading): _spelled_out(values[reading]) for reading in choice.rivals}
    doubt = TwoReadings(_row_of(text, chunks), text, readings, evidence.reason(column, family, choice.rivals))
    return FormatDecision(format_of(choice.rivals[0]), shown, doubt)


def _spelled_out(value: Decimal | Timestamp | bool) -> str:
    if not isinstance(value, Timestamp):
        return number_text(Decimal(value))
    year, month, day = str(np.datetime64(value.seconds, "s").astype("M8[D]")).split("-")
    return f"{int(day)} {MONTHS[int(month) - 1].title()} {year}"


def _row_of(text: str, chunks: Chunks) -> int:
    row = 1
    for chunk in chunks():
        if (index := int(pc.index(chunk, text).as_py())) >= 0:
            return row + index
        row += len(chunk)
    return row
