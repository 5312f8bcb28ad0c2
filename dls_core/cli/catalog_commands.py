"""The catalog as a YAML file."""

from pathlib import Path
from typing import Annotated

import typer

from dls_core.cli.options import JsonOption, LakeOption
from dls_core.cli.output import print_json, print_table, say
from dls_core.cli.user import command_line_user
from dls_core.errors import InvalidInput

commands = typer.Typer()


@commands.command()
def apply(
    file: Annotated[Path, typer.Argument(help="A YAML file, such as `dls export` prints.")],
    lake: LakeOption = None,
    as_json: JsonOption = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Also make changes that rebuild tables that have rows.")
    ] = False,
) -> None:
    """Add or update what a YAML file declares, such as source files and monitors: all of it, or none."""
    from dls_core.actions.catalog_file import apply_file
    from dls_core.actions.edits import NeedsRebuild, described
    from dls_core.lake.lake import open_lake

    opened, actor = open_lake(lake), command_line_user()
    try:
        applied = apply_file(opened, actor, file)
    except NeedsRebuild as needed:
        if not rebuild:
            raise InvalidInput(f"{needed}\nNothing changed. Add --rebuild to go ahead.") from None
        applied = apply_file(opened, actor, file, rebuild=True)
        say("\n".join(["A worker rebuilds these tables:", *described(needed.edits)]))
    written = [
        {"kind": entry.kind, "name": entry.name, "version": entry.version} for entry in applied.written
    ]
    if as_json:
        print_json({"written": written, "unchanged": applied.unchanged})
    elif written:
        print_table(["Kind", "Name", "Version"], [[*row.values()] for row in written])
    say(f"{len(written):,} added or updated, {applied.unchanged:,} unchanged.")


@commands.command()
def export(lake: LakeOption = None, as_json: JsonOption = False) -> None:
    """Print the settings, source files and monitors in the form that `dls apply` takes."""
    import yaml

    from dls_core.actions.catalog_file import export_catalog
    from dls_core.lake.lake import open_lake

    document = export_catalog(open_lake(lake))
    if as_json:
        print_json(document)
    else:
        print(yaml.safe_dump(document, sort_keys=False, allow_unicode=True), end="")
