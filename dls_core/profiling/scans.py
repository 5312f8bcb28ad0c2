"""A file's text columns are scanned once, and the format check, the profile and the conversion share that."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from threading import Lock
from typing import NamedTuple

import pyarrow as pa

from dls_core.formats.levels.level import Field, Level, Origin, ParsedFile
from dls_core.profiling.columns import map_columns
from dls_core.profiling.inference.shapes import Grammar
from dls_core.profiling.inference.type_stats import TypeStats
from dls_core.profiling.statistics.text_field import TextColumn, scan_text, scan_together
from dls_core.profiling.statistics.value_counts import is_short

# Beyond this, a column is scanned again when it is next needed.
_MOST_BYTES = 64 * 2**20
# The most that the scans of a small level take, and the values of the columns that are scanned together.
_SMALL_BYTES = 4 * 2**20
_VALUES_TOGETHER = 65_536


class ColumnToScan(NamedTuple):
    level: Level
    field: Field
    grammar: Grammar


class ColumnScans:
    """The scans of one file."""

    def __init__(self) -> None:
        self.bytes_in_memory = 0
        # Files that are checked next. Their columns of the same names are scanned along with this one's.
        self.following: list[tuple[ParsedFile, ColumnScans]] = []
        self._kept: dict[tuple[str, str, Grammar], TextColumn] = {}
        self._keeping = Lock()

    def type_stats(self, columns: Sequence[ColumnToScan]) -> list[TypeStats]:
        self.scan_small(columns)
        records = max((one.level.records for one in columns), default=0)
        return map_columns(lambda one: self.scan(*one).stats, columns, records)

    def scan(self, level: Level, field: Field, grammar: Grammar) -> TextColumn:
        if column := self.kept(level.path, field, grammar):
            return column
        column = scan_text(level.column(field.column), field.origin, grammar)
        with self._keeping:
            if self.bytes_in_memory + (size := column.bytes_in_memory) <= _MOST_BYTES:
                self._kept[level.path, field.column, grammar] = column
                self.bytes_in_memory += size
        return column

    def kept(self, level_path: str, field: Field, grammar: Grammar) -> TextColumn | None:
        return self._kept.get((level_path, field.column, grammar))

    def scan_small(self, columns: Sequence[ColumnToScan]) -> None:
        """Scans those of the columns that are small and not yet scanned, many at a time."""
        grammars = {(level.path, field.column): grammar for level, field, grammar in columns}
        levels = {one.level.path: one.level for one in columns}.values()
        groups: dict[tuple[Origin, Grammar], list[tuple[ColumnScans, Level, Field]]] = defaultdict(list)
        for file_levels, scans in [(levels, self), *((one.levels, scans) for one, scans in self.following)]:
            for level in file_levels:
                for field, grammar in scans._reserved(level, grammars):
                    groups[field.origin, grammar].append((scans, level, field))
        for (origin, grammar), group in groups.items():
            at_once = _VALUES_TOGETHER // max(1, *(level.records for _, level, _ in group))
            for start in range(0, len(group), at_once):
                some = group[start : start + at_once]
                scanned = scan_together([level.column(one.column) for _, level, one in some], origin, grammar)
                for (scans, level, field), column in zip(some, scanned, strict=True):
                    scans._kept[level.path, field.column, grammar] = column

    def _reserved(
        self, level: Level, grammars: Mapping[tuple[str, str], Grammar]
    ) -> list[tuple[Field, Grammar]]:
        """Makes room for the scans that a small level still lacks, and returns their fields."""
        fields = [
            (field, grammar)
            for field in level.fields
            if (grammar := grammars.get((level.path, field.column))) and field.origin is not Origin.NATIVE
            if not self.kept(level.path, field, grammar)
        ]
        if not fields or not isinstance(level.data, pa.Table) or not is_short(level.records):
            return []
        size = 3 * level.data.get_total_buffer_size() * len(fields) // len(level.fields)
        if size > _SMALL_BYTES or self.bytes_in_memory + size > _MOST_BYTES:
            return []
        self.bytes_in_memory += size
        return fields
