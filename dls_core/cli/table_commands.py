"""`dls rebuild`: rebuilding a table from Raw Archive."""

from dataclasses import asdict
from typing import Annotated

import typer

from dls_core.cli.options import JsonOption, LakeOption, ReasonOption, YesOption
from dls_core.cli.output import confirmed, print_json, progress_bar, say, say_forecast
from dls_core.cli.user import command_line_user
from dls_core.wording import counted

commands = typer.Typer()


@commands.command()
def rebuild(
    table: Annotated[str, typer.Argument(help="A table's name, or CONNECTION:TABLE.")],
    location: LakeOption = None,
    as_json: JsonOption = False,
    yes: YesOption = False,
    reason: ReasonOption = "",
) -> None:
    """Make a table and its child tables again from Raw Archive. A worker does the work."""
    from dls_core.actions.rebuild import find_target, plan_rebuild, start_rebuild
    from dls_core.lake.lake import open_lake

    lake = open_lake(location)
    target = find_target(lake, table)
    with progress_bar("Trying the archived files"):
        forecast = plan_rebuild(lake, target)
    files = counted(forecast.files_replayed, "file")
    say(f"Rebuild {forecast.target} from {files} in {lake.settings().zone_names.raw}.")
    say_forecast(forecast.lines)
    if requested := yes or confirmed("Rebuild it?"):
        start_rebuild(lake, command_line_user(), target, reason)
        say("The rebuild is requested. A worker does it, and System Health shows its progress.")
    else:
        say("Nothing was changed. Add --yes to rebuild it.")
    if as_json:
        tables = [asdict(one) | {"rows_after": one.rows_after} for one in forecast.tables]
        print_json(
            {
                "target": forecast.target,
                "requested": requested,
                "files": forecast.files_replayed,
                "tables": tables,
            }
        )
