"""`dls profile`: profiling a local file."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dls_core.cli.options import JsonOption
from dls_core.cli.output import print_json, print_table, say
from dls_core.cli.read_options import FileReader, with_reader
from dls_core.profiling.profile import FieldProfile
from dls_core.wording import counted

commands = typer.Typer()

_WIDEST_CELL = 32


@commands.command()
@with_reader
def profile(
    file: Annotated[Path, typer.Argument(help="A CSV, JSON, XML, Parquet or Excel file.")],
    reader: FileReader,
    as_json: JsonOption = False,
) -> None:
    """Show the types and statistics of every field in a file. Needs no lake."""
    found = reader.profile(file)
    if as_json:
        print_json(asdict(found))
        return
    print_table(
        ("Level", "Field", "Type", "Values", "Nulls", "Distinct", "Min", "Max", "Kinds"),
        [(level.path, *_cells(field)) for level in found.levels for field in level.fields],
    )
    say(f"{counted(found.records, 'record')}.")
    for note in found.notes:
        say(note)


def _cells(field: FieldProfile) -> tuple[str, ...]:
    kinds = ", ".join(f"{kind.count:,} {kind.type} ({_short(kind.example)})" for kind in field.kinds)
    return (
        field.name,
        field.type,
        f"{field.count:,}",
        f"{field.nulls:,}",
        f"{'about ' * field.distinct_is_estimate}{field.distinct:,}",
        _short(field.min),
        _short(field.max),
        kinds if len(field.kinds) > 1 else "",
    )


def _short(value: str | None) -> str:
    text = " ".join((value or "").splitlines())
    return text if len(text) <= _WIDEST_CELL else f"{text[: _WIDEST_CELL - 1]}…"
