"""Options that many commands take."""

from typing import Annotated

import typer

LakeOption = Annotated[
    str | None,
    typer.Option(
        "--lake",
        metavar="PATH",
        help="The lake: a folder or s3://BUCKET/PREFIX. Default: DLS_LAKE, or else ./lake.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Do it without asking.")]
ReasonOption = Annotated[str, typer.Option("--reason", help="Why, for the action log.")]
