"""A reader's decisions, in words."""

from collections.abc import Mapping

_SIGNS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}


def described(decisions: Mapping[str, str]) -> list[str]:
    """Without the counts of rows, which the parts that were left out tell better."""
    return [
        f"{name.replace('_', ' ')}: {_SIGNS.get(value.strip(' ') or value, value)}"
        for name, value in decisions.items()
        if not name.startswith("rows_")
    ]
