"""The manual's examples."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def write_named_examples(page, folder):
    """Saves each code block whose first line is a comment that names a file."""
    for block, name in re.findall(
        r"```\w+\n((?:#|--) (\w+\.\w+)\n.*?)```", (DOCS / page).read_text(), re.DOTALL
    ):
        (folder / name).write_text(block)
