"""Phrases that messages in every layer share."""


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 file" and "1,200 files"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
