"""The `dls` command: the table of commands, and the one place where an error becomes exit 2."""

import io
import os
import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from dls_core.cli import (
    alert_commands,
    catalog_commands,
    connect_commands,
    contract_commands,
    correction_commands,
    lake_commands,
    problem_commands,
    profile_commands,
    quality_commands,
    reject_commands,
    serve_commands,
    token_commands,
    trace_commands,
    validate_commands,
    verify_commands,
    wait_commands,
)
from dls_core.errors import DlsError

app = typer.Typer(
    name="dls",
    help="Operate a data lake that receives file feeds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

# Each command imports what it needs when it runs, so that none pays for another's libraries.
for module in (
    lake_commands,
    catalog_commands,
    connect_commands,
    serve_commands,
    trace_commands,
    reject_commands,
    wait_commands,
    validate_commands,
    correction_commands,
    profile_commands,
    contract_commands,
    token_commands,
    quality_commands,
    verify_commands,
    alert_commands,
    problem_commands,
):
    app.add_typer(module.commands)


def _print_version(asked: bool) -> None:
    from importlib.metadata import version

    if asked:
        print(f"dls {version('dls-console')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Declares the options that come before a command."""


def run() -> None:
    if sys.platform == "win32":
        # A lake in a folder relies on POSIX change times, and the worker on POSIX signals.
        print("Error: DLS Console runs on Linux and macOS. On Windows, install it in WSL.", file=sys.stderr)
        sys.exit(2)
    if sys.getfilesystemencoding() != "utf-8":
        # A lake's names are UTF-8 whatever the locale, and Python fixes the file name encoding at start-up.
        command = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except DlsError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        print(f"Error: {_unforeseen(error)}", file=sys.stderr)
        sys.exit(2)


def _unforeseen(error: BaseException) -> str:
    """Describes an unexpected error without its message, in which a library may quote a value or secret."""
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        subject = error.filename or "A file or stream"
        return f"{subject} cannot be used: {os.strerror(error.errno)}. Put that right and try again."
    package = Path(__file__).parents[1]
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if Path(frame.filename).is_relative_to(package)][-1]
    return (
        f"The command met an unexpected {type(error).__name__} at "
        f"{Path(ours.filename).relative_to(package.parent)}:{ours.lineno}. Report it with that place."
    )
