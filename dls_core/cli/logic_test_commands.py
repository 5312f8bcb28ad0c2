"""Running logic tests."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from dls_core.cli.options import JsonOption
from dls_core.cli.output import print_json, say


def test(
    path: Annotated[Path, typer.Argument(help="A YAML file with logic tests, or a folder of them.")],
    as_json: JsonOption = False,
) -> None:
    """Run transformations' SQL on fixed rows. Needs no lake. Exits 1 when a test fails."""
    from dls_core.quality.logic_tests import run_logic_tests

    results = run_logic_tests(path)
    if as_json:
        print_json([asdict(result) | {"passed": result.passed} for result in results])
    else:
        print("\n".join(result.report() for result in results))
    failed = sum(not result.passed for result in results)
    say(f"Logic tests that pass: {len(results) - failed} of {len(results)}.")
    raise typer.Exit(1 if failed else 0)
