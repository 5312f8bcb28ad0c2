"""From a parsed file to its profile."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from types import MappingProxyType

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.levels.level import Field, Level, Origin, ParsedFile
from dls_core.lake.catalog.read_options import ReadOptions
from dls_core.profiling.columns import Chunks, map_columns
from dls_core.profiling.inference.evidence import FieldStats, FileEvidence, date_format_of
from dls_core.profiling.inference.format_choice import DATES, NUMBERS, FormatChoice, format_of
from dls_core.profiling.inference.notations import MARKS, ORDERS, Notation
from dls_core.profiling.inference.shapes import Grammar
from dls_core.profiling.inference.timestamps import today
from dls_core.profiling.inference.type_stats import TypeStats
from dls_core.profiling.profile import DataType, FieldHint, FieldProfile, LevelProfile, Profile
from dls_core.profiling.scans import ColumnScans, ColumnToScan
from dls_core.profiling.statistics.native_field import is_whole, native_profile, native_text, native_type
from dls_core.profiling.statistics.text_field import TextColumn, scan_mixed, scan_text, text_profile

# By level path and field name.
Hints = Mapping[tuple[str, str], FieldHint]

_NO_OPTIONS = ReadOptions()
_NO_HINTS: Hints = MappingProxyType({})


@dataclass(frozen=True)
class _Place:
    level: Level
    field: Field
    hint: FieldHint
    grammar: Grammar


@dataclass(frozen=True)
class _Scanned:
    profile: FieldProfile
    # For a text column: its stats, and its format as chosen without evidence from other columns.
    field_stats: FieldStats | None = None
    value_format: FormatChoice | None = None
    # Kept only for a column whose format depends on the other columns, until all are read.
    column: TextColumn | None = None


def profile_file(
    parsed: ParsedFile,
    options: ReadOptions = _NO_OPTIONS,
    hints: Hints = _NO_HINTS,
    delivered_on: date | None = None,
    scans: ColumnScans | None = None,
) -> Profile:
    scans = scans or ColumnScans()
    places = list(_places(parsed, options, hints, delivered_on or today()))
    scans.scan_small([ColumnToScan(place.level, place.field, place.grammar) for place in places])
    evidence = FileEvidence(parsed, options)

    def scan(place: _Place) -> _Scanned:
        column = _scan(place, scans)
        if isinstance(column, FieldProfile):
            return _Scanned(column)
        field_stats = FieldStats(column.stats, column.origin, place.hint)
        value_format = _value_format(evidence, field_stats)
        return _Scanned(
            _described(place, column, value_format),
            field_stats,
            value_format,
            column if value_format.open else None,
        )

    scanned = map_columns(scan, places, max((level.records for level in parsed.levels), default=0))
    for one in scanned:
        if one.field_stats:
            evidence.add(one.field_stats)
    fields: dict[str, list[FieldProfile]] = {level.path: [] for level in parsed.levels}
    notes = list(parsed.notes)
    for place, one in zip(places, scanned, strict=True):
        field, field_stats = one.profile, one.field_stats
        if (
            field_stats
            and field_stats.stats.ambiguous
            and (value_format := _value_format(evidence, field_stats)) != one.value_format
        ):
            field = _described(place, one.column or _scan(place, scans), value_format)
        fields[place.level.path].append(without_values(field) if place.hint.hidden else field)
        notes += _notes(place, field, field_stats.stats if field_stats else None)
    levels = tuple(
        LevelProfile(level.path, level.records, tuple(fields[level.path])) for level in parsed.levels
    )
    decisions = {**parsed.decisions, **_formats(levels)}
    return Profile(parsed.records, levels, tuple(notes), parsed.file_type, decisions)


def without_values(field: FieldProfile) -> FieldProfile:
    kinds = tuple(replace(kind, example=None) for kind in field.kinds)
    return replace(field, min=None, max=None, top_values=(), kinds=kinds)


def _places(parsed: ParsedFile, options: ReadOptions, hints: Hints, delivered_on: date) -> Iterator[_Place]:
    def folded(path: str, name: str) -> tuple[str, str]:
        return (path.casefold(), name.casefold()) if parsed.names_ignore_case else (path, name)

    loose = {folded(*key): hint for key, hint in hints.items()}
    hidden = {folded(*key) for key, hint in hints.items() if hint.hidden}
    for level in parsed.levels:
        for field in level.fields:
            key = folded(level.path, field.name)
            hint = hints.get((level.path, field.name)) or loose.get(key) or FieldHint()
            grammar = Grammar(field.origin is not Origin.STRING, date_format_of(hint, options), delivered_on)
            yield _Place(level, field, replace(hint, hidden=True) if key in hidden else hint, grammar)


def _value_format(evidence: FileEvidence, column: FieldStats) -> FormatChoice:
    stats = column.stats
    if max(stats.by_notations, default=0) <= Notation.PLAIN:
        return FormatChoice(int(Notation.PLAIN))
    return format_of(stats, [(family, evidence.choose(column, family)) for family in (MARKS, ORDERS)])


def _described(place: _Place, column: FieldProfile | TextColumn, value_format: FormatChoice) -> FieldProfile:
    if isinstance(column, FieldProfile):
        return column
    return text_profile(place.field.name, place.level.records, column, value_format, place.hint.data_type)


def _scan(place: _Place, scans: ColumnScans) -> FieldProfile | TextColumn:
    level, field, grammar = place.level, place.field, place.grammar
    chunks = level.column(field.column)
    if field.quoted_column:
        quoted = level.column(field.quoted_column)

        def part(is_string: bool) -> Chunks:
            return lambda: (
                values.filter(pc.equal(flags, is_string))
                for values, flags in zip(chunks(), quoted(), strict=True)
            )

        return scan_mixed(scans.scan(level, field, grammar), part(True), part(False))
    if field.origin is not Origin.NATIVE:
        return scans.scan(level, field, grammar)
    kind = level.schema.field(field.column).type
    is_bytes = native_type(kind) is DataType.VARCHAR
    if is_bytes or pa.types.is_decimal256(kind):
        origin = Origin.STRING if is_bytes else Origin.LITERAL
        return scan_text(
            lambda: map(native_text, chunks()), origin, replace(grammar, numbers_and_booleans=not is_bytes)
        )
    found = native_profile(field.name, level.records, chunks, kind)
    if (place.hint.data_type, found.type) == (DataType.INTEGER, DataType.DECIMAL) and is_whole(chunks):
        return replace(found, type=DataType.INTEGER)
    return found


def _notes(place: _Place, field: FieldProfile, stats: TypeStats | None) -> list[str]:
    where = f"The field {field.name}" + ("" if place.level.path == "$" else f" of {place.level.path}")
    if field.undecided_type in DATES:
        return [
            f"{where} is Varchar because its dates could be day-first or month-first. Set the option "
            "date_format, such as %d/%m/%Y or %m/%d/%Y, or the field's format in the contract."
        ]
    if field.undecided_type in NUMBERS:
        return [
            f"{where} is Varchar because the mark in its numbers could set off decimals or thousands. "
            'Set the option decimal to "," or ".", or the field\'s format in the contract.'
        ]
    if stats and field.type is DataType.VARCHAR and not stats.has_text:
        if len(stats.currencies) > 1:
            return [f"{where} is Varchar because its amounts are in several currencies."]
        texts = sum(kind.count for kind in field.kinds if kind.type is DataType.VARCHAR)
        for rivals, what, option in ((ORDERS, "day and month", "date_format"), (MARKS, "mark", "decimal")):
            if stats.fitting(sum(rivals)) and texts > stats.null_words:
                return [
                    f"{where} is Varchar because its values disagree on the {what}, with each other or "
                    f"with the option {option} or the contract's format."
                ]
    return []


def _formats(levels: tuple[LevelProfile, ...]) -> dict[str, str]:
    """The decided `date_format` and `decimal`, each only if the whole file has just one."""
    decided = {}
    for option, types in (("date_format", DATES), ("decimal", NUMBERS)):
        formats = {f.format for level in levels for f in level.fields if f.format and f.type in types}
        if len(formats) == 1:
            decided[option] = formats.pop()
    return decided
