"""Phrases that messages in every layer share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 file" and "1,200 files"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def first_problem(error: "ValidationError") -> tuple[str, str]:
    """Its dotted place and its cause. The error's own text would quote the value."""
    problem = error.errors()[0]
    return ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
