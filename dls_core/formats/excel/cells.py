"""A sheet's cells as canonical text: `12`, `1.5`, `true`, `2026-03-14`, `10:00:00`."""

import re
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Literal

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

_ERROR_KIND = re.compile(r"got 'Error\((\w+)\)'")
_ERRORS = {
    "Div0": "#DIV/0!",
    "NA": "#N/A",
    "Name": "#NAME?",
    "Null": "#NULL!",
    "Num": "#NUM!",
    "Ref": "#REF!",
    "Value": "#VALUE!",
}
_TIMESTAMP = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"
_MIDNIGHT = " 00:00:00"
_NUMBER = r"^-?[0-9]+(\.[0-9]+)?$"


class SheetCells:
    """The cells of a sheet. fastexcel gives one type per column, so it is loaded as several types."""

    def __init__(self, workbook: fastexcel.ExcelReader, name: str) -> None:
        self._workbook = workbook
        self._name = name
        sheet = self._load("string")
        batch, errors = sheet.to_arrow_with_errors()
        self.height = batch.num_rows
        # Empty columns at the left are not loaded.
        self.first_column = min((column.absolute_index for column in sheet.selected_columns), default=0)
        self.texts: list[pa.Array] = [
            pc.if_else(pc.equal(column, ""), None, column) for column in batch.columns
        ]
        self._restore_errors(errors.errors if errors else [])

    def rows(self, first_row: int, count: int) -> list[tuple[str, ...]]:
        return _as_rows(self.columns(slice(first_row, first_row + count)))

    def rough_rows(self, first_row: int, count: int) -> list[tuple[str, ...]]:
        """Rows from the text already loaded: good for names, but inexact for numbers and times."""
        return _as_rows([column[first_row : first_row + count] for column in self.texts])

    def columns(self, rows: slice) -> list[pa.Array]:
        return [self._canonical(index, rows) for index in self._indexes]

    @property
    def _indexes(self) -> range:
        return range(len(self.texts))

    @cached_property
    def _numbers(self) -> pa.RecordBatch:
        """The sheet loaded as floats, including text cells that look like numbers."""
        return self._load("float").to_arrow()

    @cached_property
    def _truths(self) -> pa.RecordBatch:
        """The sheet loaded as Booleans, which is null for every text cell."""
        return self._load("boolean").to_arrow()

    @cached_property
    def _durations(self) -> pa.RecordBatch:
        """The sheet loaded as durations, which is null except for dates and times."""
        return self._load("duration").to_arrow()

    def _load(self, kind: Literal["string", "float", "boolean", "duration"]) -> fastexcel.ExcelSheet:
        return self._workbook.load_sheet(self._name, header_row=None, skip_rows=0, dtypes=kind)

    def _restore_errors(self, errors: list[fastexcel.CellError]) -> None:
        """Restores formula errors such as `#DIV/0!`, which would otherwise read as empty cells."""
        repaired: dict[int, list[str | None]] = {}
        for error in errors:
            if kind := _ERROR_KIND.search(error.detail):
                row, column = error.offset_position
                if column not in repaired:
                    repaired[column] = self.texts[column].to_pylist()
                repaired[column][row] = _ERRORS.get(kind[1], "#ERROR!")
        for column, cells in repaired.items():
            self.texts[column] = pa.array(cells, pa.string())

    def _canonical(self, index: int, rows: slice) -> pa.Array:
        texts = self.texts[index][rows]
        if pc.match_substring_regex(texts, _NUMBER).true_count:
            texts = self._exact_numbers(texts, index, rows)
        if pc.match_substring_regex(texts, _TIMESTAMP).true_count:
            texts = _timestamps(texts, self._durations[index][rows])
        return texts

    def _exact_numbers(self, texts: pa.Array, index: int, rows: slice) -> pa.Array:
        """Corrects numbers in fastexcel's text, which has nine decimals at most and binary noise."""
        numbers = self._numbers[index][rows]
        digits = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None)
        is_wrong = pc.not_equal(digits.cast(pa.float64()), numbers)
        is_long = pc.greater(pc.binary_length(digits), 15)
        if is_long.true_count:
            is_wrong = pc.or_(is_wrong, pc.and_(is_long, self._truths[index][rows].is_valid()))
        is_wrong = is_wrong.fill_null(False)
        exact = [_as_shown(number) for number in numbers.filter(is_wrong).to_pylist()]
        return pc.replace_with_mask(texts, is_wrong, pa.array(exact, pa.string()))


def _as_rows(columns: list[pa.Array]) -> list[tuple[str, ...]]:
    texts = ([(cell or "").removesuffix(_MIDNIGHT) for cell in column.to_pylist()] for column in columns)
    return list(zip(*texts, strict=True))


def _as_shown(number: float) -> str:
    """Formats a fraction with 15 digits, as Excel does. A whole number may be an id, so it keeps all."""
    return f"{Decimal(repr(number) if number.is_integer() else f'{number:.15g}').normalize():f}"


def _timestamps(texts: pa.Array, durations: pa.Array) -> pa.Array:
    """Formats a column's dates, times and durations. Excel stores all as days, so their range decides."""
    is_timestamp = pc.and_(durations.is_valid(), texts.is_valid())
    spans = durations.filter(is_timestamp).to_pylist()
    timestamps = texts.filter(is_timestamp).to_pylist()
    is_clock = [span < timedelta(days=1) for span in spans]
    if any(is_clock) and max(spans) < timedelta(days=366):
        is_clock = [True] * len(spans)
    canonical = [
        _clock(span) if clock else text.removesuffix(_MIDNIGHT)
        for clock, span, text in zip(is_clock, spans, timestamps, strict=True)
    ]
    return pc.replace_with_mask(texts, is_timestamp, pa.array(canonical, pa.string()))


def _clock(span: timedelta) -> str:
    seconds, milliseconds = divmod(abs(span) // timedelta(milliseconds=1), 1000)
    sign = "-" if span < timedelta(0) else ""
    fraction = f".{milliseconds:03}" if milliseconds else ""
    return f"{sign}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"
