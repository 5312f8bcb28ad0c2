"""Which shapes are numbers, and where their digits are."""

import re
from dataclasses import dataclass

from dls_core.profiling.forms import PADDING, Reading
from dls_core.profiling.profile import DataType


@dataclass(frozen=True)
class NumberForm:
    type: DataType
    negative: bool
    # Byte positions.
    digits: tuple[int, ...]
    exponent: tuple[int, ...]
    exponent_sign: int
    # How many of the digits stand before the decimal mark.
    point: int
    grouped: bool
    # Two different texts of one style are different numbers.
    style: object


def number_forms(shape: bytes) -> dict[Reading, NumberForm]:
    matches = {
        reading: found for reading, grammar in _GRAMMARS.items() if (found := grammar.fullmatch(shape))
    }
    if matches and b"." not in shape and b"," not in shape:
        matches = {Reading.PLAIN: matches[Reading.POINT]}
    elif _DOTTED_QUAD.fullmatch(shape.strip()):
        matches = {Reading.DOTTED_QUAD: matches[Reading.COMMA]}
    return {reading: _form(found) for reading, found in matches.items()}


def _grammar(mark: str, groups: str) -> re.Pattern[bytes]:
    spaced = "0{1,3}(?P<gap> |\u00a0|\u202f|'|’)000(?:(?P=gap)000)*"
    return re.compile(
        f"{PADDING}(?P<number>(?P<minus>-|−)?(?={mark}?0)(?P<whole>0*|{groups}|{spaced})"
        f"(?:{mark}(?P<fraction>0+))?(?:e(?P<exponent>[-+]?0{{1,3}}))?){PADDING}".encode()
    )


_GRAMMARS = {
    Reading.POINT: _grammar(r"\.", "0{1,3}(?:,000)+|0{1,2}(?:,00)+,000"),
    Reading.COMMA: _grammar(",", r"0{1,3}(?:\.000)+"),
}
_DOTTED_QUAD = re.compile(rb"0{1,3}(\.000){3}")


def _form(found: re.Match[bytes]) -> NumberForm:
    def digits_of(part: str) -> tuple[int, ...]:
        return tuple(at for at in range(*found.span(part)) if found.string[at] == ord("0"))

    whole, fraction, exponent = digits_of("whole"), digits_of("fraction"), digits_of("exponent")
    style = found.string.replace(found["number"], b"#"), found["minus"] == "−".encode(), len(fraction)
    grouping = found["whole"].strip(b"0")[:1] if whole else b"."
    return NumberForm(
        type=DataType.DECIMAL if fraction or exponent else DataType.INTEGER,
        negative=bool(found["minus"]),
        digits=whole + fraction,
        exponent=exponent,
        exponent_sign=-1 if exponent and found["exponent"].startswith(b"-") else 1,
        point=len(whole),
        grouped=len(whole) < len(found["whole"]),
        style=None if exponent else (*style, grouping),
    )
