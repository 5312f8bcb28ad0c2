"""Serving the console."""

from typing import Annotated

import typer

from dls_core.cli.options import JsonOption, LakeOption

commands = typer.Typer()


@commands.command()
def serve(
    lake: LakeOption = None,
    port: Annotated[int, typer.Option(min=1, max=65_535, help="The port to listen on.")] = 8501,
    host: Annotated[str, typer.Option(help="The address. With no sign-in, a loopback one.")] = "127.0.0.1",
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Serve the console alone.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Serve the console, and run a worker beside it."""
    from dls_core.config.environment import read_environment
    from dls_core.ui.serving import server

    server.serve(lake or read_environment().lake, port=port, host=host, worker=not no_worker, as_json=as_json)
