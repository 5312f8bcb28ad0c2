"""Results go to standard output, as a table or JSON; progress and messages go to standard error."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, ensure_ascii=False, default=_as_text))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, to_stderr: bool = False) -> None:
    table = Table(box=None, header_style="bold", pad_edge=False)
    for header in headers:
        table.add_column(_plain(header), overflow="fold")
    for row in rows:
        table.add_row(*(_plain(cell) for cell in row))
    console = Console(stderr=to_stderr)
    if not console.is_terminal:
        console.width = 10_000  # one row a line, for grep
    console.print(table)


def say(message: str) -> None:
    Console(stderr=True).print(_plain(message), soft_wrap=True)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that takes how many are done and how many there are."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


def _plain(value: object) -> Text:
    """Outsiders' text must not become markup or terminal codes."""
    return Text("" if value is None else _CONTROL_CHARACTERS.sub(" ", str(value)))


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date | time) else str(value)
