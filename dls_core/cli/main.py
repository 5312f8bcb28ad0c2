"""The `dls` command: the table of commands, and the one place where an error becomes exit 2."""

import io
import sys

import typer

from dls_core.cli import (
    alert_commands,
    catalog_commands,
    contract_commands,
    demo_commands,
    lake_commands,
    profile_commands,
    quality_commands,
    retrigger_commands,
    serve_commands,
    token_commands,
    trace_commands,
    validate_commands,
    verify_commands,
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
    demo_commands,
    lake_commands,
    catalog_commands,
    serve_commands,
    trace_commands,
    validate_commands,
    retrigger_commands,
    profile_commands,
    contract_commands,
    token_commands,
    quality_commands,
    verify_commands,
    alert_commands,
):
    app.add_typer(module.commands)


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # JSON is UTF-8, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except DlsError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
