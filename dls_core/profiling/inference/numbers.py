"""Numbers as rows of digits, so that any length is exact."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from dls_core.profiling.inference.notations import ZERO, Matrix, Rows
from dls_core.profiling.inference.number_grammar import NumberForm
from dls_core.profiling.profile import DataType


@dataclass(slots=True)
class Numbers:
    """Numbers with one sign and the point in one place, so that they sort as their digits do."""

    type: DataType
    rows: Rows
    digits: Matrix
    point: int
    negative: bool

    def part(self, span: slice, rows: Rows) -> "Numbers":
        return Numbers(self.type, rows, self.digits[span], self.point, self.negative)

    def value(self, index: int) -> Decimal:
        digits = self.digits[index].tobytes().decode()
        return Decimal(f"{'-' * self.negative}{digits}e{self.point - len(digits)}")

    def extremes(self) -> tuple[Decimal, Decimal]:
        texts = self.digits.view(f"S{self.digits.shape[1]}")
        near, far = self.value(int(texts.argmin())), self.value(int(texts.argmax()))
        return (far, near) if self.negative else (near, far)

    def fraction_digits(self) -> int:
        """The most digits after the point, without trailing zeros."""
        for column in range(self.digits.shape[1] - 1, max(self.point, 0) - 1, -1):
            if self.digits[0, column] != ZERO or self.digits[:, column].max() != ZERO:
                return column + 1 - self.point
        return 0

    def exceeds(self, whole: int, fraction: int) -> tuple[Rows, Rows]:
        """The rows with over `whole` digits before the point, and those with over `fraction` after it."""
        parts = self.digits[:, : max(self.point - whole, 0)], self.digits[:, max(self.point + fraction, 0) :]
        large, fine = (
            self.rows[(part != ZERO).any(axis=1)] if part.size else self.rows[:0] for part in parts
        )
        return large, fine


def read_numbers(form: NumberForm, rows: Rows, text: Matrix) -> list[Numbers]:
    """Parses values of one shape as numbers. Skips those with a leading zero, which are codes."""
    if form.point > 1:
        is_number = text[:, form.digits[0]] != ZERO
        if not is_number.all():
            rows, text = rows[is_number], text[is_number]
    if not len(rows):
        return []
    digits = text if len(form.digits) == text.shape[1] else text.take(form.digits, axis=1)
    if not form.exponent:
        return [Numbers(form.type, rows, digits, form.point, form.negative)]
    exponents = (text.take(form.exponent, axis=1) - ZERO) @ 10 ** np.arange(len(form.exponent))[::-1]
    return [
        Numbers(
            form.type, rows[same], digits[same], form.point + form.exponent_sign * exponent, form.negative
        )
        for exponent in np.unique(exponents).tolist()
        for same in [exponents == exponent]
    ]


def aligned(blocks: Iterable[Numbers], count: int, whole: int, fraction: int) -> Matrix:
    """Each number as a sign and a fixed count of digits, without the point. Other digits must be zeros."""
    text = np.full((count, 1 + whole + fraction), ZERO, np.uint8)
    for block in blocks:
        start = max(block.point - whole, 0)
        kept = block.digits[:, start : max(block.point + fraction, 0)]
        at = 1 + whole - block.point + start
        text[block.rows, at : at + kept.shape[1]] = kept
        if block.negative:
            text[block.rows[(kept != ZERO).any(axis=1)], 0] = ord("-")
    return text


def number_text(number: Decimal) -> str:
    text = f"{number:f}" if number else "0"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def integer_digits(*numbers: Decimal) -> int:
    return max((max(number.adjusted() + 1, 0) for number in numbers if number), default=0)
