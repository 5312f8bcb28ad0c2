"""`dls demo`: building and serving the sample lake."""

import os
from typing import Annotated

import typer

from dls_core.background import PeriodicTask, in_background
from dls_core.cli.options import JsonOption
from dls_core.cli.output import print_json, progress_bar, say

commands = typer.Typer()


@commands.command()
def demo(
    lake: Annotated[
        str | None, typer.Option(metavar="PATH", help="The lake. Default: DLS_LAKE, or else ./demo-lake.")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The console's port.")] = 8501,
    no_serve: Annotated[bool, typer.Option("--no-serve", help="Build the lake, then exit.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Build a sample lake, or top it up, and serve it."""
    from dls_core.demo.history import drop_due_files, fill
    from dls_core.lake.lake import create_lake

    opened = create_lake(lake or os.environ.get("DLS_LAKE") or "./demo-lake")
    say(f"Sending the sample business's files through the lake at {opened.store.url()}.")
    with progress_bar("Files") as progress:
        fill(opened, progress)
    say(f"Ready. To try a file of your own, drop it in {opened.store.url('landing')} and open Sources.")
    if no_serve:
        if as_json:
            print_json({"lake": opened.store.url(), "url": None})
    else:
        from dls_core.ui.serving.server import serve

        arrivals = PeriodicTask(lambda: drop_due_files(opened), 5, "No sample file could be dropped.")
        with in_background(arrivals.repeat, wait=False):
            serve(opened.store.url(), port=port, open_browser=True, as_json=as_json)
