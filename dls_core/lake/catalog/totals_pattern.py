"""The regular expression that finds control totals in a trailer or a marker file.

It is RE2, which takes linear time whatever the pattern is. Arrow is imported only where there is a pattern.
"""

import re
from typing import Annotated

from pydantic import AfterValidator

COUNT = "count"

# An escape, a character class, or a bracket that opens an unnamed group.
_TOKEN = re.compile(r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*+\]?|\((?!\?)", re.DOTALL)


def stated_totals(pattern: str, text: str, *, whole: bool = False) -> dict[str, str] | None:
    """The named groups of the first match in `text`, or None. With `whole`, all of the text must match."""
    import pyarrow as pa
    import pyarrow.compute as pc

    pattern = _only_named_groups(pattern)
    found = pc.extract_regex(pa.scalar(text), f"^(?:{pattern})$" if whole else f"(?m){pattern}")
    groups: dict[str, str] | None = found.as_py()
    return groups


def _valid(pattern: str) -> str:
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        found = pc.extract_regex(pa.scalar(""), _only_named_groups(pattern))
        stated_totals(pattern, "", whole=True)
    except pa.ArrowInvalid as error:
        cause = str(error).removeprefix("Invalid regular expression: ")
        raise ValueError(f"is not an RE2 regular expression: {cause}") from None
    names = [group.name for group in found.type]
    if not names:
        raise ValueError(r"needs a named group, such as (?P<count>\d+), or one named after a field to sum")
    if len(set(names)) < len(names):
        raise ValueError("has two groups with the same name")
    return pattern


def _only_named_groups(pattern: str) -> str:
    """Arrow refuses a group without a name, unless it captures nothing."""
    return _TOKEN.sub(lambda token: "(?:" if token[0] == "(" else token[0], pattern)


TotalsPattern = Annotated[str, AfterValidator(_valid)]
