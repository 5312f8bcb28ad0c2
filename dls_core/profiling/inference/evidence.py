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
from dls_core.profiling.columns import Chunks
from dls_core.profiling.inference.date_grammar import MONTHS
from dls_core.profiling.inference.format_choice import TYPES, Choice, choose, declared_format, notation_of
from dls_core.profiling.inference.notations import MARKS, ORDERS, Family, Notation
from dls_core.profiling.inference.numbers import number_text
from dls_core.profiling.inference.shapes import Grammar, find_typed
from dls_core.profiling.inference.timestamps import Timestamp, today
from dls_core.profiling.inference.type_stats import TypeStats
from dls_core.profiling.profile import DataType, FieldHint
from dls_core.profiling.scans import ColumnScans, ColumnToScan

_FORMATS = {
    Notation.POINT: ".",
    Notation.COMMA: ",",
    Notation.DAY_FIRST: "%d/%m/%Y",
    Notation.MONTH_FIRST: "%m/%d/%Y",
    Notation.YEAR_FIRST: "%y/%m/%d",
}
_WORDS = {
    Notation.POINT: "a decimal point",
    Notation.COMMA: "a decimal comma",
    Notation.DAY_FIRST: "the day first",
    Notation.MONTH_FIRST: "the month first",
    Notation.YEAR_FIRST: "the year first",
}
_NO_HINT = FieldHint()


@dataclass(frozen=True)
class AmbiguousValue:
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
    doubt: AmbiguousValue | None


def decide_formats(
    parsed: ParsedFile,
    options: ReadOptions,
    known: Mapping[tuple[str, str], FieldHint],
    feed_earlier: frozenset[str] = frozenset(),
    delivered_on: date | None = None,
    scans: ColumnScans | None = None,
) -> dict[tuple[str, str], FormatDecision]:
    """Decides the format of each field that needs one, keyed by the file's own level path and field name."""
    day, texts = delivered_on or today(), {}
    for level in parsed.levels:
        for one in level.fields:
            if one.origin not in (Origin.NATIVE, Origin.LITERAL):
                date_format = date_format_of(known.get((level.path, one.name), _NO_HINT), options)
                grammar = Grammar(one.origin is Origin.TEXT, date_format, day)
                texts[level.path, one.name] = ColumnToScan(level, one, grammar)
    evidence, columns = FileEvidence(parsed, options, feed_earlier), {}
    for key, stats in zip(texts, (scans or ColumnScans()).type_stats([*texts.values()]), strict=True):
        column = FieldStats(stats, texts[key].field.origin, known.get(key, _NO_HINT))
        if _needs_format(column):
            columns[key] = column
            evidence.add(column)
    return {key: _decision(evidence, column, texts[key]) for key, column in columns.items()}


def date_format_of(known: FieldHint, options: ReadOptions) -> str | None:
    """The date format to parse a field with. Only a format lets 26/03/14 be read with its year first."""
    year_first = _FORMATS[Notation.YEAR_FIRST]
    declared = declared_format(known.format, options, ORDERS)
    return declared or (year_first if year_first in known.earlier else None)


@dataclass(frozen=True)
class FieldStats:
    stats: TypeStats
    origin: Origin
    known: FieldHint


@dataclass
class FileEvidence:
    """The formats that a file's columns prove. `add` every column, then `choose` for each."""

    parsed: ParsedFile
    options: ReadOptions
    feed_earlier: frozenset[str] = frozenset()
    # How many columns prove each notation, and how many of those were not known to have it.
    _proving: Counter[Notation] = field(default_factory=Counter)
    _unexpected: Counter[Notation] = field(default_factory=Counter)

    def add(self, column: FieldStats) -> None:
        for family in TYPES:
            for notation in self.shown(column, family):
                self._proving[notation] += 1
                self._unexpected[notation] += not self._is_consistent(column, family, notation)

    def shown(self, column: FieldStats, family: Family) -> list[Notation]:
        """The notation that a column's values prove, if any. A column of mixed types proves nothing."""
        stats, own = column.stats, self._own(column, family)
        if not own:
            return []
        typed = [part for part in stats.under(Notation.PLAIN | own[0]) if part.type in TYPES[family]]
        return own if sum(part.value_count.count for part in typed) == stats.count - stats.null_words else []

    def choose(self, column: FieldStats, family: Family) -> Choice:
        if family == MARKS and self._has_number_cells(column):
            return Choice(Notation.POINT)
        stats, evidence = column.stats, [notation for notation, _ in self._clues(column, family)]
        if not evidence and family == MARKS and sum(MARKS) in stats.ambiguous and stats.fitting_all(MARKS):
            # Even where a workbook's number cells let only a point fit the whole column.
            return Choice(None, MARKS)
        return choose(stats, family, evidence)

    def reason(self, column: FieldStats, family: Family, rivals: tuple[Notation, ...]) -> str:
        sources = dict(reversed(self._clues(column, family)))
        said = [f"{sources[notation]} {_WORDS[notation]}" for notation in rivals if notation in sources]
        if len(said) == len(rivals):
            return ", but ".join(said)
        return f"nothing shows whether it has {' or '.join(_WORDS[notation] for notation in rivals)}"

    def _clues(self, column: FieldStats, family: Family) -> list[tuple[Notation, str]]:
        """Each notation that has evidence, with the source of that evidence, strongest first."""
        known, clues = column.known, []
        declared = declared_format(known.format, self.options, family)
        if notation := notation_of(declared):
            option = "the option " + ("decimal" if family == MARKS else "date_format")
            clues.append((notation, f"{'the contract' if declared == known.format else option} says"))
        clues += [(notation, "its other values have") for notation in self._own(column, family)]
        earlier = _notations(known.earlier, family)
        clues += [(notation, "earlier deliveries had") for notation in earlier]
        # If the field has evidence of its own, ignore columns that have always had another format.
        others = self._unexpected if clues else self._proving
        if not earlier:
            source = "other fields of earlier deliveries had"
            clues += [(notation, source) for notation in _notations(self.feed_earlier, family)]
        by_others = [(notation, "other columns have") for notation in family if others[notation]]
        usual = self._usual_point(column, bool(clues)) if family == MARKS else None
        return [*clues, *by_others, *([(Notation.POINT, usual)] if usual else [])]

    def _usual_point(self, column: FieldStats, has_evidence: bool) -> str | None:
        """The reason why this kind of file suggests a decimal point in 1.250, or None."""
        stats, file_type = column.stats, self.parsed.file_type
        pointed = stats.under(Notation.POINT)
        if file_type is FileType.EXCEL:
            return "number cells have" if any(part.is_canonical for part in pointed) else None
        if not pointed or stats.currencies or any(part.grouped for part in pointed):
            return None
        if has_evidence or column.known.data_type is DataType.INTEGER:
            return None
        if file_type is not FileType.CSV:
            return None if self._proving[Notation.COMMA] else "XML has"
        # Programs that write decimal commas separate cells with something else.
        has_commas = self.parsed.decisions.get("delimiter", ",").strip(" ") == ","
        return "comma-separated files have" if has_commas else None

    def _own(self, column: FieldStats, family: Family) -> list[Notation]:
        possible = column.stats.fitting_all(family)
        if len(possible) != 1 or (family == MARKS and self._has_number_cells(column)):
            return []
        if possible == [Notation.POINT] and self.parsed.file_type is FileType.EXCEL:
            # 1.5 may be a number cell, which proves nothing about the text 1.200 beside it.
            return possible if column.stats.has_written_point else []
        return possible

    def _has_number_cells(self, column: FieldStats) -> bool:
        """Whether the column has JSON or Excel numbers, which always arrive with a decimal point."""
        if column.origin is not Origin.TEXT:
            return True
        stats = column.stats
        return (
            self.parsed.file_type is FileType.EXCEL
            and Notation.POINT in stats.fitting_all(MARKS)
            and all(part.is_canonical for part in stats.under(Notation.POINT))
        )

    def _is_consistent(self, column: FieldStats, family: Family, notation: Notation) -> bool:
        declared = notation_of(declared_format(column.known.format, self.options, family))
        return notation is declared or notation in _notations(column.known.earlier, family)


def _notations(formats: frozenset[str], family: Family) -> list[Notation]:
    return [notation for notation in family if notation in map(notation_of, formats)]


def _needs_format(column: FieldStats) -> bool:
    family = _family_of(column.known)
    if column.stats.has_text and not family:
        return False
    # Without a number type, four dotted groups may be an address.
    quads = Notation.DOTTED_QUAD if family == MARKS else 0
    return bool(column.stats.fitting(sum(MARKS + ORDERS) + quads))


def _family_of(known: FieldHint) -> Family | None:
    return next((family for family, types in TYPES.items() if known.data_type in types), None)


def _decision(evidence: FileEvidence, column: FieldStats, scanned: ColumnToScan) -> FormatDecision:
    typed_as = _family_of(column.known)
    family = typed_as or max(TYPES, key=lambda family: column.stats.fitting(sum(family)))
    choice, declared = evidence.choose(column, family), column.known.format
    declared = declared_format(declared, evidence.options, family)
    shown = frozenset(_FORMATS[notation] for notation in evidence.shown(column, family))

    def format_of(notation: Notation) -> str:
        # A declared pattern is kept, since it may add a layout such as %d%m%Y.
        return declared if declared and notation_of(declared) is notation else _FORMATS[notation]

    if not choice.rivals or not typed_as:
        return FormatDecision(format_of(choice.notation) if choice.notation else None, shown, None)
    text = column.stats.ambiguous[sum(choice.rivals)]
    values = {one.notation: one.block.value(0) for one in find_typed(pa.array([text]), scanned.grammar)}
    readings = {format_of(notation): _spelled_out(values[notation]) for notation in choice.rivals}
    row = _row_of(text, scanned.level.column(scanned.field.column))
    doubt = AmbiguousValue(row, text, readings, evidence.reason(column, family, choice.rivals))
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
