"""Results go to standard output, as a table or JSON; progress and messages go to standard error."""

import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time

import typer
from rich.cells import cell_len

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_WIDEST_PADDING = 48


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, ensure_ascii=False, default=_as_text))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, to_stderr: bool = False) -> None:
    stream = sys.stderr if to_stderr else sys.stdout
    if not stream.isatty():
        stream.writelines(_lines([headers, *rows]))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text  # unlike a string, it cannot become markup

    table = Table(box=None, header_style="bold", pad_edge=False)
    for header in headers:
        table.add_column(Text(_harmless(header)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_harmless(cell)) for cell in row))
    Console(stderr=to_stderr).print(table)


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{_harmless(line)}\n" for line in lines)


def say(message: str) -> None:
    print(_harmless(message), file=sys.stderr)


def say_forecast(lines: Iterable[str]) -> None:
    for line in lines:
        say(f"  {line}.")


def confirmed(question: str) -> bool:
    """Asks a yes/no question. Returns False if there is no terminal to ask at."""
    return sys.stdin.isatty() and typer.confirm(question, err=True)


def confirmed_by_typing(word: str, warning: str) -> bool:
    if not sys.stdin.isatty():
        return False
    typed: str = typer.prompt(f"{warning} Type {word} to go on", "", show_default=False, err=True)
    return typed.strip().lower() == word


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Shows a progress bar on a terminal, and yields the function `(done, total)` that updates it."""
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


class StderrHandler(logging.Handler):
    """Logs to the current `sys.stderr`, which a progress bar replaces in order to stay below the lines."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(f"{self.format(record)}\n")
        except (OSError, ValueError):
            self.handleError(record)


def _lines(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Yields a table as one aligned line per row, for grep. A very long cell shifts only its own row."""
    cells = [[_harmless(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [
        max((width for width in map(cell_len, column) if width <= _WIDEST_PADDING), default=0)
        for column in zip(*cells, strict=True)
    ]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        yield "  ".join(padded).rstrip() + "\n"


def _harmless(value: object) -> str:
    return "" if value is None else _CONTROL_CHARACTERS.sub(" ", str(value))


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date | time) else str(value)
