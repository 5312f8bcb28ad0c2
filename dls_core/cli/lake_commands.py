"""Creating a lake and running its worker."""

import typer

from dls_core.cli.options import JsonOption, LakeOption
from dls_core.cli.output import print_json, say

commands = typer.Typer()


@commands.command()
def init(lake: LakeOption = None, as_json: JsonOption = False) -> None:
    """Create a lake and its empty tables."""
    from dls_core.lake.lake import create_lake

    store = create_lake(lake).store
    say(f"The lake at {store.url()} is ready. Sources drop their files in {store.url('landing')}.")
    if as_json:
        print_json({"lake": store.url(), "landing": store.url("landing")})
