"""From a parsed file to its profile."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from types import MappingProxyType

import pyarrow as pa
import pyarrow.compute as pc

from dls_core.formats.levels import Field, Level, Origin, ParsedFile
from dls_core.lake.read_options import ReadOptions
from dls_core.profiling.columns import Chunks
from dls_core.profiling.native import native_profile, native_text, native_type
from dls_core.profiling.profile import DataType, FieldHint, FieldProfile, LevelProfile, Profile
from dls_core.profiling.spelling import DATES, MARKS, NUMBERS, ORDERS, FileHabits, Stated, choose_spelling
from dls_core.profiling.survey import Survey
from dls_core.profiling.text_field import TextColumn, scan_mixed, scan_text, text_profile

# By level path and field name.
Hints = Mapping[tuple[str, str], FieldHint]

_NO_OPTIONS = ReadOptions()
_NO_HINTS: Hints = MappingProxyType({})
# Below this, threads only wait for each other. Each holds a column's pieces, so there are few.
_THREADED_RECORDS = 20_000
_MOST_THREADS = 4


@dataclass(frozen=True)
class _Place:
    level: Level
    field: Field
    stated: Stated
    hidden: bool


def profile_file(parsed: ParsedFile, options: ReadOptions = _NO_OPTIONS, hints: Hints = _NO_HINTS) -> Profile:
    places = list(_places(parsed, options, hints))
    habits = FileHabits(parsed, lambda: (survey for survey in surveys if survey))
    is_large = any(level.records > _THREADED_RECORDS for level in parsed.levels)

    def scan(place: _Place) -> tuple[Survey | None, FieldProfile | TextColumn]:
        column = _scan(place)
        if isinstance(column, FieldProfile):
            return None, column
        survey = column.survey if column.origin is Origin.TEXT else None
        # Only a column that may need the others' word keeps its values until they are all read.
        if (
            survey
            and sum(MARKS) in survey.by_readings
            and not any(mark in survey.by_readings for mark in MARKS)
        ):
            return survey, column
        return survey, describe(place, column)

    def describe(place: _Place, column: FieldProfile | TextColumn) -> FieldProfile:
        if isinstance(column, FieldProfile):
            return column
        spelling = choose_spelling(column.survey, place.stated, column.origin, habits)
        return text_profile(place.field.name, place.level.records, column, spelling)

    if is_large:
        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as threads:
            scanned = list(threads.map(scan, places))
    else:
        scanned = list(map(scan, places))
    surveys = [survey for survey, _ in scanned]
    fields: dict[str, list[FieldProfile]] = {level.path: [] for level in parsed.levels}
    notes = list(parsed.notes)
    for place, (survey, column) in zip(places, scanned, strict=True):
        field = describe(place, column)
        fields[place.level.path].append(without_values(field) if place.hidden else field)
        notes += _notes(place, field, survey)
    levels = tuple(
        LevelProfile(level.path, level.records, tuple(fields[level.path])) for level in parsed.levels
    )
    decisions = {**parsed.decisions, **_formats(levels)}
    return Profile(parsed.records, levels, tuple(notes), parsed.file_type, decisions)


def without_values(field: FieldProfile) -> FieldProfile:
    kinds = tuple(replace(kind, example=None) for kind in field.kinds)
    return replace(field, min=None, max=None, top_values=(), kinds=kinds)


def _places(parsed: ParsedFile, options: ReadOptions, hints: Hints) -> Iterator[_Place]:
    def folded(path: str, name: str) -> tuple[str, str]:
        return (path.casefold(), name.casefold()) if parsed.names_ignore_case else (path, name)

    loose = {folded(*key): hint for key, hint in hints.items()}
    hidden = {folded(*key) for key, hint in hints.items() if hint.hidden}
    for level in parsed.levels:
        for field in level.fields:
            key = folded(level.path, field.name)
            hint = hints.get((level.path, field.name)) or loose.get(key)
            yield _Place(level, field, Stated.of(hint.format if hint else None, options), key in hidden)


def _scan(place: _Place) -> FieldProfile | TextColumn:
    level, field, date_format = place.level, place.field, place.stated.date_format
    chunks = level.column(field.column)
    if field.quoted_column:
        quoted = level.column(field.quoted_column)

        def part(is_string: bool) -> Chunks:
            return lambda: (
                values.filter(pc.equal(flags, is_string))
                for values, flags in zip(chunks(), quoted(), strict=True)
            )

        return scan_mixed(chunks, part(True), part(False), date_format)
    if field.origin is not Origin.NATIVE:
        return scan_text(chunks, field.origin, date_format)
    kind = level.schema.field(field.column).type
    is_bytes = native_type(kind) is DataType.VARCHAR
    if is_bytes or pa.types.is_decimal256(kind):
        origin = Origin.STRING if is_bytes else Origin.LITERAL
        return scan_text(lambda: map(native_text, chunks()), origin, date_format)
    return native_profile(field.name, level.records, chunks, kind)


def _notes(place: _Place, field: FieldProfile, survey: Survey | None) -> list[str]:
    where = f"The field {field.name}" + ("" if place.level.path == "$" else f" of {place.level.path}")
    if field.undecided_type in DATES:
        return [
            f"{where} is Varchar because its dates could be day-first or month-first. Set the option "
            "date_format, such as %d/%m/%Y or %m/%d/%Y, or the field's format in the contract."
        ]
    if field.undecided_type:
        return [
            f"{where} is Varchar because the mark in its numbers could set off decimals or thousands. "
            'Set the option decimal to "," or ".", or the field\'s format in the contract.'
        ]
    if survey and field.type is DataType.VARCHAR and 0 not in survey.by_readings:
        for rivals, what, option in ((ORDERS, "day and month", "date_format"), (MARKS, "mark", "decimal")):
            if survey.fitting(sum(rivals)) and any(kind.type is DataType.VARCHAR for kind in field.kinds):
                return [
                    f"{where} is Varchar because its values disagree on the {what}, with each other or "
                    f"with the option {option} or the contract's format."
                ]
    return []


def _formats(levels: tuple[LevelProfile, ...]) -> dict[str, str]:
    """Under each option's name, the format that was decided, if the file has only one."""
    decided = {}
    for option, types in (("date_format", DATES), ("decimal", NUMBERS)):
        formats = {f.format for level in levels for f in level.fields if f.format and f.type in types}
        if len(formats) == 1:
            decided[option] = formats.pop()
    return decided
