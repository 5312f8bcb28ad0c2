"""What a text column holds under every reading, gathered in one pass so that the choice can come last."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dls_core.profiling.date_grammar import DateForm
from dls_core.profiling.forms import Reading
from dls_core.profiling.number_grammar import NumberForm
from dls_core.profiling.profile import DataType
from dls_core.profiling.shapes import Found, Grammar, find_typed

Weights = NDArray[np.int64] | None


@dataclass(slots=True)
class Tally:
    count: int
    # Where the first of them is among the column's values, and its text.
    position: int
    example: str

    def add(self, other: "Tally") -> None:
        self.count += other.count
        if other.position < self.position:
            self.position, self.example = other.position, other.example


@dataclass(slots=True)
class Typed:
    """Values that have one type under one reading."""

    reading: Reading
    type: DataType
    tally: Tally
    low: Any
    high: Any
    fraction_digits: int
    format: str | None
    grouped: bool

    def add(self, other: "Typed") -> None:
        if other.tally.position < self.tally.position:
            self.format = other.format
        self.tally.add(other.tally)
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.fraction_digits = max(self.fraction_digits, other.fraction_digits)
        self.grouped |= other.grouped


@dataclass
class Survey:
    count: int = 0
    typed: dict[tuple[Reading, DataType], Typed] = field(default_factory=dict)
    # The values by all the readings that give them a type. Under 0 is plain text.
    by_readings: dict[int, Tally] = field(default_factory=dict)
    _seen: int = 0

    def add(self, values: pa.StringArray, grammar: Grammar, weights: Weights = None) -> list[Found]:
        """Takes values that are not null, and how often each occurs if not once."""
        all_found = list(find_typed(values, grammar))
        readings = np.zeros(len(values), np.uint8)
        for found in all_found:
            rows = found.block.rows
            readings[rows if len(rows) < len(values) else slice(None)] |= int(found.reading)
            count = len(rows) if weights is None else int(weights.take(rows).sum())
            self._add_typed(found, self._tally(values, count, int(rows[0])))
        counts = np.bincount(readings, weights)
        for fitting in counts.nonzero()[0].tolist():
            tally = self._tally(values, int(counts[fitting]), int((readings == fitting).argmax()))
            self.count += tally.count
            if self.by_readings.setdefault(fitting, tally) is not tally:
                self.by_readings[fitting].add(tally)
        self._seen += len(values)
        return all_found

    def fitting(self, readings: int) -> int:
        """How many values have a type under any of the readings."""
        return sum(tally.count for fitting, tally in self.by_readings.items() if fitting & int(readings))

    def under(self, readings: int) -> list[Typed]:
        return [typed for typed in self.typed.values() if int(typed.reading) & int(readings)]

    def _tally(self, values: pa.StringArray, count: int, row: int) -> Tally:
        return Tally(count, self._seen + row, values[row].as_py())

    def _add_typed(self, found: Found, tally: Tally) -> None:
        block, form = found.block, found.form
        low, high = block.extremes()
        typed = Typed(
            found.reading,
            block.type,
            tally,
            low,
            high,
            fraction_digits=block.fraction_digits(),
            format=form.format if isinstance(form, DateForm) else None,
            grouped=isinstance(form, NumberForm) and form.grouped,
        )
        if self.typed.setdefault((typed.reading, typed.type), typed) is not typed:
            self.typed[typed.reading, typed.type].add(typed)


def total(tallies: Iterable[Tally]) -> Tally | None:
    ordered = sorted(tallies, key=lambda tally: tally.position)
    return Tally(sum(t.count for t in ordered), ordered[0].position, ordered[0].example) if ordered else None
